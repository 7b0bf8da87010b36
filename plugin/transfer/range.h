/* Reads and verifies one range of an object. The prefetcher and downloads are built on this. */
#ifndef CKPT_TRANSFER_RANGE_H
#define CKPT_TRANSFER_RANGE_H

#include "base/crc.h"
#include "store/batch.h"

enum { CKPT_RANGE_BLOCKS = 8 };
#define CKPT_RANGE_BYTES (CKPT_RANGE_BLOCKS * CKPT_BLOCK_BYTES)

enum { CKPT_MAX_MISMATCHES = 3 }; /* After so many, the damage is not in transit. */

/* A run of bytes to be read. All that it points to is borrowed. */
typedef struct {
    const char *url;
    uint64_t offset;
    uint64_t length;
    const uint32_t
        *crcs;         /* One for each block from `offset`. NULL: a plain object; see checker.h. */
    unsigned halvings; /* Of those blocks. */
    const void *bytes; /* With no URL, the bytes themselves. */
    bool is_packed;    /* It shares its object with other sources. */
} ckpt_source;

typedef struct {
    ckpt_op op; /* First member, so an ended operation can be cast to this. */
    const ckpt_source *source;
    uint64_t start; /* In the source. With CRCs, a range is made of whole blocks. */
    uint64_t length;
    ckpt_bytes_fn consume;            /* Gets the range as its context, and positions within it. */
    uint32_t crcs[CKPT_RANGE_BLOCKS]; /* Of each CKPT_BLOCK_BYTES that arrived, from `start`. */
    bool finds_crcs;                  /* Fill in `crcs`, though the source has none to compare. */
    unsigned mismatches;
} ckpt_range;

/* `etag` pins the source's object. It is empty until ckpt_range_classify() has seen a range. */
void ckpt_range_submit(ckpt_range *range, ckpt_batch *batch, const char *etag);

/*
 * Verifies a range that has ended. A CRC mismatch may be damage in transit, so this may submit the
 * range again instead of failing, and set *resubmitted.
 */
ckpt_status ckpt_range_classify(ckpt_range *range, ckpt_batch *batch, char etag[CKPT_ETAG_SIZE],
                                bool *resubmitted, ckpt_error **error);

#endif
