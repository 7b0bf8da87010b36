/*
 * During a sweep, shared state is safe to reuse only if it has a *witness*: a checkpoint that
 * references it, and is still complete after the saver has left its claim or its borrower's mark.
 * The sweeper lists the job after the last such checkpoint is gone, so it then sees that claim or
 * mark.
 */
#ifndef CKPT_CHECKPOINT_SAVE_WITNESS_H
#define CKPT_CHECKPOINT_SAVE_WITNESS_H

#include "checkpoint/save/metadata.h"

/* These take a listing of the storage's job, and send no request. */

/* Whether the purge log is absent, or is known to hold no names. *has_sweep tells which. */
bool ckpt_log_is_known(ckpt_storage *storage, const ckpt_listing *tree, bool *has_sweep);

/* The time of the newest commit of this storage that is a witness for `name`, or 0. */
int64_t ckpt_find_known_witness(ckpt_storage *storage, const ckpt_listing *tree, const char *name);

/* Takes the set `names`, of objects in the `shared` folder of `job`, out of that job's proposed
 * purges. During a sweep that might delete one of the set `old`, each of those needs a witness.
 * CKPT_CONFLICT if an object is, or may be, about to go. It may empty `old`. */
ckpt_status ckpt_guard_shared(const ckpt_metadata *metadata, const char *job, ckpt_index *names,
                              ckpt_index *old, const ckpt_deadline *deadline, ckpt_error **error);

#endif
