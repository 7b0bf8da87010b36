/* Visits a local tree, depth first, without following links or holding a folder's names in memory.
 * fts(3) reads whole folders, and nftw(3) has no context and stops at PATH_MAX. */
#ifndef CKPT_TREE_WALK_H
#define CKPT_TREE_WALK_H

#include "tree/failure.h"

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    int parent_fd;
    const char *name;
    const char *path; /* From the root. */
    struct stat stat;
    bool is_leaving; /* A folder is visited before it is opened, and again after its entries. */
    bool is_skipped; /* Set it on a folder's first visit to pass over that folder. */
} ckpt_walk_step;

typedef ckpt_status (*ckpt_walk_fn)(void *context, ckpt_walk_step *step, ckpt_error **error);

/* Visit all that lies below `root_fd`, up to the first failure. A tree that passes the limits in
 * format.h is CKPT_TOO_LARGE. */
ckpt_status ckpt_walk_tree(int root_fd, ckpt_walk_fn visit, void *context, ckpt_error **error);

/* Called with each name but "." and "..". It may remove or rename that entry. */
typedef ckpt_status (*ckpt_walk_name_fn)(void *context, int folder_fd, const char *name,
                                         ckpt_error **error);

/* Visit the entries of one folder, `name` in `parent_fd`. Messages call it `shown_as`. */
ckpt_status ckpt_walk_folder(int parent_fd, const char *name, const char *shown_as,
                             ckpt_walk_name_fn visit, void *context, ckpt_error **error);

#endif
