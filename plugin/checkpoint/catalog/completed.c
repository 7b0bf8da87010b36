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
    made->record.folder = strdup(folder ? folder : CKPT_NO_POINTER);
    made->job = folder ? ckpt_url_parent(folder) : NULL;
    made->site = (ckpt_site){ckpt_storage_retain(storage), folder ? made->record.folder : NULL,
                             made->job, &made->record.manifest, made->record.metadata.etag};
    if (made->record.folder && (made->job || !folder))
        return made;
    ckpt_completed_release(made);
    return NULL;
}

void
ckpt_completed_describe(ckpt_completed *completed)
{
    completed->info =
        ckpt_record_describe(&completed->record, completed->job ? completed->job : "");
}

ckpt_status
ckpt_completed_open(ckpt_storage *storage, const char *folder, const ckpt_deadline *deadline,
                    ckpt_completed **completed, ckpt_error **error)
{
    ckpt_completed *made = ckpt_completed_new(storage, folder);

    if (!made)
        return ckpt_no_memory(error);

    const ckpt_record *record = &made->record;
    ckpt_status status = ckpt_records_load(storage->store, &made->record, 1, deadline, error);
    if (status == CKPT_OK && !record->complete)
        status =
            ckpt_fail(error, CKPT_NOT_FOUND, "no complete checkpoint at %s: %s", folder,
                      record->has_metadata ? "its " CKPT_METADATA " has lost its " CKPT_MANIFEST
                                           : "there is no " CKPT_METADATA);
    if (status == CKPT_OK)
        status = ckpt_error_copy(record->damage, error);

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
    const ckpt_record *record = &completed->record;
    ckpt_extent foreign = {
        .kind = CKPT_HANDLE_UNCHECKED,
        .name = CKPT_METADATA,
        .length = record->metadata.size,
    };

    *handle = record->manifest.metadata ? ckpt_handle_retain(record->manifest.metadata)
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
    ckpt_record_clear(&completed->record);
    free(completed->job);
    ckpt_storage_release(completed->site.storage);
    free(completed);
}
