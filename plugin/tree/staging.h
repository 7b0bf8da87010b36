/*
 * A private folder in which a restore is assembled, so that the target gets all of it or nothing.
 * It is made beside the target and renamed over it. A target that cannot be replaced like that,
 * such as a mount point, has it inside instead, and the entries are moved up at the end.
 */
#ifndef CKPT_TREE_STAGING_H
#define CKPT_TREE_STAGING_H

#include "tree/attributes.h"
#include "tree/failure.h"
#include "tree/scratch.h"

typedef struct {
    ckpt_scratch_folder scratch;
    char *target;
    int target_fd; /* Only when the staging folder is inside it; otherwise -1. */
} ckpt_staging_folder;

/* CKPT_INVALID unless `target` is absent or an empty folder, once what dead restores left in and
 * beside it is cleared. A volume's own folders do not count. Close it whatever the result. */
ckpt_status ckpt_staging_open(const ckpt_observer *observer, const char *target,
                              ckpt_staging_folder *staging, ckpt_error **error);

/* Give the target what was staged, and the attributes of `root`. With `sync`, it is on disk on
 * return. After a failure the target is as it was, unless the message says otherwise. */
ckpt_status ckpt_staging_publish(ckpt_staging_folder *staging, const ckpt_tree_attributes *root,
                                 ckpt_refusals *refusals, bool sync, ckpt_error **error);

/* Remove whatever was not published. */
void ckpt_staging_close(ckpt_staging_folder *staging);

/* Whether `name` is a folder with a name that volumes use for their own, such as lost+found. */
bool ckpt_staging_is_volume_folder(int folder_fd, const char *name);

/* If `name` is such a folder in the target, the target keeps it. The checkpoint's, in `staged`,
 * is dropped if it is empty, and otherwise gets a number. */
ckpt_status ckpt_staging_give_way(const ckpt_scratch_folder *staged, int target_fd,
                                  const char *name, ckpt_error **error);

/* Flush the file system of `fd`. Returns 0, or -1 with errno set. */
int ckpt_staging_flush(int fd);

#endif
