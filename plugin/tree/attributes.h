/* Gives restored entries their permission bits and modification times. */
#ifndef CKPT_TREE_ATTRIBUTES_H
#define CKPT_TREE_ATTRIBUTES_H

#include "tree/failure.h"
#include "tree/format.h"

#include <stdatomic.h>
#include <sys/stat.h>

/* The errno values with which a file system refused modes and times, or 0. Start from all zeros. */
typedef struct {
    atomic_int modes;
    atomic_int times;
} ckpt_refusals;

ckpt_tree_attributes ckpt_attributes_of(const struct stat *found);

/* For an entry that exists only in the checkpoint: ours, and dated now. */
ckpt_tree_attributes ckpt_attributes_of_new(mode_t mode);

/* The mode that a restore gives to `file`. Owners are not restored, so a file whose owner or group
 * differs loses its set-ID bit, or it would run with the restorer's rights. */
mode_t ckpt_attributes_mode(const ckpt_tree_attributes *attributes, const struct stat *file);

/* Both return 0, or -1 with errno set. A refusal is no failure, and is only noted. */

/* For an open file or folder. */
int ckpt_attributes_apply(int fd, const ckpt_tree_attributes *attributes, ckpt_refusals *refusals);

/* For a symbolic link, which has a time but no mode. */
int ckpt_attributes_apply_to_link(int folder_fd, const char *path,
                                  const ckpt_tree_attributes *attributes, ckpt_refusals *refusals);

/* fchmodat() where a failure can be ignored: the file system may have no modes. */
void ckpt_try_mode(int folder_fd, const char *path, mode_t mode, int flags);

/* mkdirat() of a folder that only its owner can use, and that the owner can whatever the umask. */
int ckpt_make_private_folder(int parent_fd, const char *path);

bool ckpt_attributes_were_refused(const ckpt_refusals *refusals);

/* Logs one warning if any were. */
void ckpt_attributes_warn(const ckpt_observer *observer, const ckpt_refusals *refusals);

#endif
