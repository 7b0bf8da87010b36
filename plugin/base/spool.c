#include "base/spool.h"

#include "base/fileio.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Small enough that a thousand open streams fit the default budget. */
#define CHUNK_BYTES (64 * CKPT_KIB)

static const char SPILL_FILE[] = "the temporary file (see the options spill_dir and memory_budget)";

struct ckpt_pool {
    size_t budget; /* This and the other counts are in chunks. */
    const char *spill_dir;
    ckpt_observer *observer;

    ckpt_monitor monitor;
    size_t in_memory;
    size_t draining;
    void *spare_memory; /* Linked through each chunk's first bytes. */
    int spill_fd;
    CKPT_ARRAY(size_t) slots; /* One for each chunk of the file, the unused ones first. */
    size_t unused_slots;
};

ckpt_pool *
ckpt_pool_new(uint64_t budget_bytes, const char *spill_dir, ckpt_observer *observer)
{
    ckpt_pool *pool = calloc(1, sizeof *pool);

    if (pool) {
        pool->budget = budget_bytes / CHUNK_BYTES;
        pool->spill_dir = spill_dir;
        pool->observer = observer;
        pool->spill_fd = -1;
        ckpt_monitor_init(&pool->monitor);
    }
    return pool;
}

bool
ckpt_pool_can_spare(ckpt_pool *pool, uint64_t bytes)
{
    ckpt_lock(&pool->monitor);
    bool spare = pool->in_memory + ckpt_pieces(bytes, CHUNK_BYTES) <= pool->budget / 4 * 3;
    ckpt_unlock(&pool->monitor);
    return spare;
}

void
ckpt_pool_free(ckpt_pool *pool)
{
    if (!pool)
        return;
    for (void *next; pool->spare_memory; pool->spare_memory = next) {
        next = *(void **)pool->spare_memory;
        free(pool->spare_memory);
    }
    if (pool->spill_fd >= 0)
        close(pool->spill_fd);
    free(pool->slots.items);
    ckpt_monitor_destroy(&pool->monitor);
    free(pool);
}

static ckpt_status
take_memory(ckpt_pool *pool, ckpt_chunk *chunk, ckpt_error **error)
{
    chunk->memory = pool->spare_memory;
    if (chunk->memory)
        pool->spare_memory = *(void **)chunk->memory;
    else if (!(chunk->memory = malloc(CHUNK_BYTES)))
        return ckpt_no_memory(error);

    pool->in_memory++;
    pool->observer->peak_buffer_bytes =
        ckpt_max(pool->observer->peak_buffer_bytes, pool->in_memory * CHUNK_BYTES);
    return CKPT_OK;
}

static ckpt_status
open_spill_file(ckpt_pool *pool, ckpt_error **error)
{
    char *path = ckpt_format("%s/ckpt-spill-XXXXXX", pool->spill_dir);
    ckpt_status status = CKPT_OK;

    if (!path)
        return ckpt_no_memory(error);
    pool->spill_fd = mkostemp(path, O_CLOEXEC);
    if (pool->spill_fd < 0)
        status = ckpt_fail_errno(error, errno, "creating %s in %s", SPILL_FILE, pool->spill_dir);
    else
        unlink(path);
    free(path);
    return status;
}

static ckpt_status
take_slot(ckpt_pool *pool, ckpt_chunk *chunk, ckpt_error **error)
{
    ckpt_status status = pool->spill_fd < 0 ? open_spill_file(pool, error) : CKPT_OK;

    if (status != CKPT_OK)
        return status;
    if (pool->unused_slots > 0)
        chunk->slot = pool->slots.items[--pool->unused_slots];
    else if (ckpt_array_push(&pool->slots))
        chunk->slot = pool->slots.count - 1;
    else
        return ckpt_no_memory(error);
    return CKPT_OK;
}

