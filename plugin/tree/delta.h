/*
 * Turns a folder that holds an older tree into a checkpoint's. The whole new tree is first built in
 * a scratch folder inside it, from the old files that are right and from downloads. Only then does
 * anything else change, so a failed download leaves the old tree whole.
 */
#ifndef CKPT_TREE_DELTA_H
#define CKPT_TREE_DELTA_H

#include "tree/merge.h"
#include "tree/selection.h"

typedef struct {
    ckpt_tree_call *call;
    int fd;     /* Locked against other runs. -1 if there is no such folder. */
    char *path; /* With no link in it. */
    bool has_entries;

    /* Of the attempt at one checkpoint. */
    ckpt_job_folders job;
    struct stat before;
    ckpt_scratch_folder scratch;
    ckpt_salvager salvage;
    bool is_staging;
} ckpt_delta_target;

/* Lock the folder at `path`, and clear what dead restores left in it. CKPT_CONFLICT if another is
 * at work. Without `has_entries` it is for a plain restore. Close it whatever the result. */
ckpt_status ckpt_delta_open(ckpt_tree_call *call, const char *path, ckpt_delta_target *target,
                            ckpt_error **error);

/* CKPT_INVALID if the folder holds a mount point or lies in the job. Sets the `related_fd` of
 * `place`. */
ckpt_status ckpt_delta_check(ckpt_delta_target *target, const char *job_url,
                             ckpt_destination *place, ckpt_error **error);

/* Makes the scratch folder for `place`, which has been surveyed. CKPT_INVALID, with nothing
 * changed, if the folder has files but no path in common with the checkpoint. */
ckpt_status ckpt_delta_stage(ckpt_delta_target *target, ckpt_destination *place,
                             ckpt_refusals *refusals, ckpt_error **error);

/* With `sync`, the tree is on disk on return. */
ckpt_status ckpt_delta_publish(ckpt_delta_target *target, const ckpt_tree_attributes *root,
                               ckpt_refusals *refusals, bool sync, ckpt_error **error);

/* Drops what was staged and not published. The folder stays locked, and can be staged again. */
void ckpt_delta_abandon(ckpt_delta_target *target);

void ckpt_delta_close(ckpt_delta_target *target);

#endif
