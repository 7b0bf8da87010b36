/* Hard links: finds the names that share a file during a scan, and joins them in a restore. */
#ifndef CKPT_TREE_LINKS_H
#define CKPT_TREE_LINKS_H

#include "tree/attributes.h"
#include "tree/walk.h"

/* The first name of each file that has several. Start from all zeros. */
typedef struct {
    void *root;
} ckpt_link_table;

/* Give the path under which the file of `step` was seen before, or else NULL and remember it. */
ckpt_status ckpt_links_find_earlier(ckpt_link_table *table, const ckpt_walk_step *step,
                                    const char **path, ckpt_error **error);

/* Leaves it empty. */
void ckpt_links_clear(ckpt_link_table *table);

/* Open the folder that holds `path`, following no symbolic link. `path` is cut into its names, and
 * *name is the last. Gives an O_PATH descriptor, or -1 with errno set. */
int ckpt_links_open_parent(int root_fd, char *path, char **name);

/* Create the TREE_HARD_LINK `entry` below `root_fd`. A file system that cannot link gets a copy,
 * and *is_copy says so. Returns 0, or -1 with errno set: ENOENT or ENOTDIR if its target is not a
 * file of this tree. */
int ckpt_links_create(int root_fd, const ckpt_tree_entry *entry, ckpt_refusals *refusals,
                      bool *is_copy);

#endif
