/* Which objects of a checkpoint the next incremental save may refer to. */
#ifndef CKPT_TREE_REUSABLE_H
#define CKPT_TREE_REUSABLE_H

#include "checkpoint/catalog/completed.h"
#include "tree/call.h"

/* Sets an element of *is_reusable for each reference in the manifest, and warns of those that are
 * lost. With `needs_home`, the checkpoint will not be given as the origin of its state. The caller
 * frees the array, whatever the result. */
ckpt_status ckpt_find_reusable(const ckpt_tree_call *call, const ckpt_completed *completed,
                               bool needs_home, bool **is_reusable, ckpt_error **error);

#endif
