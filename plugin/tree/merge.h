/* Makes a folder equal to a tree that was staged inside it, by renames and removals alone. */
#ifndef CKPT_TREE_MERGE_H
#define CKPT_TREE_MERGE_H

#include "tree/attributes.h"
#include "tree/call.h"
#include "tree/exclusion.h"
#include "tree/scratch.h"
#include "tree/walk.h"

/* A file of this name is at the top of a folder for as long as that is a mix of two trees. */
#define MERGE_MARKER ".ckpt-delta-unfinished"

/* Whether the entry is a folder that `save` leaves out. It is neither entered nor removed. */
bool ckpt_merge_spares(const ckpt_job_folders *job, const ckpt_walk_step *step);

/* CKPT_INVALID if the entry is a mount point, or a folder on another device than `device`. */
ckpt_status ckpt_merge_check_mount(const ckpt_walk_step *step, dev_t device, ckpt_error **error);

/* Move the tree in `staged` into `target_fd`, and remove what it lacks, counting all of that but
 * folders in the call's totals. The target's own attributes, and the marker, are left to the
 * caller. */
ckpt_status ckpt_merge_tree(ckpt_tree_call *call, const ckpt_scratch_folder *staged, int target_fd,
                            const ckpt_job_folders *job, ckpt_refusals *refusals,
                            ckpt_error **error);

#endif
