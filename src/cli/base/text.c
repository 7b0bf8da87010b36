/* Escapes names, and formats sizes and ages. */
#include "cli/base/text.h"

#include "common/escape.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static void
put_escaped(const char *text, bool json, FILE *stream)
{
    char escaped[CKPT_ESCAPED_SIZE];

    while (*text != '\0') {
        text = ckpt_escape_first(text, json, escaped);
        fputs(escaped, stream);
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
