/* Turns names and quantities into text that is safe and easy to read. */
#ifndef CLI_BASE_TEXT_H
#define CLI_BASE_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Write `text` with \xNN for each byte of a control code or of anything that is not UTF-8. */
void text_put_printable(const char *text, FILE *stream);

/* The same, and a newline. */
void text_put_line(const char *text, FILE *stream);

/* Write serialized JSON with \uNNNN for control codes and U+FFFD for bytes that are not UTF-8. */
void text_put_json(const char *json, FILE *stream);

/* "s", or "" if `count` is 1. */
const char *text_plural(uint64_t count);

bool text_starts_with(const char *text, const char *start);

/* `hex` takes two digits for each byte, and a NUL. */
void text_hex(const unsigned char *bytes, size_t size, char *hex);

typedef struct short_text {
    char text[24];
} short_text;

/* Such as "512 B" or "1.5 GiB". */
short_text text_size(uint64_t bytes);

/* Such as "45s", "12m", "3h" or "20d". A negative one, from clock skew, gives "0s". */
short_text text_duration(int64_t seconds);

/* The duration since `time_ms` by this machine's clock, or "-" for an unknown time. */
short_text text_age(int64_t time_ms);

#endif
