#include "base/buffer.h"

#include "base/crc.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool
reserve(ckpt_buffer *buffer, size_t size)
{
    if (!buffer->failed && buffer->capacity - buffer->length <= size) {
        size_t capacity = ckpt_max(buffer->capacity * 2, buffer->length + size + 64);
        char *data = realloc(buffer->data, capacity);
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
        }
        buffer->failed = !data;
    }
    return !buffer->failed && buffer->data;
}

void
ckpt_buffer_add(ckpt_buffer *buffer, const void *bytes, size_t size)
{
    if (!reserve(buffer, size))
        return;
    if (size > 0)
        memcpy(buffer->data + buffer->length, bytes, size);
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

void
ckpt_buffer_add_text(ckpt_buffer *buffer, const char *text)
{
    ckpt_buffer_add(buffer, text, strlen(text));
}

void
ckpt_buffer_add_integer(ckpt_buffer *buffer, uint64_t value, size_t width)
{
    uint8_t bytes[sizeof value] = {0};

    for (size_t i = width; i-- > 0; value >>= 8)
        bytes[i] = (uint8_t)value;
    ckpt_buffer_add(buffer, bytes, width);
}

void
ckpt_buffer_printf(ckpt_buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    buffer->failed |= length < 0;
    if (!reserve(buffer, (size_t)length))
        return;
    va_start(arguments, format);
    (void)vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void
ckpt_buffer_add_crc(ckpt_buffer *buffer)
{
    ckpt_buffer_add_integer(buffer, ckpt_crc(0, buffer->data, buffer->length), 4);
}

const char *
ckpt_buffer_text(const ckpt_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

ckpt_status
ckpt_buffer_check(const ckpt_buffer *buffer, ckpt_error **error)
{
    return buffer->failed ? ckpt_no_memory(error) : CKPT_OK;
}

void
ckpt_buffer_reset(ckpt_buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void
ckpt_buffer_free(ckpt_buffer *buffer)
{
    free(buffer->data);
    *buffer = (ckpt_buffer){0};
}

void
ckpt_buffer_wipe(ckpt_buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->length);
    ckpt_buffer_free(buffer);
}

ckpt_cursor
ckpt_cursor_open_checked(const void *bytes, size_t size)
{
    if (size < 4)
        return (ckpt_cursor){.failed = true};

    ckpt_cursor trailer = {(const uint8_t *)bytes + size - 4, 4, false};
    return (ckpt_cursor){bytes, size - 4,
                         ckpt_cursor_integer(&trailer, 4) != ckpt_crc(0, bytes, size - 4)};
}

const void *
ckpt_cursor_bytes(ckpt_cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor->at;

    cursor->failed |= size > cursor->left;
    if (cursor->failed)
        return NULL;
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

uint64_t
ckpt_cursor_integer(ckpt_cursor *cursor, size_t width)
{
    const uint8_t *bytes = ckpt_cursor_bytes(cursor, width);
    uint64_t value = 0;

    for (size_t i = 0; bytes && i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

void *
ckpt_array_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count == *capacity) {
        size_t larger = ckpt_max(4, count * 2);
        void *moved = realloc(items, larger * item_size);
        if (!moved)
            return items;
        items = moved;
        *capacity = larger;
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
