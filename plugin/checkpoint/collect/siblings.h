/*
 * Release 1.0.0 left no mark when a job borrowed another's shared state. So before a job's first
 * purge of names from that time, the jobs beside it are searched, and the marks are made up for.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_SIBLINGS_H
#define CKPT_CHECKPOINT_COLLECT_SIBLINGS_H

#include "base/index.h"
#include "store/store.h"

/* Adds the siblings that reference the job's shared state to the set `borrowers`. Does nothing if
 * `claims`, the job's ckpt_claims_list(), shows that this was done before. `is_dry` writes nothing.
 * `error` is not NULL. */
ckpt_status ckpt_find_old_borrowers(ckpt_store *store, const char *job, const ckpt_listing *claims,
                                    bool is_dry, ckpt_index *borrowers,
                                    const ckpt_deadline *deadline, ckpt_error **error);

/* Searches whether or not that was done before, since a borrower may have been renamed. */
ckpt_status ckpt_mark_borrowing_siblings(ckpt_store *store, const char *job,
                                         const ckpt_deadline *deadline, ckpt_error **error);

#endif
