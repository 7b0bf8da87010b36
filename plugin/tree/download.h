/* Recreates a checkpoint's tree, or folders of it, in local folders. */
#ifndef CKPT_TREE_DOWNLOAD_H
#define CKPT_TREE_DOWNLOAD_H

#include "tree/call.h"
#include "tree/selection.h"

/* Fills the destinations of a selection that has been surveyed, and appends the tree's named
 * strings to `meta`. After a failure they may hold anything. */
ckpt_status ckpt_download_tree(ckpt_tree_call *call, const ckpt_completed *completed,
                               ckpt_selection *selection, ckpt_refusals *refusals,
                               ckpt_buffer *meta, ckpt_error **error);

#endif
