/* CRC32C, as S3 and iSCSI define it. */
#ifndef CKPT_BASE_CRC_H
#define CKPT_BASE_CRC_H

#include "base/text.h"

/* State carries one CRC for each block of this many bytes. */
#define CKPT_BLOCK_BYTES CKPT_MIB

/* Extends `crc`, which is 0 for no bytes. */
uint32_t ckpt_crc(uint32_t crc, const void *data, size_t size);

/* Extends the block CRCs of a run of `position` bytes by `size` more. `crcs` must have room. */
void ckpt_crc_blocks(uint32_t *crcs, uint64_t position, const void *data, size_t size);

/* The CRC of two runs of bytes, one after the other. */
uint32_t ckpt_crc_combine(uint32_t first, uint32_t second, uint64_t second_length);

/* Combines the block CRCs of `length` bytes into one CRC, without reading the bytes again. */
uint32_t ckpt_crc_join(const uint32_t *crcs, uint64_t length);

#endif
