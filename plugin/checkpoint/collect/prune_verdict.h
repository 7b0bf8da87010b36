/* Prune's rules: which checkpoints of a dead job stay, and which of its files. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_VERDICT_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_VERDICT_H

#include "checkpoint/collect/prune_run.h"

/* Two of the reasons for which an item stays. Compared by address. */
extern const char ckpt_prune_needed[];
extern const char ckpt_prune_unreported[];

/* After the first scan: sets `kept` in the locations that stay, and marks what they need. */
ckpt_status ckpt_prune_choose(ckpt_prune_run *run, ckpt_error **error);

/* Sets `spared` and `kept` in the jobs and items that stay. It is repeated after each look at the
 * store, and only ever keeps more. */
void ckpt_prune_judge(ckpt_prune_run *run);

/* Whether it is still to be deleted. */
static inline bool
ckpt_item_goes(const ckpt_prune_item *item)
{
    return !item->kept && !item->is_deleted;
}

#endif
