/*
 * Routes the entries of a stored tree to the local folders that a restore fills: one for the whole
 * tree, or one for each folder of it that was asked for.
 */
#ifndef CKPT_TREE_SELECTION_H
#define CKPT_TREE_SELECTION_H

#include "base/index.h"
#include "tree/reader.h"
#include "tree/salvage.h"

typedef struct {
    const char *path; /* Of a folder in the tree. "" is the root. */
    int fd;           /* An empty folder that is closed to other users, or the file for a blob. */
    ckpt_salvager *salvage; /* May be NULL. */
    int related_fd;         /* -1, or a folder that must have a name in common with the tree's. */

    /* The rest starts zeroed. */
    bool is_found;
    bool is_related;
    ckpt_tree_attributes root; /* The folder's own, which the download leaves to its caller. */
    ckpt_index outside; /* For each file outside it that it has a hard link to, a temporary name. */
    size_t outside_count;
} ckpt_destination;

typedef struct {
    ckpt_destination *destinations; /* None lies inside another. */
    size_t count;
    bool is_blob;
    uint64_t total_bytes; /* Of the folders that were asked for, if they are not the root. */

    ckpt_destination *current;
    ckpt_destination *gathering; /* If not NULL, only its outside files are routed. */
} ckpt_selection;

/* Reads the tree, if that is needed to fill in `is_related`, `outside` and `total_bytes`.
 * CKPT_INVALID if the tree lacks a folder. */
ckpt_status ckpt_selection_survey(ckpt_selection *selection, const ckpt_completed *completed,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Call it before each pass over the tree. `gathering` may be NULL. */
void ckpt_selection_rewind(ckpt_selection *selection, ckpt_destination *gathering);

/* Gives where the next entry goes, and makes its paths start from there. NULL if it goes nowhere.
 */
ckpt_destination *ckpt_selection_route(ckpt_selection *selection, ckpt_tree_entry *entry);

/* Forgets all that was learnt of one checkpoint. */
void ckpt_selection_reset(ckpt_selection *selection);

#endif
