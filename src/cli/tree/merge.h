/* Makes a folder equal to a tree that was staged inside it, by renames and removals alone. */
#ifndef CLI_TREE_MERGE_H
#define CLI_TREE_MERGE_H

#include "cli/tree/attributes.h"
#include "cli/tree/exclusion.h"
#include "cli/tree/scratch.h"
#include "cli/tree/walk.h"

/* A file of this name is at the top of a folder for as long as that is a mix of two trees. */
#define MERGE_MARKER ".ckpt-delta-unfinished"

/* Whether the entry is a folder that `save` leaves out. It is neither entered nor removed. */
bool merge_spares(const job_folders *job, const walk_step *step);

/* CKPT_INVALID if the entry is a mount point, or a folder on another device than `device`. */
ckpt_status merge_check_mount(const walk_step *step, dev_t device, cli_failure *failure);

/* Move the tree in `staged` into `target_fd`, and remove what it lacks, counting all of that but
 * folders in *removed. The target's own attributes, and the marker, are left to the caller. */
ckpt_status merge_tree(const scratch_folder *staged, int target_fd, const job_folders *job,
                       attribute_refusals *refusals, uint64_t *removed, cli_failure *failure);

#endif
