#include "checkpoint/restore/source.h"

#include "checkpoint/catalog/stored.h"
#include "transfer/download.h"

#include <stdlib.h>

ckpt_status
ckpt_handle_source(const ckpt_resolver *resolver, const ckpt_handle *handle,
                   const ckpt_deadline *deadline, ckpt_source *source, ckpt_error **error)
{
    const ckpt_extent *extent = &handle->extent;
    ckpt_status status = ckpt_handle_wait(handle, false, deadline, error);
    char *url = NULL;

    *source = (ckpt_source){.offset = extent->offset, .length = extent->length};
    if (status != CKPT_OK || extent->kind == CKPT_HANDLE_INLINE) {
        source->bytes = handle->payload;
        return status;
    }
    status = ckpt_resolver_url(resolver, extent, &url, error);
    source->url = url;
    source->is_packed = extent->kind == CKPT_HANDLE_PACKED;
    source->crcs = ckpt_handle_crcs(handle);
    source->halvings = extent->halvings;
    return status;
}

ckpt_status
ckpt_classify_read_failure(const ckpt_resolver *resolver, ckpt_status status,
                           const ckpt_deadline *deadline, ckpt_error **error)
{
    bool suspect = status == CKPT_NOT_FOUND || status == CKPT_DAMAGED || status == CKPT_CONFLICT;
    ckpt_status presence = suspect && resolver->metadata_etag
                               ? ckpt_stored_confirm(resolver->storage->store, resolver->folder,
                                                     resolver->metadata_etag, deadline, error)
                               : CKPT_OK;

    if (presence != CKPT_OK)
        return presence;
    return status == CKPT_NOT_FOUND
               ? ckpt_error_wrap(error, CKPT_DAMAGED, "stored state is missing")
               : status;
}

ckpt_status
ckpt_handles_read_into(const ckpt_resolver *resolver, ckpt_handle *const *handles, size_t count,
                       const ckpt_sink *sink, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_source *sources = calloc(count + 1, sizeof *sources);
    ckpt_status status = sources ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = ckpt_handle_source(resolver, handles[i], deadline, &sources[i], error);
    if (status == CKPT_OK)
        status = ckpt_download(resolver->storage->store, sources, count, sink, deadline, error);
    ckpt_sources_free(sources, count);
    return ckpt_classify_read_failure(resolver, status, deadline, error);
}
