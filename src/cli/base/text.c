/* Escapes names, and formats sizes and ages. */
#include "cli/base/text.h"

#include "common/utf8.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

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

static void
put_escaped(const char *text, bool json, FILE *stream)
{
    const unsigned char *next = (const unsigned char *)text;
    const unsigned char *end = next + strlen(text);

    while (next < end) {
        uint32_t code_point = REPLACEMENT_CHARACTER;
        size_t length = ckpt_utf8_decode(next, (size_t)(end - next), &code_point);
        bool is_safe = length > 0 && !is_control(code_point);

        if (length == 0)
            length = 1;
        if (is_safe) {
            fwrite(next, 1, length, stream);
        } else if (json) {
            fprintf(stream, "\\u%04" PRIx32, code_point);
        } else {
            for (size_t i = 0; i < length; i++)
                fprintf(stream, "\\x%02x", next[i]);
        }
        next += length;
    }
}

void
text_put_printable(const char *text, FILE *stream)
{
    put_escaped(text, false, stream);
}

void
text_put_line(const char *text, FILE *stream)
{
    text_put_printable(text, stream);
    fputc('\n', stream);
}

void
text_put_json(const char *json, FILE *stream)
{
    put_escaped(json, true, stream);
}

const char *
text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool
text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void
text_hex(const unsigned char *bytes, size_t size, char *hex)
{
    for (size_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
}

short_text
text_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    short_text result;

    while (amount >= 1023.95) { /* Anything more would be rounded to "1024.0". */
        amount /= 1024;
        unit++;
    }
    snprintf(result.text, sizeof result.text, "%.*f %s", unit == 0 ? 0 : 1, amount, units[unit]);
    return result;
}

short_text
text_duration(int64_t seconds)
{
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    short_text result = {"0s"};

    for (size_t i = 0; i < sizeof units / sizeof units[0]; i++) {
        if (seconds >= units[i].seconds) {
            snprintf(result.text, sizeof result.text, "%" PRId64 "%c", seconds / units[i].seconds,
                     units[i].letter);
            break;
        }
    }
    return result;
}

short_text
text_age(int64_t time_ms)
{
    return time_ms > 0 ? text_duration(time(NULL) - time_ms / 1000) : (short_text){"-"};
}
