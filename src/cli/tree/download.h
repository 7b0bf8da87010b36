/* Recreates a checkpoint's tree in a local folder. */
#ifndef CLI_TREE_DOWNLOAD_H
#define CLI_TREE_DOWNLOAD_H

#include "cli/base/session.h"
#include "cli/tree/attributes.h"

/* Fill `folder_fd`, which must be empty and closed to other users. Its own attributes are left to
 * the caller, in `root`. After a failure it may hold anything. */
ckpt_status download_tree(cli_session *session, const ckpt_completed *completed, int folder_fd,
                          tree_attributes *root, attribute_refusals *refusals,
                          cli_failure *failure);

#endif
