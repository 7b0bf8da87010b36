#include "base/spool.h"

#include <stdlib.h>

ckpt_status
ckpt_spool_extend(ckpt_spool *spool, uint64_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    while (spool->chunks.count * CKPT_CHUNK_BYTES < spool->length + size) {
        ckpt_chunk *chunk = ckpt_array_push(&spool->chunks);

        if (!chunk)
            return ckpt_no_memory(error);
        ckpt_status status =
            ckpt_pool_take_chunk(spool->pool, spool->chunks.count - 1, chunk, deadline, error);
        if (status != CKPT_OK) {
            spool->chunks.count--;
            return status;
        }
        spool->has_spilled |= !chunk->memory;
    }
    spool->length += size;
    return CKPT_OK;
}

static ckpt_status
copy_bytes(const ckpt_spool *spool, uint64_t offset, char *data, size_t size, bool writing,
           ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t step; status == CKPT_OK && size > 0; offset += step, data += step, size -= step) {
        const ckpt_chunk *chunk = &spool->chunks.items[offset / CKPT_CHUNK_BYTES];
        size_t within = offset % CKPT_CHUNK_BYTES;

        step = ckpt_min(size, CKPT_CHUNK_BYTES - within);
        status = writing ? ckpt_chunk_write(spool->pool, chunk, within, data, step, error)
                         : ckpt_chunk_read(spool->pool, chunk, within, data, step, error);
    }
    return status;
}

ckpt_status
ckpt_spool_write(ckpt_spool *spool, uint64_t offset, const void *data, size_t size,
                 ckpt_error **error)
{
    return copy_bytes(spool, offset, (char *)data, size, true, error);
}

ckpt_status
ckpt_spool_append(ckpt_spool *spool, const void *data, size_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    ckpt_status status = ckpt_spool_extend(spool, size, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_spool_write(spool, spool->length - size, data, size, error);
    return status;
}

ckpt_status
ckpt_spool_read(const ckpt_spool *spool, uint64_t offset, void *data, size_t size,
                ckpt_error **error)
{
    return copy_bytes(spool, offset, data, size, false, error);
}

ckpt_status
ckpt_spool_visit(const ckpt_spool *spool, uint64_t offset, uint64_t size, ckpt_bytes_fn visit,
                 void *context, ckpt_error **error)
{
    char *spilled = spool->has_spilled ? malloc(CKPT_CHUNK_BYTES) : NULL;
    ckpt_status status = spilled || !spool->has_spilled ? CKPT_OK : ckpt_no_memory(error);

    for (uint64_t step; status == CKPT_OK && size > 0; offset += step, size -= step) {
        const ckpt_chunk *chunk = &spool->chunks.items[offset / CKPT_CHUNK_BYTES];
        size_t within = offset % CKPT_CHUNK_BYTES;

        step = ckpt_min(size, CKPT_CHUNK_BYTES - within);
        if (!chunk->memory)
            status = ckpt_chunk_read(spool->pool, chunk, within, spilled, step, error);
        if (status == CKPT_OK)
            status = visit(context, offset,
                           chunk->memory ? (char *)chunk->memory + within : spilled, step, error);
    }
    free(spilled);
    return status;
}

void
ckpt_spool_set_draining(ckpt_spool *spool)
{
    if (spool->draining > 0)
        return;
    for (size_t i = 0; i < spool->chunks.count; i++)
        spool->draining += spool->chunks.items[i].memory != NULL;
    if (spool->draining > 0)
        ckpt_pool_note_draining(spool->pool, spool->draining);
}

void
ckpt_spool_truncate(ckpt_spool *spool, uint64_t length)
{
    size_t kept = ckpt_pieces(length, CKPT_CHUNK_BYTES);

    if (kept < spool->chunks.count)
        ckpt_pool_return_chunks(spool->pool, spool->chunks.items + kept, spool->chunks.count - kept,
                                0);
    spool->chunks.count = kept;
    spool->length = length;
}

void
ckpt_spool_clear(ckpt_spool *spool)
{
    if (spool->chunks.count > 0)
        ckpt_pool_return_chunks(spool->pool, spool->chunks.items, spool->chunks.count,
                                spool->draining);
    free(spool->chunks.items);
    *spool = (ckpt_spool){.pool = spool->pool};
}
