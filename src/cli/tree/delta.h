/*
 * Turns a folder that holds an older tree into a checkpoint's. The whole new tree is first built in
 * a scratch folder inside it, from the old files that are right and from downloads. Only then does
 * anything else change, so a failed download leaves the old tree whole.
 */
#ifndef CLI_TREE_DELTA_H
#define CLI_TREE_DELTA_H

#include "cli/tree/download.h"

typedef struct delta_target {
    int fd;     /* Locked against other runs. -1 if there is no such folder. */
    char *path; /* With no link in it. */
    bool has_entries;
} delta_target;

/* Lock the folder at `path`, and clear what dead restores left in it. CKPT_CONFLICT if another is
 * at work. Without `has_entries` it is for a plain restore. Close it whatever the result. */
ckpt_status delta_open(const char *path, delta_target *target, cli_failure *failure);

/* CKPT_INVALID, with nothing changed, if the folder holds a mount point, or has files but no path
 * in common with the checkpoint. With `sync`, the tree is on disk on return. */
ckpt_status delta_restore(cli_session *session, const ckpt_completed *completed,
                          const delta_target *target, bool sync, restore_result *result,
                          cli_failure *failure);

void delta_close(delta_target *target);

#endif
