/* Stops the save of a volume that did not mount, which retention would let replace all state. */
#ifndef CKPT_TREE_EMPTINESS_H
#define CKPT_TREE_EMPTINESS_H

#include "tree/call.h"
#include "tree/format.h"

/* Whether a tree with this entry is not empty. Folders do not count, nor does what `lost+found`
 * or the like holds: a bare mount point or a new volume has those. */
bool ckpt_tree_is_content(const ckpt_tree_entry *entry);

/* CKPT_INVALID unless the job has no checkpoint, or `part` of its latest is known to be empty too.
 * For the whole tree, `part` is "". */
ckpt_status ckpt_check_latest_is_empty(const ckpt_tree_call *call, const char *part,
                                       ckpt_error **error);

#endif
