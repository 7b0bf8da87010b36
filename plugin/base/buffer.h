/* Growing bytes and arrays, and a cursor that reads bytes back. Integers are big-endian. */
#ifndef CKPT_BASE_BUFFER_H
#define CKPT_BASE_BUFFER_H

#include "base/error.h"

/* Starts zeroed. `data` is NULL or ends in an uncounted NUL. Running out of memory sets `failed`
 * and turns later additions into no-ops, so that one check at the end is enough. */
typedef struct {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} ckpt_buffer;

void ckpt_buffer_add(ckpt_buffer *buffer, const void *bytes, size_t size);
void ckpt_buffer_add_text(ckpt_buffer *buffer, const char *text);
void ckpt_buffer_add_integer(ckpt_buffer *buffer, uint64_t value, size_t width);
void ckpt_buffer_printf(ckpt_buffer *buffer, const char *format, ...) CKPT_PRINTF(2);

/* Appends the CRC32C of all that the buffer holds; ckpt_cursor_open_checked() checks it. */
void ckpt_buffer_add_crc(ckpt_buffer *buffer);

const char *ckpt_buffer_text(const ckpt_buffer *buffer);
ckpt_status ckpt_buffer_check(const ckpt_buffer *buffer, ckpt_error **error);
void ckpt_buffer_reset(ckpt_buffer *buffer);
void ckpt_buffer_free(ckpt_buffer *buffer);

/* Zeroes the contents before freeing them. For a buffer that may hold a secret. */
void ckpt_buffer_wipe(ckpt_buffer *buffer);

/* Reading past the end sets `failed` and yields zeros or NULL. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} ckpt_cursor;

/* A cursor over bytes that end in a CRC, which it excludes. Sets `failed` if the CRC is wrong. */
ckpt_cursor ckpt_cursor_open_checked(const void *bytes, size_t size);
const void *ckpt_cursor_bytes(ckpt_cursor *cursor, uint64_t size);
uint64_t ckpt_cursor_integer(ckpt_cursor *cursor, size_t width);

/* A growing array, which starts zeroed; free() its `items` when done. */
#define CKPT_ARRAY(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Appends a zeroed item and gives its address, or NULL when out of memory. Items may move. */
#define ckpt_array_push(array)                                                                     \
    ((array)->items = ckpt_array_grow((array)->items, (array)->count, &(array)->capacity,          \
                                      sizeof(__typeof__((array)->items[0]))),                      \
     (array)->items && (array)->count < (array)->capacity ? &(array)->items[(array)->count++]      \
                                                          : NULL)

void *ckpt_array_grow(void *items, size_t count, size_t *capacity, size_t item_size);

#endif
