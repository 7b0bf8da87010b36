/* Walks roots, a level at a time, for each job's highest complete checkpoint and for savepoints. */
#ifndef CKPT_CHECKPOINT_CATALOG_WALK_H
#define CKPT_CHECKPOINT_CATALOG_WALK_H

#include "base/index.h"
#include "checkpoint/catalog/candidate.h"

/* Starts zeroed except for the first three members. */
typedef struct {
    ckpt_prober prober;
    bool may_descend; /* A root may be a folder of jobs. */
    bool seeks_savepoints;

    CKPT_ARRAY(const char *) roots; /* Each place once. */
    ckpt_index folders;
    CKPT_ARRAY(char *) dropped;
} ckpt_walk;

/* `root` has been through ckpt_pointer_parse(). Add all roots before the first run. */
ckpt_status ckpt_walk_add_root(ckpt_walk *walk, const char *root);

/* Replaces the contents of `found` with the complete candidates, which live until the next run. */
ckpt_status ckpt_walk_run(ckpt_walk *walk, ckpt_candidates *found);

/* Leaves `candidate` out of later runs, which look at its job again. */
ckpt_status ckpt_walk_drop(ckpt_walk *walk, const ckpt_candidate *candidate);

void ckpt_walk_clear(ckpt_walk *walk);

#endif
