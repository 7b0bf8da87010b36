/* Recreates a checkpoint's tree in a local folder. */
#ifndef CLI_TREE_DOWNLOAD_H
#define CLI_TREE_DOWNLOAD_H

#include "cli/base/session.h"
#include "cli/tree/salvage.h"

/* Start from all zeros. A file with several names counts once, and holes do not count. */
typedef struct restore_result {
    tree_attributes root;
    attribute_refusals refusals;
    uint64_t files_fetched; /* In whole or in part. */
    uint64_t bytes_fetched;
    uint64_t files_kept;
    uint64_t bytes_kept;
    uint64_t files_removed;
} restore_result;

/* Fill `folder_fd`, which must be empty and closed to other users, taking what it can from
 * `salvage` unless that is NULL. The folder's own attributes are left to the caller, in
 * `result->root`. After a failure it may hold anything. */
ckpt_status download_tree(cli_session *session, const ckpt_completed *completed, int folder_fd,
                          salvager *salvage, restore_result *result, cli_failure *failure);

#endif
