/*
 * One test's environment: a store, a random prefix in it, and ownership of all that it allocates.
 */
#ifndef TEST_SUPPORT_FIXTURE_H
#define TEST_SUPPORT_FIXTURE_H

#include <stdio.h>
#include <sys/types.h>

#include "abi.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* The sizes at which the plugin changes method. The tests set part_size to PART_SIZE, S3's
 * minimum. */
#define INLINE_LIMIT (20 * KIB)
#define BLOCK_SIZE MIB
#define PART_SIZE (5 * MIB)

typedef enum store_kind { STORE_MEM = 1 << 0, STORE_FILE = 1 << 1, STORE_S3 = 1 << 2 } store_kind;

typedef struct fixture {
    store_kind store;
    const char *scratch;   /* A local directory. Its random name is also the prefix. */
    const char *root;      /* The URL of this test's folder of jobs. */
    ckpt_storage *storage; /* For the job named "job", initialized. */
    pid_t peer;            /* The child process that is running, or 0. */
    struct possession *possessions;
} fixture;

/* Start in a new prefix, or join the one of the process that made `scratch`. */
void fixture_start(fixture *f, store_kind store);
void fixture_join(fixture *f, store_kind store, const char *scratch);

/* Release all that `f` owns. fixture_end() also removes what the test stored. */
void fixture_leave(fixture *f);
void fixture_end(fixture *f);

typedef enum possession_kind {
    OWN_MEMORY,
    OWN_FILE,
    OWN_CANCEL,
    OWN_STORAGE,
    OWN_LOCATION,
    OWN_STREAM,
    OWN_METADATA,
    OWN_COMPLETED,
    OWN_HANDLE,
    OWN_READER,
    OWN_TASKS,
    OWN_SNAPSHOT,
    OWN_OUTPUT
} possession_kind;

/* Hand `object` to the fixture and give it back. Every helper's result is owned this way, so that
 * no thread or descriptor outlives a failed assertion. */
// clang-format off
#define own(f, object)                                                                             \
    own_as(f, object, _Generic((object),                                                           \
        FILE *: OWN_FILE,                                                                          \
        ckpt_cancel *: OWN_CANCEL,                                                                 \
        ckpt_storage *: OWN_STORAGE,                                                               \
        ckpt_location *: OWN_LOCATION,                                                             \
        ckpt_stream *: OWN_STREAM,                                                                 \
        ckpt_metadata *: OWN_METADATA,                                                             \
        ckpt_completed *: OWN_COMPLETED,                                                           \
        ckpt_handle *: OWN_HANDLE,                                                                 \
        ckpt_reader *: OWN_READER,                                                                 \
        ckpt_tasks *: OWN_TASKS,                                                                   \
        ckpt_snapshot *: OWN_SNAPSHOT,                                                             \
        ckpt_output *: OWN_OUTPUT,                                                                 \
        default: OWN_MEMORY))
// clang-format on
void *own_as(fixture *f, void *object, possession_kind kind);

/* Free or close an owned object now. */
void release(fixture *f, const void *object);

/* Zeroed memory, and formatted text. */
void *allocate(fixture *f, size_t size);
char *text(fixture *f, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The URL of `key`, which like every key in these tests is relative to the root. */
const char *url_of(fixture *f, const char *key);

/* Poll until `condition` holds, for work that the plugin does in the background. */
#define assert_eventually(condition)                                                               \
    for (unsigned polls = 0; !(condition); polls++)                                                \
    pause_or_give_up(polls, #condition, __FILE__, __LINE__)
void pause_or_give_up(unsigned polls, const char *condition, const char *file, int line);

#endif
