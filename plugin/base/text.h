/* Small helpers for strings and numbers. */
#ifndef CKPT_BASE_TEXT_H
#define CKPT_BASE_TEXT_H

#include "base/error.h"
#include "common/quantity.h"

#include <stdarg.h>
#include <stdio.h>

/* In a variadic function: print its arguments into the char array `array`, cut to fit. */
#define CKPT_FORMAT_INTO(array, format)                                                            \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (void)vsnprintf(array, sizeof(array), format, arguments);                                  \
        va_end(arguments);                                                                         \
    } while (0)

static inline uint64_t
ckpt_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t
ckpt_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The number of pieces of `piece` bytes that cover `total` bytes. */
static inline uint64_t
ckpt_pieces(uint64_t total, uint64_t piece)
{
    return total / piece + (total % piece != 0);
}

/* tolower() would follow the host's locale. */
static inline char
ckpt_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter);
}

/* A new string, or NULL when out of memory. */
char *ckpt_format(const char *format, ...) CKPT_PRINTF(1);

/* Copies as much as fits, with a NUL. Returns false if it had to truncate. */
bool ckpt_text_copy(char *target, size_t size, const char *source);

bool ckpt_starts_with(const char *text, const char *prefix);
bool ckpt_ends_with(const char *text, const char *suffix);

/* Writes 2 * size lower-case digits and a NUL. */
void ckpt_hex_encode(const void *bytes, size_t size, char *hex);

/* The value of a hexadecimal digit, or -1. */
int ckpt_hex_digit(char digit);

/* Whether it is well-formed UTF-8 with no control code. */
bool ckpt_text_is_printable(const char *text);

/* Replaces control codes and malformed UTF-8 with '?'. */
void ckpt_text_make_printable(char *text);

#endif
