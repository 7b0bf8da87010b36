/*
 * A storage's memory budget. The pool hands out chunks for spools, and buffers that carry bytes
 * between the event loop and a disk. Past the budget, chunks go to an unlinked temporary file, the
 * spill file. Thread-safe, and holds no lock during disk I/O.
 */
#ifndef CKPT_BASE_POOL_H
#define CKPT_BASE_POOL_H

#include "base/observer.h"
#include "base/text.h"
#include "base/wait.h"
#include "base/workers.h"

/* Small enough that a thousand open streams fit the default budget. */
#define CKPT_CHUNK_BYTES (64 * CKPT_KIB)

typedef struct ckpt_pool ckpt_pool;

/* `workers` close the spill file, so they must last until every chunk has been returned. The other
 * arguments must outlive the pool. NULL if out of memory. */
ckpt_pool *ckpt_pool_new(uint64_t budget_bytes, uint64_t part_bytes, const char *spill_dir,
                         ckpt_workers *workers, ckpt_observer *observer);
void ckpt_pool_free(ckpt_pool *pool);

/* From now on, a chunk past the budget waits for uploads, or else exceeds the budget. For a pool
 * with one writer or reader at a time, which then exceeds it by a part at most. */
void ckpt_pool_stop_spilling(ckpt_pool *pool);

/* Whether taking `bytes` for optional work, such as reading ahead, leaves room for others. */
bool ckpt_pool_can_spare(ckpt_pool *pool, uint64_t bytes);

typedef struct {
    void *memory; /* NULL: the bytes are at `slot` of the spill file. */
    size_t slot;
} ckpt_chunk;

/* If the budget is used up, waits if uploads are about to free memory, and otherwise spills. `held`
 * is how many chunks the caller's spool has. */
ckpt_status ckpt_pool_take_chunk(ckpt_pool *pool, size_t held, ckpt_chunk *chunk,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* Notes that an upload owns `count` chunks and will return them without further host calls. */
void ckpt_pool_note_draining(ckpt_pool *pool, size_t count);
void ckpt_pool_return_chunks(ckpt_pool *pool, const ckpt_chunk *chunks, size_t count,
                             size_t draining);

/* Copies `size` bytes between `data` and the chunk, from `offset` in it. */
ckpt_status ckpt_chunk_write(ckpt_pool *pool, const ckpt_chunk *chunk, size_t offset,
                             const void *data, size_t size, ckpt_error **error);
ckpt_status ckpt_chunk_read(ckpt_pool *pool, const ckpt_chunk *chunk, size_t offset, void *data,
                            size_t size, ckpt_error **error);

typedef struct {
    char *data;
    size_t size;
} ckpt_io_buffer;

/*
 * Never waits. Gives a large buffer from the budget if `wanted` exceeds a chunk and the pool can
 * spare one. Otherwise gives CKPT_CHUNK_BYTES outside the budget, like libcurl's own buffers, so a
 * transfer can always make progress. Returns false if out of memory.
 */
bool ckpt_pool_take_buffer(ckpt_pool *pool, uint64_t wanted, ckpt_io_buffer *buffer);

/* Releases the memory, if `buffer` has any, and resets the struct. */
void ckpt_pool_return_buffer(ckpt_pool *pool, ckpt_io_buffer *buffer);

#endif
