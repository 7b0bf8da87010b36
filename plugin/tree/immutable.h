/* Recognises a file whose name promises that it never changes, so that it need not be read again.
 */
#ifndef CKPT_TREE_IMMUTABLE_H
#define CKPT_TREE_IMMUTABLE_H

#include "tree/failure.h"
#include "tree/format.h"

enum { BOOT_ID_SIZE = 36 };

typedef struct {
    const char *const *globs; /* Ends with NULL. NULL if no file is to get a stamp. */
    char boot_id[BOOT_ID_SIZE];
} ckpt_immutable_files;

ckpt_status ckpt_immutable_check(const char *const *globs, ckpt_error **error);

/* `globs` is borrowed, and may be NULL. */
ckpt_immutable_files ckpt_immutable_prepare(const char *const *globs);

/* A glob with a slash is matched against the whole path, and any other against its last name. */
bool ckpt_immutable_matches(const ckpt_immutable_files *files, const char *path);

/* Make the stamp of `entry`, a file or an extent that is open as `fd`. Call it before reading the
 * content. No other file has that stamp, nor has this one once its time has changed. False if the
 * name does not match, or if that is not sure. */
bool ckpt_immutable_stamp(const ckpt_immutable_files *files, int fd, const ckpt_tree_entry *entry,
                          unsigned char stamp[TREE_STAMP_SIZE]);

#endif
