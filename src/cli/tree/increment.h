/* The base of an incremental save: the files of the job's latest checkpoint that can be reused. */
#ifndef CLI_TREE_INCREMENT_H
#define CLI_TREE_INCREMENT_H

#include "cli/base/session.h"
#include "cli/tree/stamps.h"

typedef struct stored_content stored_content;

typedef struct save_base {
    ckpt_completed *completed;
    stored_content **contents; /* By size, then digest. */
    size_t count;
    size_t capacity;
    stamp_table stamps;
} save_base;

/* Call this only while holding a location: its claim stops collectors from deleting the base's
 * objects, even if the base is disposed. With no usable checkpoint, it succeeds with an empty base.
 * Close `base` whatever the result. */
ckpt_status base_open(cli_session *session, save_base *base, cli_failure *failure);

/* Whether base_reuse() could find a file of this size, so that it is worth hashing first. */
bool base_has_size(const save_base *base, uint64_t size);

/* If the base has this content, declare it to `metadata` and give its handle; otherwise NULL. */
ckpt_status base_reuse(const save_base *base, uint64_t size,
                       const unsigned char digest[TREE_DIGEST_SIZE], ckpt_metadata *metadata,
                       ckpt_handle **handle, cli_failure *failure);

/* Leaves it empty. */
void base_close(save_base *base);

#endif
