/* The encoder that both UTF-8 and Java's modified UTF-8 use. */
#ifndef FLINKMETA_UTF8_H
#define FLINKMETA_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Writes a code point, or a surrogate, in up to four bytes, and gives their number. */
static inline size_t
flink_encode_utf8(uint32_t code, uint8_t *out)
{
    size_t width = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    for (size_t i = width - 1; i > 0; i--, code >>= 6)
        out[i] = (uint8_t)(0x80 | (code & 0x3f));
    out[0] = (uint8_t)(width == 1 ? code : 0xff00U >> width | code);
    return width;
}

#endif
