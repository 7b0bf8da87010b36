/* CRC32C, as S3 and iSCSI define it. */
#ifndef CKPT_BASE_CRC_H
#define CKPT_BASE_CRC_H

#include "base/text.h"

/*
 * State carries one CRC for each block. A block has CKPT_BLOCK_BYTES, halved a number of times:
 * its `halvings`, which are 0 except as the option checksum_block asks.
 */
enum { CKPT_BLOCK_BITS = 20, CKPT_MAX_HALVINGS = 8 };
#define CKPT_BLOCK_BYTES (UINT64_C(1) << CKPT_BLOCK_BITS)

static inline uint64_t
ckpt_block_bytes(unsigned halvings)
{
    return CKPT_BLOCK_BYTES >> halvings;
}

/* The block that holds the byte at `position`. */
static inline uint64_t
ckpt_block_index(unsigned halvings, uint64_t position)
{
    return position >> (CKPT_BLOCK_BITS - halvings);
}

static inline uint64_t
ckpt_block_count(unsigned halvings, uint64_t length)
{
    return ckpt_block_index(halvings, length) + ((length & (ckpt_block_bytes(halvings) - 1)) != 0);
}

/* Extends `crc`, which is 0 for no bytes. */
uint32_t ckpt_crc(uint32_t crc, const void *data, size_t size);

/* Extends the block CRCs of a run of `position` bytes by `size` more. `crcs` must have room. */
void ckpt_crc_blocks(uint32_t *crcs, unsigned halvings, uint64_t position, const void *data,
                     size_t size);

/* The CRC of two runs of bytes, one after the other. */
uint32_t ckpt_crc_combine(uint32_t first, uint32_t second, uint64_t second_length);

/* The CRC of `length` bytes from `start`, found from the block CRCs and not from the bytes. They
 * must be whole blocks, of which only the last of all may be short. */
uint32_t ckpt_crc_join(const uint32_t *crcs, unsigned halvings, uint64_t start, uint64_t length);

#endif
