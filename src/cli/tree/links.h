/* Hard links: finds the names that share a file during a scan, and joins them in a restore. */
#ifndef CLI_TREE_LINKS_H
#define CLI_TREE_LINKS_H

#include "cli/tree/attributes.h"
#include "cli/tree/walk.h"

/* The first name of each file that has several. Start from all zeros. */
typedef struct link_table {
    void *root;
} link_table;

/* Give the path under which the file of `step` was seen before, or else NULL and remember it. */
ckpt_status links_find_earlier(link_table *table, const walk_step *step, const char **path,
                               cli_failure *failure);

/* Leaves it empty. */
void links_clear(link_table *table);

/* Open the folder that holds `path`, following no symbolic link. `path` is cut into its names, and
 * *name is the last. Gives an O_PATH descriptor, or -1 with errno set. */
int links_open_parent(int root_fd, char *path, char **name);

/* Create the TREE_HARD_LINK `entry` below `root_fd`. A file system that cannot link gets a copy,
 * and *is_copy says so. Returns 0, or -1 with errno set: ENOENT or ENOTDIR if its target is not a
 * file of this tree. */
int links_create(int root_fd, const tree_entry *entry, attribute_refusals *refusals, bool *is_copy);

#endif
