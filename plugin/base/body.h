/* The bytes of one write to a store: in memory, in a spool, or a range of a file. */
#ifndef CKPT_BASE_BODY_H
#define CKPT_BASE_BODY_H

#include "base/spool.h"

typedef struct {
    uint64_t length;
    const void *bytes;       /* The data is here if this is set, */
    const ckpt_spool *spool; /* else here if this is set, */
    int fd;                  /* else in this file, from `offset`. */
    uint64_t offset;

    /*
     * One CRC per block; NULL with `bytes`. For a spool, they were computed from the writer's own
     * buffer. For a file, the first pass fills them in and later passes must match them.
     */
    uint32_t *crcs;
    unsigned halvings;
    uint64_t known_crcs;
} ckpt_body;

static inline ckpt_body
ckpt_body_of(const void *bytes, size_t length)
{
    return (ckpt_body){.length = length, .bytes = bytes ? bytes : ""};
}

static inline bool
ckpt_body_is_file(const ckpt_body *body)
{
    return !body->bytes && !body->spool;
}

/* Whether reading it may have to wait for a disk. */
static inline bool
ckpt_body_is_on_disk(const ckpt_body *body)
{
    return body->spool ? body->spool->has_spilled : !body->bytes;
}

/* The CRC of the whole body. For a file, it is valid only after a pass has reached the end. */
uint32_t ckpt_body_crc(const ckpt_body *body);

/*
 * One sequential read of a body. Zero-initialize, then set `body`. Concurrent passes over one body
 * must run on the same thread.
 */
typedef struct {
    ckpt_body *body;
    uint64_t position;
    uint32_t block_crc;
} ckpt_body_pass;

/* Reads exactly `size` bytes. At least that many must remain. */
ckpt_status ckpt_body_read(ckpt_body_pass *pass, void *data, size_t size, ckpt_error **error);

/* The two halves of ckpt_body_read(). Any thread may load bytes; the pass then checksums them. */
ckpt_status ckpt_body_load(const ckpt_body *body, uint64_t position, void *data, size_t size,
                           ckpt_error **error);
ckpt_status ckpt_body_advance(ckpt_body_pass *pass, const void *data, size_t size,
                              ckpt_error **error);

/* Hands the whole body to `consume`, piece by piece. */
ckpt_status ckpt_body_copy(ckpt_body *body, ckpt_bytes_fn consume, void *context,
                           ckpt_error **error);

#endif
