#include "common/quantity.h"

#include <string.h>
#include <strings.h>

typedef struct {
    uint64_t factor;
    const char *spellings[6];
} unit;

static const unit size_units[] = {
    {1, {"", "b", "byte", "bytes"}},
    {CKPT_KIB, {"k", "kb", "ki", "kib"}},
    {CKPT_MIB, {"m", "mb", "mi", "mib"}},
    {CKPT_GIB, {"g", "gb", "gi", "gib"}},
    {CKPT_GIB << 10, {"t", "tb", "ti", "tib"}},
};

static const unit duration_units[] = {
    {1, {"ms", "msec", "millis", "millisecond", "milliseconds"}},
    {1000, {"s", "sec", "secs", "second", "seconds"}},
    {60000, {"m", "min", "mins", "minute", "minutes"}},
    {3600000, {"h", "hr", "hour", "hours"}},
    {86400000, {"d", "day", "days"}},
};

const char *
ckpt_scan_u64(const char *text, uint64_t *value)
{
    const char *at = text;

    for (*value = 0; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *at - '0', value))
            return NULL;
    }
    return at == text ? NULL : at;
}

bool
ckpt_parse_u64(const char *text, uint64_t *value)
{
    const char *end = text ? ckpt_scan_u64(text, value) : NULL;

    return end && *end == '\0';
}

static uint64_t
find_factor(const char *text, const unit *units, size_t count)
{
    size_t length = strcspn(text, " \t");

    if (text[length + strspn(text + length, " \t")] != '\0')
        return 0;
    for (size_t i = 0; i < count; i++) {
        for (const char *const *word = units[i].spellings; *word; word++) {
            if (strlen(*word) == length && strncasecmp(text, *word, length) == 0)
                return units[i].factor;
        }
    }
    return 0;
}

/* Parses the fraction by hand, because strtod() would follow the host's locale. */
static bool
parse(const char *text, const unit *units, size_t count, uint64_t *value)
{
    uint64_t whole;
    uint64_t fraction = 0;
    uint64_t scale = 1;

    text = ckpt_scan_u64(text + strspn(text, " \t"), &whole);
    if (!text)
        return false;
    if (*text == '.') {
        for (text++; *text >= '0' && *text <= '9' && scale < 1000000; text++, scale *= 10)
            fraction = fraction * 10 + (uint64_t)(*text - '0');
    }

    uint64_t factor = find_factor(text + strspn(text, " \t"), units, count);
    if (factor == 0 || (factor == 1 && scale > 1))
        return false;
    return !__builtin_mul_overflow(whole, factor, value) &&
           !__builtin_add_overflow(*value, fraction * factor / scale, value);
}

bool
ckpt_parse_size(const char *text, uint64_t *bytes)
{
    return parse(text, size_units, sizeof size_units / sizeof(unit), bytes);
}

bool
ckpt_parse_duration_ms(const char *text, uint64_t *duration_ms)
{
    *duration_ms = 0;
    return strcmp(text, "0") == 0 ||
           parse(text, duration_units, sizeof duration_units / sizeof(unit), duration_ms);
}
