/* The objects that a checkpoint references, from its manifest or from Flink's `_metadata`. */
#ifndef CLI_VERIFY_INVENTORY_H
#define CLI_VERIFY_INVENTORY_H

#include "cli/flink/checkpoint.h"
#include "cli/verify/lookup.h"

/* One use of an object, by a handle or by a reference in Flink's `_metadata`. */
typedef struct state_piece {
    char *url;
    size_t index; /* Of that handle or reference. */
    uint64_t offset;
    uint64_t length; /* 0 if it is not stored, or if an earlier piece has the same bytes. */
    uint64_t min_size;
    uint64_t max_size;
    bool is_shared;
} state_piece;

typedef struct state_file {
    object_lookup object;
    const state_piece *pieces;
    size_t piece_count;
    uint64_t min_size; /* Bounds on the object's size, from its pieces. */
    uint64_t max_size; /* UINT64_MAX for a pack or a merged file. */
    bool is_shared;
} state_file;

typedef struct inventory {
    const ckpt_completed *completed;
    ckpt_checkpoint_info info; /* With the id and the size that Flink's `_metadata` gives. */
    flink_checkpoint flink;    /* `flink.bytes` is NULL unless Flink wrote it. */
    bool is_known;             /* False if neither a manifest nor Flink lists the references. */
    uint64_t metadata_size;
    uint64_t shared_bytes;
    uint64_t exclusive_bytes;
    state_piece *pieces;
    size_t piece_count;
    state_file *files; /* In the order of url_compare(). */
    size_t file_count;
} inventory;

/* List the references, without checking that their objects exist. CKPT_DAMAGED or CKPT_UNSUPPORTED
 * if the `_metadata` is needed and cannot be parsed. `completed` must outlive `found`. Clear
 * `found` whatever the result. */
ckpt_status inventory_take(cli_session *session, const ckpt_completed *completed, inventory *found,
                           cli_failure *failure);
void inventory_clear(inventory *found);

/* Look up every file, or only those whose size is not stored. */
ckpt_status inventory_look_up(cli_session *session, verify_memo *memo, inventory *found,
                              bool is_every_file, cli_failure *failure);

/* If `completed` has no manifest, correct the id, size and damage flag in `info` from its
 * `_metadata`. If that cannot be parsed, *is_readable is false and the call succeeds. */
ckpt_status inventory_correct_info(cli_session *session, const ckpt_completed *completed,
                                   ckpt_checkpoint_info *info, bool *is_readable,
                                   cli_failure *failure);

#endif
