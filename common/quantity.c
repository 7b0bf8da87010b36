#include "common/quantity.h"

#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { HOUR_MS = 3600000 };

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
    {HOUR_MS, {"h", "hr", "hrs", "hour", "hours"}},
    {86400000, {"d", "day", "days"}},
    {604800000, {"w", "wk", "wks", "week", "weeks"}},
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
find_factor(const char *text, size_t length, const unit *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *const *word = units[i].spellings; *word; word++) {
            if (strlen(*word) == length && strncasecmp(text, *word, length) == 0)
                return units[i].factor;
        }
    }
    return 0;
}

/* A number with its unit. */
typedef struct {
    uint64_t value;
    uint64_t factor;
    bool is_capital_m;
} term;

/*
 * Returns the text after the term and its blanks, or NULL. Parses the fraction by hand, because
 * strtod() would follow the host's locale.
 */
static const char *
scan_term(const char *text, const unit *units, size_t count, term *found)
{
    uint64_t whole;
    uint64_t fraction = 0;
    uint64_t scale = 1;

    text = ckpt_scan_u64(text + strspn(text, BLANKS), &whole);
    if (!text)
        return NULL;
    if (*text == '.') {
        for (text++; *text >= '0' && *text <= '9' && scale < 1000000; text++, scale *= 10)
            fraction = fraction * 10 + (uint64_t)(*text - '0');
    }
    text += strspn(text, BLANKS);

    size_t length = strspn(text, LETTERS);
    found->factor = find_factor(text, length, units, count);
    found->is_capital_m = length == 1 && *text == 'M';
    if (found->factor == 0 || (found->factor == 1 && scale > 1) ||
        __builtin_mul_overflow(whole, found->factor, &found->value) ||
        __builtin_add_overflow(found->value, fraction * found->factor / scale, &found->value))
        return NULL;
    return text + length + strspn(text + length, BLANKS);
}

bool
ckpt_parse_size(const char *text, uint64_t *bytes)
{
    term size = {0};

    text = scan_term(text, size_units, sizeof size_units / sizeof(unit), &size);
    *bytes = size.value;
    return text && *text == '\0';
}

/* Units must descend, so that the "m" of "1m15d" is not read as minutes. */
static bool
parse_duration(const char *text, bool may_mean_months, uint64_t *duration_ms)
{
    uint64_t last_factor = UINT64_MAX;

    *duration_ms = 0;
    text += strspn(text, BLANKS);
    if (*text == '0' && text[1 + strspn(text + 1, BLANKS)] == '\0')
        return true;
    for (;;) {
        term next;

        text = scan_term(text, duration_units, sizeof duration_units / sizeof(unit), &next);
        if (!text || next.factor >= last_factor ||
            (may_mean_months && next.is_capital_m && last_factor != HOUR_MS) ||
            __builtin_add_overflow(*duration_ms, next.value, duration_ms))
            return false;
        if (*text == '\0')
            return true;
        text += *text == ',';
        last_factor = next.factor;
    }
}

bool
ckpt_parse_duration_ms(const char *text, uint64_t *duration_ms)
{
    return parse_duration(text, false, duration_ms);
}

bool
ckpt_parse_age_ms(const char *text, uint64_t *age_ms)
{
    return parse_duration(text, true, age_ms);
}
