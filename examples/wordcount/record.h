/* The engine's one encoding, for messages on pipes and for a worker's state. */
#ifndef WORDCOUNT_RECORD_H
#define WORDCOUNT_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The values are stored in checkpoints. Each comment gives the meaning of `number` and `bytes`. */
enum record_type {
    RECORD_WORD = 1,    /* Count this: unused, the word. */
    RECORD_COUNT = 2,   /* A total: the count, the word. */
    RECORD_BARRIER = 3, /* Write your state: the checkpoint's id, its location's reference. */
    RECORD_HANDLE = 4,  /* One worker's state: unused, its handle, or nothing if it has none. */
    RECORD_RESTORE = 5, /* Load the handle that follows: unused, the checkpoint's pointer. */
    RECORD_REPORT = 6,  /* Send your totals. */
    RECORD_END = 7,     /* The restore, or the report, is complete. */
    RECORD_EPOCH = 8    /* A worker's first order, to act as this owner of the job: the epoch. */
};

/* Start from {0}. A record can be read into again and again; record_clear() frees it. */
struct record {
    uint32_t type;
    uint32_t size;
    int64_t number;
    char *bytes; /* `size` of them, then a NUL. */
};

/* A failure stays in the stream, to be found when it is flushed or closed. */
void record_write(FILE *file, enum record_type type, int64_t number, const void *bytes,
                  size_t size);

/* False once no whole record is left. */
bool record_read(FILE *file, struct record *record);

/* False also when the next record has another type. */
bool record_expect(FILE *file, enum record_type type, struct record *record);

void record_clear(struct record *record);

#endif
