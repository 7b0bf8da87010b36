/* A spool is a growing byte sequence, stored in chunks from a storage's pool. */
#ifndef CKPT_BASE_SPOOL_H
#define CKPT_BASE_SPOOL_H

#include "base/buffer.h"
#include "base/pool.h"

/* Zero-initialize, then set `pool`. */
typedef struct {
    ckpt_pool *pool;
    CKPT_ARRAY(ckpt_chunk) chunks;
    uint64_t length;
    size_t draining;  /* How many chunks in memory the pool expects back from an upload. */
    bool has_spilled; /* Some chunk may be in the spill file, so reads and writes may block. */
} ckpt_spool;

/* Makes the spool `size` bytes longer, for ckpt_spool_write() to fill. */
ckpt_status ckpt_spool_extend(ckpt_spool *spool, uint64_t size, const ckpt_deadline *deadline,
                              ckpt_error **error);
ckpt_status ckpt_spool_write(ckpt_spool *spool, uint64_t offset, const void *data, size_t size,
                             ckpt_error **error);
ckpt_status ckpt_spool_append(ckpt_spool *spool, const void *data, size_t size,
                              const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_spool_read(const ckpt_spool *spool, uint64_t offset, void *data, size_t size,
                            ckpt_error **error);

typedef ckpt_status (*ckpt_bytes_fn)(void *context, uint64_t position, const void *data,
                                     size_t size, ckpt_error **error);

/* Hands a range to `visit`, piece by piece. What is in memory is not copied. */
ckpt_status ckpt_spool_visit(const ckpt_spool *spool, uint64_t offset, uint64_t size,
                             ckpt_bytes_fn visit, void *context, ckpt_error **error);

/* Tells the pool that an upload will clear this spool, so waiting for its memory beats spilling. */
void ckpt_spool_set_draining(ckpt_spool *spool);

/* Shortens a spool that is not draining. */
void ckpt_spool_truncate(ckpt_spool *spool, uint64_t length);

void ckpt_spool_clear(ckpt_spool *spool);

#endif
