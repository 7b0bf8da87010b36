/* A batch of files and ranges of files, which are fetched in parallel into their places. */
#ifndef CKPT_TREE_FETCH_H
#define CKPT_TREE_FETCH_H

#include "checkpoint/catalog/completed.h"
#include "tree/attributes.h"
#include "tree/call.h"
#include "tree/compression.h"

typedef struct ckpt_fetched_file ckpt_fetched_file;

/* Set the first four members, and zero the rest. */
typedef struct {
    ckpt_tree_call *call;
    const ckpt_completed *completed;
    ckpt_refusals *refusals;
    bool is_blob; /* Then each `fd` is the one file, and no folder. */

    CKPT_ARRAY(ckpt_fetched_file *) files;
    CKPT_ARRAY(struct ckpt_fetched_range) ranges;
    ckpt_expander expander;
    ckpt_error *local_failure; /* The first. */
    const char *suspect;       /* A file that could not be read. */
    size_t suspect_count;
} ckpt_fetch;

/* Adds an extent, whose file exists already, or a file that is not empty. That is made in the
 * folder `fd`, and gets its attributes once it is whole. */
ckpt_status ckpt_fetch_add(ckpt_fetch *fetch, int fd, const ckpt_tree_entry *entry,
                           ckpt_error **error);

/* Fetches all that was added, and empties the batch. */
ckpt_status ckpt_fetch_run(ckpt_fetch *fetch, ckpt_error **error);

void ckpt_fetch_clear(ckpt_fetch *fetch);

/* The steps of making a file, for those that need no fetch too. */
int ckpt_create_entry(int folder_fd, const char *path);
ckpt_status ckpt_fail_to_make(const char *path, ckpt_error **error);

/* Gives `fd`, which may be -1 with errno set, the entry's attributes, and closes it. */
ckpt_status ckpt_finish_entry(int fd, const ckpt_tree_entry *entry, ckpt_refusals *refusals,
                              ckpt_error **error);

#endif
