/* The bytes of one write to a store: in memory, in a spool, or a range of a file. */
#ifndef CKPT_BASE_BODY_H
#define CKPT_BASE_BODY_H

#include "base/spool.h"

typedef struct {
    uint64_t length;
    const void *bytes;       /* Either these, */
    const ckpt_spool *spool; /* or this, */
    int fd;                  /* or else this file, from `offset`. */
    uint64_t offset;

    /* One for each block; NULL with `bytes`. A spool's were taken from the writer's own buffer. A
     * file's are filled in as it is first read, and every later pass must agree with them. */
    uint32_t *crcs;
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

/* The CRC of the whole. For a file it is known once a pass has reached the end. */
uint32_t ckpt_body_crc(const ckpt_body *body);

/* One pass over a body; starts zeroed but for `body`. Passes that overlap share one thread. */
typedef struct {
    ckpt_body *body;
    uint64_t position;
    uint32_t block_crc;
} ckpt_body_pass;

/* Reads exactly `size` bytes, which the body must still have. */
ckpt_status ckpt_body_read(ckpt_body_pass *pass, void *data, size_t size, ckpt_error **error);

/* The two halves of ckpt_body_read(). Any thread may load bytes; the pass then checksums them. */
ckpt_status ckpt_body_load(const ckpt_body *body, uint64_t position, void *data, size_t size,
                           ckpt_error **error);
ckpt_status ckpt_body_advance(ckpt_body_pass *pass, const void *data, size_t size,
                              ckpt_error **error);

typedef ckpt_status (*ckpt_bytes_fn)(void *context, uint64_t position, const void *data,
                                     size_t size, ckpt_error **error);

/* Hands the whole body to `consume`, piece by piece. */
ckpt_status ckpt_body_copy(ckpt_body *body, ckpt_bytes_fn consume, void *context,
                           ckpt_error **error);

#endif
