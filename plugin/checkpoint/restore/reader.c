#include "checkpoint/restore/reader.h"

#include <endian.h>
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
ckpt_reader_open_object(ckpt_storage *storage, const char *url, uint64_t position, size_t size,
                        const ckpt_deadline *deadline, ckpt_reader **reader, ckpt_error **error)
{
    ckpt_reader *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->storage = ckpt_storage_retain(storage);
    ckpt_prefetcher_init(&made->prefetcher, storage->store, &(ckpt_source){.url = strdup(url)});

    ckpt_status status =
        made->prefetcher.source.url ? ckpt_deadline_check(deadline, error) : ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_prefetcher_measure(&made->prefetcher, ckpt_min(position, INT64_MAX / 2), size,
                                         deadline, error);
    if (status != CKPT_OK) {
        ckpt_reader_close(made);
        return status;
    }
    made->position = ckpt_min(position, made->prefetcher.source.length);
    ckpt_idle_rest(&storage->idle_readers, &made->idle, &made->prefetcher, true);
    *reader = made;
    return CKPT_OK;
}

static ckpt_status
read_bytes(ckpt_reader *reader, uint64_t position, bool is_random, void *data, size_t size,
           const ckpt_deadline *deadline, size_t *count, ckpt_error **error)
{
    ckpt_prefetcher *prefetcher = &reader->prefetcher;
    ckpt_idle_readers *idle = reader->handle ? NULL : &reader->storage->idle_readers;
    uint64_t length = prefetcher->source.length;
    size_t wanted = ckpt_min(size, length - ckpt_min(position, length));
    uint64_t fetches = prefetcher->fetches;
    ckpt_status status = ckpt_deadline_check(deadline, error);

    if (status == CKPT_OK && wanted > 0) {
        if (idle)
            ckpt_idle_wake(idle, &reader->idle);
        status = (is_random ? ckpt_prefetcher_read_at : ckpt_prefetcher_read)(
            prefetcher, position, data, wanted, deadline, error);
        if (idle)
            ckpt_idle_rest(idle, &reader->idle, prefetcher, prefetcher->fetches != fetches);
    }
    if (status == CKPT_OK) {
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
ckpt_reader_read(ckpt_reader *reader, void *data, size_t size, const ckpt_deadline *deadline,
                 size_t *count, ckpt_error **error)
{
    ckpt_status status =
        read_bytes(reader, reader->position, false, data, size, deadline, count, error);

    reader->position += status == CKPT_OK ? *count : 0;
    return status;
}

ckpt_status
ckpt_reader_read_at(ckpt_reader *reader, uint64_t position, void *data, size_t size,
                    const ckpt_deadline *deadline, size_t *count, ckpt_error **error)
{
    return read_bytes(reader, position, true, data, size, deadline, count, error);
}

ckpt_status
ckpt_reader_read_handle(ckpt_reader *reader, const ckpt_deadline *deadline, ckpt_handle **handle,
                        ckpt_error **error)
{
    uint64_t start = reader->position;
    uint32_t prefix = 0;
    size_t count = 0;
    char *bytes = NULL;
    ckpt_status status = ckpt_reader_read(reader, &prefix, sizeof prefix, deadline, &count, error);
    size_t size = be32toh(prefix);

    if (status == CKPT_OK &&
        (count < sizeof prefix || size > reader->prefetcher.source.length - reader->position))
        status = ckpt_fail(error, CKPT_DAMAGED, "there is no whole handle at byte %" PRIu64, start);
    if (status == CKPT_OK && size > 0)
        status = (bytes = malloc(size))
                     ? ckpt_reader_read(reader, bytes, size, deadline, &count, error)
                     : ckpt_no_memory(error);
    if (status == CKPT_OK && size > 0)
        status = ckpt_handle_decode(bytes, size, handle, error);
    if (status != CKPT_OK)
        reader->position = start;
    free(bytes);
    return status;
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
    ckpt_idle_wake(&reader->storage->idle_readers, &reader->idle);
    ckpt_prefetcher_destroy(&reader->prefetcher);
    free((char *)reader->prefetcher.source.url);
    free(reader->folder);
    ckpt_handle_release(reader->handle);
    ckpt_storage_release(reader->storage);
    free(reader);
}
