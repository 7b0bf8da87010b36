/* The values that Java's DataOutput writes. After the first failure, reads give zeros and NULL. */
#ifndef FLINKMETA_INPUT_H
#define FLINKMETA_INPUT_H

#include "flinkmeta.h"

typedef struct flink_input {
    const uint8_t *bytes;
    size_t size;
    size_t at;
    unsigned depth;
    flink_status status;
    flink_error *error;
} flink_input;

/* A string as it is stored, in Java's modified UTF-8. */
typedef struct flink_string {
    const uint8_t *bytes;
    size_t size;
} flink_string;

void flink_fail(flink_input *in, flink_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a tag that has just been read. */
void flink_refuse_tag(flink_input *in, const char *what, unsigned tag);

const uint8_t *flink_skip(flink_input *in, uint64_t size);
uint8_t flink_u8(flink_input *in);
uint16_t flink_u16(flink_input *in);
int32_t flink_i32(flink_input *in);
int64_t flink_i64(flink_input *in);
size_t flink_count(flink_input *in);

/* Skips a count and that many items of `item_size`, and gives the count. */
size_t flink_skip_list(flink_input *in, size_t item_size);

/* The condition of `for (size_t left = flink_count(in); flink_more(in, &left);)`. It also ends the
 * loop after a failure. */
bool flink_more(const flink_input *in, size_t *left);

/* Reads a string. Like Flink, it fails if the encoding is malformed. */
flink_string flink_str(flink_input *in);

/* A string as ordinary UTF-8, for the caller to free. A NUL or half a pair becomes U+FFFD. */
char *flink_text(flink_input *in);

/* Call these around each record that can nest, to bound the recursion. */
bool flink_descend(flink_input *in);
void flink_ascend(flink_input *in);

/* From properties.c: reads the Java object that ends the file from version 4 on. */
flink_kind flink_read_properties(flink_input *in);

/* Makes room for one more item in an array that only this function has grown. NULL on failure. */
void *flink_grow(flink_input *in, void *items, size_t count, size_t item_size);

#endif
