#include "base/text.h"

#include "common/utf8.h"

#include <stdlib.h>
#include <string.h>

char *
ckpt_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

bool
ckpt_text_copy(char *target, size_t size, const char *source)
{
    size_t length = strnlen(source, size - 1);

    memcpy(target, source, length);
    target[length] = '\0';
    return source[length] == '\0';
}

bool
ckpt_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool
ckpt_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t wanted = strlen(suffix);

    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

void
ckpt_hex_encode(const void *bytes, size_t size, char *hex)
{
    static const char digits[] = "0123456789abcdef";

    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        *hex++ = digits[*byte >> 4];
        *hex++ = digits[*byte & 15];
    }
    *hex = '\0';
}

int
ckpt_hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if ((digit >= 'a' && digit <= 'f') || (digit >= 'A' && digit <= 'F'))
        return (digit | 0x20) - 'a' + 10;
    return -1;
}

/* The length of the character at `text`, or 0 for a control code, malformed UTF-8 or the end. */
static size_t
printable_length(const char *text)
{
    uint32_t code = 0;
    size_t length = ckpt_utf8_decode(text, strnlen(text, 4), &code);

    return code < 0x20 || (code >= 0x7f && code < 0xa0) ? 0 : length;
}

bool
ckpt_text_is_printable(const char *text)
{
    for (size_t length; (length = printable_length(text)) > 0;)
        text += length;
    return *text == '\0';
}

void
ckpt_text_make_printable(char *text)
{
    while (*text) {
        size_t length = printable_length(text);
        if (length == 0)
            *text++ = '?';
        text += length;
    }
}
