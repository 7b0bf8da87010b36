#include "checkpoint/save/duplicate.h"

#include "checkpoint/format/layout.h"
#include "checkpoint/restore/source.h"
#include "checkpoint/save/stream.h"
#include "transfer/splice.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_check_duplicable(const ckpt_location *location, const ckpt_handle *handle,
                      const ckpt_resolver *origin, ckpt_error **error)
{
    const char *obstacle = NULL;

    if (location->resolver.storage->options.inline_only)
        obstacle = "in inline-only mode";
    else if (strcmp(handle->extent.name, CKPT_METADATA) == 0)
        obstacle = "from a checkpoint's metadata";
    else if (handle->extent.kind != CKPT_HANDLE_INLINE &&
             !ckpt_resolver_shares_store(&location->resolver, origin))
        obstacle = "from another kind of store, or another endpoint";
    return obstacle
               ? ckpt_fail(error, CKPT_UNSUPPORTED,
                           "nothing can be duplicated %s; read it and write it instead", obstacle)
               : CKPT_OK;
}

/* Makes a handle to the state of `original` in its copy, `object`, which `upload` is writing. */
static ckpt_status
make_handle(ckpt_storage *storage, const ckpt_handle *original, const ckpt_extent *object,
            ckpt_upload *upload, ckpt_handle **copy, ckpt_error **error)
{
    ckpt_extent extent = original->extent;

    extent.scope = object->scope;
    extent.home = object->home;
    extent.name = object->name;
    *copy = ckpt_handle_with_crcs(&extent, ckpt_handle_crcs(original));
    if (!*copy)
        return ckpt_no_memory(error);
    ckpt_handle_attach(*copy, storage, upload);
    return CKPT_OK;
}

static ckpt_status
copy_object(ckpt_location *location, ckpt_scope scope, const ckpt_handle *handle,
            const ckpt_source *source, const ckpt_deadline *deadline, ckpt_handle **copy,
            ckpt_error **error)
{
    ckpt_stream *stream;
    ckpt_status status = ckpt_stream_open(location, scope, &stream, error);

    if (status != CKPT_OK)
        return status;

    /* The copy takes the original's CRCs, so its upload needs no room for those of small blocks. */
    stream->writer.plan.halvings = 0;

    /* The handle reports the store's errors, even one that arrives before this call returns. */
    ckpt_writer *writer = &stream->writer;
    if (ckpt_splice_whole(writer, source, NULL, deadline, NULL) == CKPT_NO_MEMORY ||
        !writer->upload)
        status = ckpt_writer_result(writer, error);
    else
        status = make_handle(stream->storage, handle, &stream->extent, writer->upload, copy, error);
    ckpt_stream_close(stream);
    return status;
}

/* S3 cannot copy a range from an object of 5 MB or less. So copy the whole pack, once per scope,
 * and let all its handles share the copy. */
static ckpt_status
copy_pack(ckpt_location *location, ckpt_scope scope, const ckpt_handle *handle,
          const ckpt_source *source, const ckpt_deadline *deadline, ckpt_handle **copy,
          ckpt_error **error)
{
    char *key = ckpt_format("%d%s", scope, source->url);
    ckpt_status status;

    pthread_mutex_lock(&location->mutex);
    ckpt_index_node *node = key ? ckpt_index_add(&location->copied_packs, key) : NULL;
    ckpt_handle *earlier = node ? node->value : NULL;

    if (!node) {
        status = ckpt_no_memory(error);
    } else if (earlier &&
               ckpt_upload_wait(earlier->upload, CKPT_UPLOAD_NOW, NULL, NULL) == CKPT_OK) {
        status =
            make_handle(earlier->storage, handle, &earlier->extent, earlier->upload, copy, error);
    } else if ((status = copy_object(location, scope, handle, source, deadline, copy, error)) ==
               CKPT_OK) {
        ckpt_handle_release(earlier);
        node->value = ckpt_handle_retain(*copy);
    }
    pthread_mutex_unlock(&location->mutex);
    free(key);
    return status;
}

ckpt_status
ckpt_duplicate(ckpt_location *location, ckpt_scope scope, ckpt_handle *handle,
               const ckpt_resolver *origin, bool wait, const ckpt_deadline *deadline,
               ckpt_handle **copy, ckpt_error **error)
{
    ckpt_source source = {0};
    ckpt_handle *made = NULL;
    ckpt_status status = ckpt_check_duplicable(location, handle, origin, error);

    if (status == CKPT_OK)
        status = ckpt_location_check_open(location, error);
    if (status == CKPT_OK)
        status = ckpt_deadline_check(deadline, error);
    if (status == CKPT_OK)
        status = ckpt_handle_source(origin, handle, deadline, &source, error);
    if (status == CKPT_OK && source.url)
        status = ckpt_uploader_admit_copy(&location->resolver.storage->uploader, deadline, error);
    if (status == CKPT_OK && !source.url)
        made = ckpt_handle_retain(handle);
    else if (status == CKPT_OK)
        status = (source.is_packed ? copy_pack : copy_object)(location, scope, handle, &source,
                                                              deadline, &made, error);

    /* If the wait fails, abort the copy, unless it is a pack: other handles may need that. */
    if (status == CKPT_OK && wait &&
        (status = ckpt_handle_wait(made, false, deadline, error)) != CKPT_OK && made &&
        !source.is_packed)
        ckpt_upload_abort(made->upload);

    if (status == CKPT_OK)
        *copy = made;
    else
        ckpt_handle_release(made);
    free((char *)source.url);
    return status;
}
