#include "checkpoint/restore/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_reader_open(const ckpt_resolver *resolver, ckpt_handle *handle, const ckpt_deadline *deadline,
                 ckpt_reader **reader, ckpt_error **error)
{
    ckpt_reader *made = calloc(1, sizeof *made);
    ckpt_source source;

    if (!made)
        return ckpt_no_memory(error);

    ckpt_status status = ckpt_handle_source(resolver, handle, deadline, &source, error);
    made->storage = ckpt_storage_retain(resolver->storage);
    made->handle = ckpt_handle_retain(handle);
    ckpt_prefetcher_init(&made->prefetcher, resolver->storage->store, &source);
    if (resolver->metadata_etag)
        ckpt_text_copy(made->metadata_etag, sizeof made->metadata_etag, resolver->metadata_etag);
    if (status == CKPT_OK && resolver->folder && !(made->folder = strdup(resolver->folder)))
        status = ckpt_no_memory(error);

    if (status == CKPT_OK)
        *reader = made;
    else
        ckpt_reader_close(made);
    return status;
}

ckpt_status
ckpt_reader_open_object(ckpt_storage *storage, const char *url, const ckpt_deadline *deadline,
                        ckpt_reader **reader, ckpt_error **error)
{
    ckpt_reader *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->storage = ckpt_storage_retain(storage);
    ckpt_prefetcher_init(&made->prefetcher, storage->store, &(ckpt_source){.url = strdup(url)});

    ckpt_status status =
        made->prefetcher.source.url ? ckpt_deadline_check(deadline, error) : ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_prefetcher_measure(&made->prefetcher, deadline, error);
    if (status == CKPT_OK)
        *reader = made;
    else
        ckpt_reader_close(made);
    return status;
}

ckpt_status
ckpt_reader_read(ckpt_reader *reader, void *data, size_t size, const ckpt_deadline *deadline,
                 size_t *count, ckpt_error **error)
{
    size_t wanted = ckpt_min(size, reader->prefetcher.source.length - reader->position);
    ckpt_status status = ckpt_deadline_check(deadline, error);

    if (status == CKPT_OK && wanted > 0)
        status = ckpt_prefetcher_read(&reader->prefetcher, reader->position, data, wanted, deadline,
                                      error);
    if (status == CKPT_OK) {
        reader->position += wanted;
        *count = wanted;
        return CKPT_OK;
    }

    ckpt_resolver resolver = {
        .storage = reader->storage,
        .folder = reader->folder,
        .metadata_etag = reader->metadata_etag[0] ? reader->metadata_etag : NULL,
    };
    return reader->handle ? ckpt_classify_read_failure(&resolver, status, deadline, error) : status;
}

ckpt_status
ckpt_reader_seek(ckpt_reader *reader, uint64_t position, ckpt_error **error)
{
    if (position > reader->prefetcher.source.length)
        return ckpt_fail(error, CKPT_INVALID, "position %" PRIu64 " is past the end, at %" PRIu64,
                         position, reader->prefetcher.source.length);
    reader->position = position;
    return CKPT_OK;
}

void
ckpt_reader_close(ckpt_reader *reader)
{
    ckpt_prefetcher_destroy(&reader->prefetcher);
    free((char *)reader->prefetcher.source.url);
    free(reader->folder);
    ckpt_handle_release(reader->handle);
    ckpt_storage_release(reader->storage);
    free(reader);
}
