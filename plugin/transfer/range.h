/* Reading a range of stored bytes, and checking it. Readers and downloads are made of these. */
#ifndef CKPT_TRANSFER_RANGE_H
#define CKPT_TRANSFER_RANGE_H

#include "base/crc.h"
#include "store/batch.h"

enum { CKPT_RANGE_BLOCKS = 8 };
#define CKPT_RANGE_BYTES (CKPT_RANGE_BLOCKS * CKPT_BLOCK_BYTES)

/* A run of bytes to be read. All that it points to is borrowed. */
typedef struct {
    const char *url;
    uint64_t offset;
    uint64_t length;
    const uint32_t *crcs; /* One for each block from `offset`. NULL: nothing to check against. */
    const void *bytes;    /* With no URL, the bytes themselves. */
    bool is_packed;       /* Its object has others in it too. */
} ckpt_source;

typedef struct {
    ckpt_op op; /* First, so that an ended operation is also its range. */
    const ckpt_source *source;
    uint64_t start; /* In the source. With CRCs, a range is made of whole blocks. */
    uint64_t length;
    ckpt_bytes_fn consume; /* Gets the range as its context, and positions within it. */
    uint32_t crcs[CKPT_RANGE_BLOCKS];
    unsigned mismatches;
} ckpt_range;

/* `etag` is that of the source's object: empty until the first range of it has been judged. */
void ckpt_range_submit(ckpt_range *range, ckpt_batch *batch, const char *etag);

/* For a range that has ended. Bytes that fail their CRC may have been damaged on the way, so the
 * range may be submitted again instead, which *resubmitted tells. */
ckpt_status ckpt_range_classify(ckpt_range *range, ckpt_batch *batch, char etag[CKPT_ETAG_SIZE],
                                bool *resubmitted, ckpt_error **error);

#endif