static ckpt_status
take_chunk(ckpt_pool *pool, ckpt_chunk *chunk, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    /* Waiting for a mere trickle would have many open streams upload one part at a time. */
    ckpt_lock(&pool->monitor);
    while (status == CKPT_OK && pool->in_memory == pool->budget &&
           pool->draining >= pool->budget / 2)
        status = ckpt_wait(&pool->monitor, deadline, error);

    if (status != CKPT_OK)
        ckpt_error_wrap(error, status, "waiting for uploads to free memory");
    else if (pool->in_memory < pool->budget)
        status = take_memory(pool, chunk, error);
    else
        status = take_slot(pool, chunk, error);
    ckpt_unlock(&pool->monitor);
    return status;
}

ckpt_status
ckpt_spool_extend(ckpt_spool *spool, uint64_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    while (spool->chunks.count * CHUNK_BYTES < spool->length + size) {
        ckpt_chunk *chunk = ckpt_array_push(&spool->chunks);
        if (!chunk)
            return ckpt_no_memory(error);

        ckpt_status status = take_chunk(spool->pool, chunk, deadline, error);
        if (status != CKPT_OK) {
            spool->chunks.count--;
            return status;
        }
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
        const ckpt_chunk *chunk = &spool->chunks.items[offset / CHUNK_BYTES];
        uint64_t within = offset % CHUNK_BYTES;
        uint64_t in_file = chunk->slot * CHUNK_BYTES + within;

        step = ckpt_min(size, CHUNK_BYTES - within);
        if (chunk->memory && writing) {
            memcpy((char *)chunk->memory + within, data, step);
        } else if (chunk->memory) {
            memcpy(data, (char *)chunk->memory + within, step);
        } else if (writing) {
            status = ckpt_write_at(spool->pool->spill_fd, data, step, in_file, SPILL_FILE, error);
            spool->pool->observer->spilled_bytes += step;
        } else {
            status = ckpt_read_at(spool->pool->spill_fd, data, step, in_file, SPILL_FILE, error);
        }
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

void
ckpt_spool_set_draining(ckpt_spool *spool)
{
    if (spool->draining || spool->chunks.count == 0)
        return;
    spool->draining = true;
    ckpt_lock(&spool->pool->monitor);
    spool->pool->draining += spool->chunks.count;
    ckpt_unlock(&spool->pool->monitor);
}

static void
return_chunks(ckpt_pool *pool, const ckpt_spool *spool)
{
    ckpt_lock(&pool->monitor);
    for (size_t i = 0; i < spool->chunks.count; i++) {
        const ckpt_chunk *chunk = &spool->chunks.items[i];

        if (chunk->memory) {
            *(void **)chunk->memory = pool->spare_memory;
            pool->spare_memory = chunk->memory;
            pool->in_memory--;
        } else {
            pool->slots.items[pool->unused_slots++] = chunk->slot;
        }
    }
    if (pool->slots.count > 0 && pool->unused_slots == pool->slots.count &&
        ftruncate(pool->spill_fd, 0) == 0)
        pool->slots.count = pool->unused_slots = 0;
    pool->draining -= spool->draining ? spool->chunks.count : 0;
    ckpt_notify(&pool->monitor);
    ckpt_unlock(&pool->monitor);
}

void
ckpt_spool_truncate(ckpt_spool *spool, uint64_t length)
{
    size_t kept = ckpt_pieces(length, CHUNK_BYTES);

    if (kept < spool->chunks.count) {
        ckpt_spool tail = {.chunks = {spool->chunks.items + kept, spool->chunks.count - kept, 0}};
        return_chunks(spool->pool, &tail);
    }
    spool->chunks.count = kept;
    spool->length = length;
}

void
ckpt_spool_clear(ckpt_spool *spool)
{
    if (spool->chunks.count > 0)
        return_chunks(spool->pool, spool);
    free(spool->chunks.items);
    *spool = (ckpt_spool){.pool = spool->pool};
}
