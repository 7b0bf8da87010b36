/* Test data, in memory and in local files. */
#ifndef TEST_SUPPORT_BYTES_H
#define TEST_SUPPORT_BYTES_H

#include "fixture.h"

typedef struct bytes {
    uint8_t *data;
    size_t size;
} bytes;

/* Bytes that depend on `seed` and never repeat, so that a misplaced block or part shows. */
bytes pattern(fixture *f, uint64_t seed, size_t size);

/* The smallest pattern that is stored as an object instead of inline in its handle. */
bytes small_state(fixture *f, uint64_t seed);

/* The copy is followed by a NUL, as is all that read_file() and stored_get() give. */
bytes copy_bytes(fixture *f, const void *data, size_t size);
bytes slice(bytes whole, size_t offset, size_t size);
void assert_same_bytes(bytes actual, bytes expected);

void write_file(const char *path, bytes content);
bytes read_file(fixture *f, const char *path);

/* temporary_file() opens an unlinked file that holds `content`. file_content() reads it back. */
int temporary_file(fixture *f, bytes content);
bytes file_content(fixture *f, int fd);

/* Have the fixture close `fd`, and give it back. */
int own_descriptor(fixture *f, int fd);

#endif
