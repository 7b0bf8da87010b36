#include "base/crc.h"

#include <isa-l/crc.h>

/* Polynomials over GF(2) are held reflected: the top bit is the constant term. */
static const uint32_t CASTAGNOLI = 0x82f63b78;
static const uint32_t ONE = 0x80000000;

uint32_t
ckpt_crc(uint32_t crc, const void *data, size_t size)
{
    unsigned char *at = (unsigned char *)data;

    while (size > 0) {
        size_t step = ckpt_min(size, CKPT_GIB);
        crc = ~crc32_iscsi(at, (int)step, ~crc);
        at += step;
        size -= step;
    }
    return crc;
}

void
ckpt_crc_blocks(uint32_t *crcs, unsigned halvings, uint64_t position, const void *data, size_t size)
{
    uint64_t block = ckpt_block_bytes(halvings);
    const uint8_t *at = data;

    while (size > 0) {
        uint64_t within = position & (block - 1);
        size_t step = ckpt_min(size, block - within);
        uint32_t *crc = &crcs[ckpt_block_index(halvings, position)];

        *crc = ckpt_crc(within ? *crc : 0, at, step);
        position += step;
        at += step;
        size -= step;
    }
}

static uint32_t
multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;

    for (; a != 0; a <<= 1) {
        product ^= a & ONE ? b : 0;
        b = b >> 1 ^ (b & 1 ? CASTAGNOLI : 0);
    }
    return product;
}

/* x to the power of 8 * bytes: the factor by which appending that many bytes shifts a CRC. */
static uint32_t
shift_factor(uint64_t bytes)
{
    uint32_t factor = ONE;

    for (uint32_t square = ONE >> 8; bytes > 0; bytes >>= 1, square = multiply(square, square)) {
        if (bytes & 1)
            factor = multiply(factor, square);
    }
    return factor;
}

uint32_t
ckpt_crc_combine(uint32_t first, uint32_t second, uint64_t second_length)
{
    return multiply(first, shift_factor(second_length)) ^ second;
}

uint32_t
ckpt_crc_join(const uint32_t *crcs, unsigned halvings, uint64_t start, uint64_t length)
{
    uint64_t block = ckpt_block_bytes(halvings);

    if (length == 0)
        return 0;
    crcs += ckpt_block_index(halvings, start);
    if (length <= block)
        return *crcs;

    uint32_t block_factor = shift_factor(block);
    uint32_t crc = 0;
    for (; length >= block; length -= block)
        crc = multiply(crc, block_factor) ^ *crcs++;
    return length > 0 ? multiply(crc, shift_factor(length)) ^ *crcs : crc;
}
