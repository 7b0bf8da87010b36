#include "common/utf8.h"

#include <openssl/asn1.h>

size_t
ckpt_utf8_decode(const void *text, size_t size, uint32_t *code_point)
{
    unsigned long value = 0;
    int length = UTF8_getc(text, size < 4 ? (int)size : 4, &value);

    /* OpenSSL accepts four-byte sequences above U+10FFFF, the last code point. */
    if (length <= 0 || value > 0x10ffff)
        return 0;
    *code_point = (uint32_t)value;
    return (size_t)length;
}
