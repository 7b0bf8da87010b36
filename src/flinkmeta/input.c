/* Reads Java's integers and strings from a buffer, with bounds checks. */
#include "input.h"
#include "utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void
flink_fail(flink_input *in, flink_status status, const char *format, ...)
{
    va_list arguments;

    if (in->status != FLINK_OK)
        return;
    in->status = status;
    va_start(arguments, format);
    (void)vsnprintf(in->error->message, sizeof in->error->message, format, arguments);
    va_end(arguments);
}

void
flink_refuse_tag(flink_input *in, const char *what, unsigned tag)
{
    flink_fail(in, FLINK_UNSUPPORTED,
               "byte %zu has the unknown tag %u for %s; it is damaged, or from a later Flink",
               in->at - 1, tag, what);
}

const uint8_t *
flink_skip(flink_input *in, uint64_t size)
{
    if (size > in->size - in->at)
        flink_fail(in, FLINK_DAMAGED, "it is cut short: the field at byte %zu runs past its end",
                   in->at);
    if (in->status != FLINK_OK)
        return NULL;
    in->at += size;
    return in->bytes + in->at - size;
}

static uint64_t
read_unsigned(flink_input *in, size_t width)
{
    const uint8_t *bytes = flink_skip(in, width);
    uint64_t value = 0;

    for (size_t i = 0; bytes != NULL && i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint8_t
flink_u8(flink_input *in)
{
    return (uint8_t)read_unsigned(in, 1);
}

uint16_t
flink_u16(flink_input *in)
{
    return (uint16_t)read_unsigned(in, 2);
}

int32_t
flink_i32(flink_input *in)
{
    return (int32_t)read_unsigned(in, 4);
}

int64_t
flink_i64(flink_input *in)
{
    return (int64_t)read_unsigned(in, 8);
}

size_t
flink_count(flink_input *in)
{
    int32_t count = flink_i32(in);

    if (count < 0)
        flink_fail(in, FLINK_DAMAGED, "the count at byte %zu is negative", in->at - 4);
    return count < 0 ? 0 : (size_t)count;
}

size_t
flink_skip_list(flink_input *in, size_t item_size)
{
    size_t count = flink_count(in);

    return flink_skip(in, (uint64_t)count * item_size) != NULL ? count : 0;
}

bool
flink_more(const flink_input *in, size_t *left)
{
    return in->status == FLINK_OK && (*left)-- > 0;
}

/* Takes one UTF-16 unit off the front of `text`, as Java does. -1 if it is empty or malformed. */
static int32_t
take_unit(flink_string *text)
{
    uint8_t first = text->size > 0 ? text->bytes[0] : 0xff;
    size_t width = first < 0x80 ? 1 : first >> 5 == 0x6 ? 2 : first >> 4 == 0xe ? 3 : 0;
    int32_t unit = width == 1 ? first : first & 0xff >> (width + 1);

    if (width == 0 || width > text->size)
        return -1;
    for (size_t i = 1; i < width; i++) {
        if ((text->bytes[i] & 0xc0) != 0x80)
            return -1;
        unit = unit << 6 | (text->bytes[i] & 0x3f);
    }
    text->bytes += width;
    text->size -= width;
    return unit;
}

flink_string
flink_str(flink_input *in)
{
    size_t size = flink_u16(in);
    flink_string stored = {flink_skip(in, size), size};

    for (flink_string rest = stored; in->status == FLINK_OK && rest.size > 0;) {
        if (take_unit(&rest) < 0)
            flink_fail(in, FLINK_DAMAGED, "the text at byte %zu is malformed", in->at - rest.size);
    }
    return in->status == FLINK_OK ? stored : (flink_string){(const uint8_t *)"", 0};
}

/* Java writes a code point past U+FFFF as two surrogates. */
static uint32_t
take_code_point(flink_string *text)
{
    int32_t unit = take_unit(text);
    flink_string rest = *text;
    int32_t next = take_unit(&rest);

    if (unit >= 0xd800 && unit < 0xdc00 && next >= 0xdc00 && next < 0xe000) {
        *text = rest;
        return 0x10000 + (uint32_t)((unit & 0x3ff) << 10 | (next & 0x3ff));
    }
    return unit <= 0 || (unit >= 0xd800 && unit < 0xe000) ? 0xfffd : (uint32_t)unit;
}

char *
flink_text(flink_input *in)
{
    flink_string stored = flink_str(in);
    uint8_t *text = in->status == FLINK_OK ? malloc(3 * stored.size + 1) : NULL;
    uint8_t *end = text;

    if (text == NULL) {
        flink_fail(in, FLINK_NO_MEMORY, "out of memory");
        return NULL;
    }
    while (stored.size > 0)
        end += flink_encode_utf8(take_code_point(&stored), end);
    *end++ = '\0';

    char *fitted = realloc(text, (size_t)(end - text));
    return fitted != NULL ? fitted : (char *)text;
}

bool
flink_descend(flink_input *in)
{
    if (++in->depth > FLINK_MAX_NESTING)
        flink_fail(in, FLINK_DAMAGED, "at byte %zu it nests deeper than the limit of %d", in->at,
                   FLINK_MAX_NESTING);
    return in->status == FLINK_OK;
}

void
flink_ascend(flink_input *in)
{
    in->depth--;
}

void *
flink_grow(flink_input *in, void *items, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0;

    if (in->status == FLINK_OK && is_full &&
        (items = reallocarray(items, count > 0 ? 2 * count : 1, item_size)) == NULL)
        flink_fail(in, FLINK_NO_MEMORY, "out of memory");
    return in->status == FLINK_OK ? items : NULL;
}
