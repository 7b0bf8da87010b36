/*
 * The checksums of a plain object, which has no handle to carry them. They are stored beside it as
 * a label, and so must be few: blocks grow as the object does. docs/format.md has the label's form.
 */
#ifndef CKPT_TRANSFER_SUMS_H
#define CKPT_TRANSFER_SUMS_H

#include "base/crc.h"

enum { CKPT_SUMS_BLOCKS = 256, CKPT_SUMS_ID_DIGITS = 16, CKPT_SUMS_LABEL_SIZE = 1500 };

/* Starts zeroed. */
typedef struct {
    uint64_t length;    /* The bytes covered, from the first. The object may have more. */
    unsigned doublings; /* Of the smallest block. */
    uint32_t crcs[CKPT_SUMS_BLOCKS];

    char id[CKPT_SUMS_ID_DIGITS + 1]; /* The same in each version that one output publishes. */
    uint64_t part_bytes; /* The size of its parts, if the store may know their CRCs; else 0. */
} ckpt_sums;

static inline uint64_t
ckpt_sums_block(const ckpt_sums *sums)
{
    return (16 * CKPT_KIB) << sums->doublings;
}

void ckpt_sums_add(ckpt_sums *sums, const void *data, size_t size);

/* ckpt_sums_add() as a ckpt_bytes_fn. */
ckpt_status ckpt_sums_consume(void *sums, uint64_t position, const void *data, size_t size,
                              ckpt_error **error);

/* The CRC of all the bytes covered. */
uint32_t ckpt_sums_total(const ckpt_sums *sums);

void ckpt_sums_render(const ckpt_sums *sums, char label[CKPT_SUMS_LABEL_SIZE]);

/* False, with `sums` zeroed, if `label` is not one that this release can read. */
bool ckpt_sums_parse(const char *label, ckpt_sums *sums);

/* Reads a store's checksum: one CRC in base64, and perhaps "-" and a number of parts, or else 0. */
bool ckpt_checksum_parse(const char *text, uint32_t *crc, uint64_t *parts);

#endif
