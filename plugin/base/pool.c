#include "base/pool.h"

#include "base/fileio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Room for two reads of a socket, beside what is left of an earlier one. */
enum { BUFFER_CHUNKS = 6 };

static const char SPILL_FILE[] = "the temporary file (see the options spill_dir and memory_budget)";

typedef struct {
    int fd;
    ckpt_work closing;
} spill_file;

struct ckpt_pool {
    size_t budget; /* This and the other counts are in chunks. */
    size_t part;
    const char *spill_dir;
    ckpt_workers *workers;
    ckpt_observer *observer;

    ckpt_monitor monitor;
    size_t in_memory;
    size_t draining;
    bool never_spills;
    /* Memory kept for reuse, in lists that are linked through the first bytes of each block. */
    void *spare_chunks;
    void *spare_buffers;

    spill_file *spill;        /* NULL while no slot is in use. */
    CKPT_ARRAY(size_t) slots; /* A stack of free slots: the first `unused_slots` are valid. */
    size_t unused_slots;
};

static void
push(void **list, void *block)
{
    *(void **)block = *list;
    *list = block;
}

static void *
pop(void **list)
{
    void *block = *list;

    if (block)
        *list = *(void **)block;
    return block;
}

ckpt_pool *
ckpt_pool_new(uint64_t budget_bytes, uint64_t part_bytes, const char *spill_dir,
              ckpt_workers *workers, ckpt_observer *observer)
{
    ckpt_pool *pool = calloc(1, sizeof *pool);

    if (pool) {
        pool->budget = budget_bytes / CKPT_CHUNK_BYTES;
        pool->part = ckpt_min(part_bytes / CKPT_CHUNK_BYTES, pool->budget / 4);
        pool->spill_dir = spill_dir;
        pool->workers = workers;
        pool->observer = observer;
        ckpt_monitor_init(&pool->monitor);
    }
    return pool;
}

static void
close_spill_file(void *context)
{
    spill_file *file = context;

    if (file)
        close(file->fd);
    free(file);
}

void
ckpt_pool_free(ckpt_pool *pool)
{
    if (!pool)
        return;
    while (pool->spare_chunks)
        free(pop(&pool->spare_chunks));
    while (pool->spare_buffers)
        free(pop(&pool->spare_buffers));
    close_spill_file(pool->spill);
    free(pool->slots.items);
    ckpt_monitor_destroy(&pool->monitor);
    free(pool);
}

void
ckpt_pool_stop_spilling(ckpt_pool *pool)
{
    ckpt_lock(&pool->monitor);
    pool->never_spills = true;
    ckpt_unlock(&pool->monitor);
}

static bool
can_spare(const ckpt_pool *pool, uint64_t chunks)
{
    return pool->in_memory + chunks <= pool->budget / 4 * 3;
}

bool
ckpt_pool_can_spare(ckpt_pool *pool, uint64_t bytes)
{
    ckpt_lock(&pool->monitor);
    bool spare = can_spare(pool, ckpt_pieces(bytes, CKPT_CHUNK_BYTES));
    ckpt_unlock(&pool->monitor);
    return spare;
}

/*
 * Takes a chunk, or a buffer of BUFFER_CHUNKS. Before allocating, frees at least as much spare
 * memory of the other size, if there is any, so that spare blocks also stay within the budget.
 */
static void *
take_memory(ckpt_pool *pool, size_t chunks)
{
    void *block = pop(chunks == 1 ? &pool->spare_chunks : &pool->spare_buffers);

    for (size_t i = 0; !block && i < chunks; i++)
        free(pop(chunks == 1 ? &pool->spare_buffers : &pool->spare_chunks));
    if (!block && !(block = malloc(chunks * CKPT_CHUNK_BYTES)))
        return NULL;
    pool->in_memory += chunks;
    pool->observer->peak_buffer_bytes =
        ckpt_max(pool->observer->peak_buffer_bytes, pool->in_memory * CKPT_CHUNK_BYTES);
    return block;
}

static ckpt_status
create_spill_file(const char *folder, spill_file **file, ckpt_error **error)
{
    char *path = ckpt_format("%s/ckpt-spill-XXXXXX", folder);
    spill_file *made = malloc(sizeof *made);
    ckpt_status status = CKPT_OK;

    if (!path || !made) {
        status = ckpt_no_memory(error);
    } else if ((made->fd = mkostemp(path, O_CLOEXEC)) < 0) {
        status = ckpt_fail_errno(error, errno, "creating %s in %s", SPILL_FILE, folder);
    } else {
        unlink(path);
        made->closing = (ckpt_work){.run = close_spill_file, .context = made};
        *file = made;
        made = NULL;
    }
    free(made);
    free(path);
    return status;
}

