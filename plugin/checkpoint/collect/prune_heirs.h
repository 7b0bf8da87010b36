/* For prune: finds the jobs outside the root that may use files under it. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_HEIRS_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_HEIRS_H

#include "checkpoint/collect/prune_run.h"

/* Adds their URLs to the set `heirs`. They are the borrowers that left marks, the jobs beside a
 * root that is itself a job, the jobs behind symbolic links, and those whose entropy injection
 * leads into the root. That last search also sets a family's `has_home_outside`. */
ckpt_status ckpt_prune_find_heirs(ckpt_prune_run *run, ckpt_index *heirs, ckpt_error **error);

#endif
