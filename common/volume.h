/* How volumes and mounts differ from a plain local folder. */
#ifndef CKPT_COMMON_VOLUME_H
#define CKPT_COMMON_VOLUME_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the errno value of a valid call says that the file system lacks that call. */
bool ckpt_volume_lacks_call(int number);

/* The same for a change of attributes, which many file systems refuse as if for lack of rights. */
bool ckpt_volume_refuses_call(int number);

/* Whether the errno value of link() says that no such link can be made, though a file can. */
bool ckpt_volume_refuses_link(int number);

typedef enum {
    CKPT_VOLUME_NONE,
    CKPT_VOLUME_HOUSEKEEPING, /* Such as lost+found, or a recycle bin. */
    CKPT_VOLUME_SNAPSHOTS,
} ckpt_volume_folder;

/* What a file system or its server would keep in a folder with this name, of `length` bytes. */
ckpt_volume_folder ckpt_volume_folder_named(const char *name, size_t length);

/*
 * The same, if the folder `name` in `parent_fd` is to be passed over when a tree is read. Anyone
 * can use such a name, so it takes more: that the folder is unreadable, or a view of snapshots.
 */
ckpt_volume_folder ckpt_volume_folder_to_skip(int parent_fd, const char *name);

/* Whether something is mounted on the folder `fd`, even a folder of the same file system. */
bool ckpt_volume_is_root(int fd);

#endif