static ckpt_status
take_slot(ckpt_pool *pool, ckpt_chunk *chunk, ckpt_error **error)
{
    if (!pool->spill) {
        spill_file *made = NULL;

        /* Drop the lock while creating the file: the event loop takes it and must not wait. */
        ckpt_unlock(&pool->monitor);
        ckpt_status status = create_spill_file(pool->spill_dir, &made, error);
        ckpt_lock(&pool->monitor);
        if (status != CKPT_OK)
            return status;
        if (pool->spill)
            ckpt_workers_post(pool->workers, &made->closing, 0);
        else
            pool->spill = made;
    }
    if (pool->unused_slots > 0)
        chunk->slot = pool->slots.items[--pool->unused_slots];
    else if (ckpt_array_push(&pool->slots))
        chunk->slot = pool->slots.count - 1;
    else
        return ckpt_no_memory(error);
    return CKPT_OK;
}

ckpt_status
ckpt_pool_take_chunk(ckpt_pool *pool, size_t held, ckpt_chunk *chunk, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    /*
     * Wait only if half the budget is draining; otherwise spill. Always waiting would make many
     * open streams upload one part at a time. And wait for enough to complete a part, since memory
     * that is spread over many unfinished parts sends nothing.
     */
    size_t needed = held < pool->part ? pool->part - held : 1;

    ckpt_lock(&pool->monitor);
    while (status == CKPT_OK && pool->in_memory + needed > pool->budget &&
           pool->draining >= (pool->never_spills ? 1 : pool->budget / 2))
        status = ckpt_wait(&pool->monitor, deadline, error);
    if (status != CKPT_OK)
        ckpt_error_wrap(error, status, "waiting for uploads to free memory");
    else if (pool->in_memory == pool->budget && !pool->never_spills)
        status = take_slot(pool, chunk, error);
    else if (!(chunk->memory = take_memory(pool, 1)))
        status = ckpt_no_memory(error);
    ckpt_unlock(&pool->monitor);
    return status;
}

void
ckpt_pool_note_draining(ckpt_pool *pool, size_t count)
{
    ckpt_lock(&pool->monitor);
    pool->draining += count;
    ckpt_unlock(&pool->monitor);
}

void
ckpt_pool_return_chunks(ckpt_pool *pool, const ckpt_chunk *chunks, size_t count, size_t draining)
{
    ckpt_lock(&pool->monitor);
    for (size_t i = 0; i < count; i++) {
        if (chunks[i].memory) {
            push(&pool->spare_chunks, chunks[i].memory);
            pool->in_memory--;
        } else {
            pool->slots.items[pool->unused_slots++] = chunks[i].slot;
        }
    }
    /* Close on a worker: freeing the file's space can be slow, and this may be the event loop. */
    if (pool->spill && pool->unused_slots == pool->slots.count) {
        ckpt_workers_post(pool->workers, &pool->spill->closing, 0);
        pool->spill = NULL;
        pool->slots.count = pool->unused_slots = 0;
    }
    pool->draining -= draining;
    ckpt_notify(&pool->monitor);
    ckpt_unlock(&pool->monitor);
}

ckpt_status
ckpt_chunk_write(ckpt_pool *pool, const ckpt_chunk *chunk, size_t offset, const void *data,
                 size_t size, ckpt_error **error)
{
    if (chunk->memory) {
        memcpy((char *)chunk->memory + offset, data, size);
        return CKPT_OK;
    }
    pool->observer->spilled_bytes += size;
    return ckpt_write_at(pool->spill->fd, data, size, chunk->slot * CKPT_CHUNK_BYTES + offset,
                         SPILL_FILE, error);
}

ckpt_status
ckpt_chunk_read(ckpt_pool *pool, const ckpt_chunk *chunk, size_t offset, void *data, size_t size,
                ckpt_error **error)
{
    if (chunk->memory) {
        memcpy(data, (const char *)chunk->memory + offset, size);
        return CKPT_OK;
    }
    return ckpt_read_at(pool->spill->fd, data, size, chunk->slot * CKPT_CHUNK_BYTES + offset,
                        SPILL_FILE, error);
}

bool
ckpt_pool_take_buffer(ckpt_pool *pool, uint64_t wanted, ckpt_io_buffer *buffer)
{
    ckpt_lock(&pool->monitor);
    bool is_large = wanted > CKPT_CHUNK_BYTES && can_spare(pool, BUFFER_CHUNKS);
    buffer->data = is_large ? take_memory(pool, BUFFER_CHUNKS) : malloc(CKPT_CHUNK_BYTES);
    ckpt_unlock(&pool->monitor);
    buffer->size = buffer->data ? (is_large ? BUFFER_CHUNKS : 1) * CKPT_CHUNK_BYTES : 0;
    return buffer->data != NULL;
}

void
ckpt_pool_return_buffer(ckpt_pool *pool, ckpt_io_buffer *buffer)
{
    if (buffer->size > CKPT_CHUNK_BYTES) {
        ckpt_lock(&pool->monitor);
        push(&pool->spare_buffers, buffer->data);
        pool->in_memory -= BUFFER_CHUNKS;
        ckpt_notify(&pool->monitor);
        ckpt_unlock(&pool->monitor);
    } else {
        free(buffer->data);
    }
    *buffer = (ckpt_io_buffer){0};
}
