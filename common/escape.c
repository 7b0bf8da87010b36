#include "common/escape.h"

#include "common/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

/* The C0 and C1 controls, and the Unicode separators and direction overrides, which can disguise a
 * line. */
static bool
is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) ||
           (code_point >= 0x2028 && code_point <= 0x202E) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

const char *
ckpt_escape_first(const char *text, bool json, char escaped[CKPT_ESCAPED_SIZE])
{
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t code_point = REPLACEMENT_CHARACTER;
    size_t length = ckpt_utf8_decode(bytes, strnlen(text, 4), &code_point);
    bool is_safe = length > 0 && !is_control(code_point);

    if (length == 0)
        length = 1;
    if (is_safe) {
        memcpy(escaped, text, length);
        escaped[length] = '\0';
    } else if (json) {
        (void)snprintf(escaped, CKPT_ESCAPED_SIZE, "\\u%04" PRIx32, code_point);
    } else {
        for (size_t i = 0; i < length; i++)
            (void)snprintf(escaped + 4 * i, CKPT_ESCAPED_SIZE - 4 * i, "\\x%02x", bytes[i]);
    }
    return text + length;
}
