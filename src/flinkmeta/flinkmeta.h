/* Reads and rewrites the `_metadata` of Apache Flink, versions 1 to 7. Pure: no I/O. */
#ifndef FLINKMETA_H
#define FLINKMETA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FLINK_MAGIC_SIZE = 4, FLINK_MAX_NESTING = 32 };

typedef enum flink_status {
    FLINK_OK,
    FLINK_DAMAGED,
    FLINK_UNSUPPORTED, /* An unknown version or tag, which a later Flink may have written. */
    FLINK_NO_MEMORY
} flink_status;

typedef struct flink_error {
    char message[160];
} flink_error;

typedef enum flink_kind {
    FLINK_KIND_UNKNOWN, /* Versions 1 to 3 do not say. */
    FLINK_CHECKPOINT,
    FLINK_CANONICAL_SAVEPOINT,
    FLINK_NATIVE_SAVEPOINT
} flink_kind;

typedef enum flink_reference_kind {
    FLINK_ABSOLUTE_FILE,
    FLINK_RELATIVE_FILE, /* In the folder that has the `_metadata`. */
    FLINK_SEGMENT,       /* Of a merged file. */
    FLINK_MERGING_FOLDER /* No file: a folder that file merging manages, which may be empty. */
} flink_reference_kind;

/* One occurrence of a path. The same file often occurs many times. */
typedef struct flink_reference {
    flink_reference_kind kind;
    bool is_shared; /* A later checkpoint of the job may use it too. */
    char *path;     /* UTF-8: a URI, or the name of a relative file. */
    size_t operator_index;
    int64_t length;    /* The stored length of the file or segment; -1 if unknown. */
    uint64_t start;    /* Of a segment. */
    uint64_t min_size; /* Bounds on the file's size. `max_size` may be UINT64_MAX. */
    uint64_t max_size;
    size_t from; /* The bytes of the input that a rewrite replaces. */
    size_t to;
} flink_reference;

/* In version 1, a task: a whole chain of operators. */
typedef struct flink_operator {
    char id[33]; /* In hexadecimal, as Flink shows it. */
    char *name;  /* This and the uid are empty before version 5, and where there is none. */
    char *uid;
    int32_t parallelism;
    int32_t max_parallelism;
    bool is_finished;
    uint64_t inline_bytes; /* Of state that is in the `_metadata` itself. */
} flink_operator;

typedef struct flink_metadata {
    int32_t version;
    int64_t checkpoint_id;
    flink_kind kind;
    flink_operator *operators;
    size_t operator_count;
    flink_reference *references; /* In the order of the input. */
    size_t reference_count;
} flink_metadata;

/* Whether the bytes start with Flink's magic number. */
bool flink_has_magic(const void *bytes, size_t size);

/* Clear `metadata` whatever the result. It does not point into `bytes`. */
flink_status flink_metadata_parse(const void *bytes, size_t size, flink_metadata *metadata,
                                  flink_error *error);
void flink_metadata_clear(flink_metadata *metadata);

/* False for versions 1 and 2: Flink before 1.11 reads only absolute paths. */
bool flink_allows_relative_paths(const flink_metadata *metadata);

/* Gives the new path of a reference, in UTF-8, or NULL to keep the old one. It must stay valid
 * until the next call. A path with neither a scheme nor a leading slash is relative, which segments
 * and merging folders cannot be. */
typedef const char *(*flink_rename_fn)(void *context, const flink_reference *reference);

/* Gives `bytes`, from which `metadata` was parsed, with new paths. The caller frees *result.
 * FLINK_UNSUPPORTED if the format cannot hold one of them. */
flink_status flink_metadata_rewrite(const void *bytes, size_t size, const flink_metadata *metadata,
                                    flink_rename_fn rename, void *context, void **result,
                                    size_t *result_size, flink_error *error);

#endif
