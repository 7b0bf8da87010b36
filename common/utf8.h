/* Decoding UTF-8, whatever the host's locale is. */
#ifndef CKPT_COMMON_UTF8_H
#define CKPT_COMMON_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Decodes the first character of `size` bytes, and returns its length. Returns 0, and leaves
 * *code_point alone, unless it is well-formed: not cut short, overlong, a surrogate or past
 * U+10FFFF. */
size_t ckpt_utf8_decode(const void *text, size_t size, uint32_t *code_point);

#endif
