#include "checkpoint/save/pending.h"

#include "checkpoint/claim/epoch.h"
#include "store/folder.h"

#include <stdlib.h>

ckpt_status
ckpt_pending_wait(const ckpt_handle *handle, bool crcs_only, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    return ckpt_upload_wait(handle->upload, crcs_only ? CKPT_UPLOAD_SUMMED : CKPT_UPLOAD_ENDED,
                            deadline, error);
}

const uint32_t *
ckpt_pending_crcs(const ckpt_handle *handle)
{
    return ckpt_upload_crcs(handle->upload);
}

void
ckpt_pending_release(ckpt_handle *handle)
{
    ckpt_upload_release(handle->upload);
    ckpt_storage_release(handle->storage);
}

static const ckpt_pending_write pending_upload = {
    .wait = ckpt_pending_wait,
    .crcs = ckpt_pending_crcs,
    .release = ckpt_pending_release,
};

ckpt_handle *
ckpt_handle_from_writer(ckpt_writer *writer)
{
    ckpt_extent extent = {.kind = CKPT_HANDLE_INLINE, .length = writer->position};
    ckpt_handle *handle = ckpt_handle_new(&extent, true);

    if (handle && ckpt_writer_take(writer, handle->payload, NULL) == CKPT_OK)
        return handle;
    if (!handle)
        (void)ckpt_no_memory(&writer->error);
    free(handle);
    return NULL;
}

void
ckpt_handle_attach(ckpt_handle *handle, ckpt_storage *storage, ckpt_upload *upload)
{
    handle->pending = &pending_upload;
    handle->storage = ckpt_storage_retain(storage);
    handle->upload = ckpt_upload_retain(upload);
}

bool
ckpt_handle_shrink(ckpt_handle **handle)
{
    ckpt_handle *full = *handle;

    if (full->upload && !ckpt_upload_has_succeeded(full->upload))
        return false;

    ckpt_handle *copy =
        full->upload ? ckpt_handle_with_crcs(&full->extent, ckpt_handle_crcs(full)) : NULL;

    if (copy) {
        ckpt_handle_release(full);
        *handle = copy;
    }
    return true;
}

ckpt_status
ckpt_handle_discard(const ckpt_resolver *resolver, const ckpt_handle *handle,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    char *url = NULL;

    if (handle->extent.kind == CKPT_HANDLE_INLINE || handle->extent.kind == CKPT_HANDLE_PACKED)
        return CKPT_OK;
    if ((status = ckpt_epoch_check(resolver->storage, NULL, deadline, error)) != CKPT_OK)
        return status;
    resolver->storage->discards++;
    if (handle->storage)
        handle->storage->discards++;
    if (handle->upload) {
        ckpt_upload_abort(handle->upload);
        ckpt_upload_wait(handle->upload, CKPT_UPLOAD_ENDED, deadline, NULL);
    }
    ckpt_storage *storage = resolver->storage;
    uint64_t doubts = storage->store->doubtful_deletes;
    status = ckpt_resolver_url(resolver, &handle->extent, &url, error);
    if (status == CKPT_OK)
        status = ckpt_store_delete(storage->store, url, deadline, error);
    free(url);

    /* A commit could otherwise find the object still there, and lose it afterwards. */
    pthread_mutex_lock(&storage->mutex);
    if (doubts != storage->store->doubtful_deletes &&
        ckpt_index_put_key(&storage->doubtful_discards, handle->extent.name, error) != CKPT_OK)
        status = CKPT_NO_MEMORY;
    pthread_mutex_unlock(&storage->mutex);
    return status;
}
