/*
 * A private folder in which a restore is assembled, so that the target gets all of it or nothing.
 * It is made beside the target and renamed over it. A target that cannot be replaced like that,
 * such as a mount point, has it inside instead, and the entries are moved up at the end.
 */
#ifndef CLI_TREE_STAGING_H
#define CLI_TREE_STAGING_H

#include "cli/base/failure.h"
#include "cli/tree/attributes.h"
#include "cli/tree/scratch.h"

typedef struct staging_folder {
    scratch_folder scratch;
    char *target;
    int target_fd; /* Only when the staging folder is inside it; otherwise -1. */
} staging_folder;

/* CKPT_INVALID unless `target` is absent or an empty folder, once what dead restores left in and
 * beside it is cleared. A volume's own folders do not count. Close it whatever the result. */
ckpt_status staging_open(const char *target, staging_folder *staging, cli_failure *failure);

/* Give the target what was staged, and the attributes of `root`. With `sync`, it is on disk on
 * return. After a failure the target is as it was, unless the message says otherwise. */
ckpt_status staging_publish(staging_folder *staging, const tree_attributes *root,
                            attribute_refusals *refusals, bool sync, cli_failure *failure);

/* Remove whatever was not published. */
void staging_close(staging_folder *staging);

/* Whether `name` is a folder with a name that volumes use for their own, such as lost+found. */
bool staging_is_volume_folder(int folder_fd, const char *name);

/* If `name` is such a folder in the target, the target keeps it. The checkpoint's, staged in `fd`,
 * is dropped if it is empty, and otherwise gets a number. */
ckpt_status staging_give_way(int fd, int target_fd, const char *name, cli_failure *failure);

/* Flush the file system of `fd`. Returns 0, or -1 with errno set. */
int staging_flush(int fd);

#endif
