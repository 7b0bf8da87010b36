#include "checkpoint/catalog/completed.h"

#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

ckpt_completed *
ckpt_completed_new(ckpt_storage *storage, const char *folder)
{
    ckpt_completed *made = calloc(1, sizeof *made);

    if (!made)
        return NULL;
    made->references = 1;
    made->stored.folder = strdup(folder ? folder : CKPT_NO_POINTER);
    made->job = folder ? ckpt_url_parent(folder) : NULL;
    made->resolver =
        (ckpt_resolver){ckpt_storage_retain(storage), folder ? made->stored.folder : NULL,
                        made->job, &made->stored.manifest, made->stored.metadata.etag};
    if (made->stored.folder && (made->job || !folder))
        return made;
    ckpt_completed_release(made);
    return NULL;
}

void
ckpt_completed_describe(ckpt_completed *completed)
{
    completed->info =
        ckpt_stored_describe(&completed->stored, completed->job ? completed->job : "");
}

ckpt_completed *
ckpt_completed_take(ckpt_storage *storage, ckpt_stored *stored)
{
    ckpt_completed *made = ckpt_completed_new(storage, stored->folder);

    if (!made)
        return NULL;
    free(stored->folder);
    stored->folder = made->stored.folder;
    made->stored = *stored;
    *stored = (ckpt_stored){0};
    ckpt_completed_describe(made);
    return made;
}

ckpt_completed *
ckpt_completed_of_foreign(ckpt_storage *storage, const ckpt_stored *stored)
{
    ckpt_completed *made = ckpt_completed_new(storage, stored->folder);

    if (!made)
        return NULL;
    made->stored.complete = made->stored.has_metadata = true;
    made->stored.metadata = stored->metadata;
    made->stored.content = ckpt_handle_retain(stored->content);
    ckpt_completed_describe(made);
    return made;
}

ckpt_status
ckpt_completed_open(ckpt_storage *storage, const char *folder, const ckpt_deadline *deadline,
                    ckpt_completed **completed, ckpt_error **error)
{
    ckpt_completed *made = ckpt_completed_new(storage, folder);

    if (!made)
        return ckpt_no_memory(error);

    const ckpt_stored *stored = &made->stored;
    ckpt_status status = ckpt_stored_load_many(storage->store, &made->stored, 1, deadline, error);
    if (status == CKPT_OK && !stored->complete)
        status = ckpt_fail(error, CKPT_NOT_FOUND, "no complete checkpoint at %s: %s", folder,
                           stored->has_metadata ? "it was disposed before its commit landed"
                                                : "there is no " CKPT_METADATA);
    if (status == CKPT_OK)
        status = ckpt_error_copy(stored->damage, error);

    if (status == CKPT_OK) {
        ckpt_completed_describe(made);
        *completed = made;
    } else {
        ckpt_completed_release(made);
    }
    return status;
}

ckpt_status
ckpt_completed_metadata(const ckpt_completed *completed, ckpt_handle **handle, ckpt_error **error)
{
    const ckpt_stored *stored = &completed->stored;
    ckpt_extent foreign = {
        .kind = CKPT_HANDLE_UNCHECKED,
        .name = CKPT_METADATA,
        .length = stored->metadata.size,
    };

    *handle = stored->manifest.metadata ? ckpt_handle_retain(stored->manifest.metadata)
                                        : ckpt_handle_new(&foreign, true);
    return *handle ? CKPT_OK : ckpt_no_memory(error);
}

ckpt_completed *
ckpt_completed_retain(ckpt_completed *completed)
{
    completed->references++;
    return completed;
}

void
ckpt_completed_release(ckpt_completed *completed)
{
    if (!completed || --completed->references > 0)
        return;
    ckpt_stored_clear(&completed->stored);
    free(completed->job);
    ckpt_storage_release(completed->resolver.storage);
    free(completed);
}
