/*
 * Prune: reclaims the jobs that nobody has written to for a given time. The order makes it safe:
 *
 * 1. Scan, and choose the checkpoints that go. Only what this scan's first listing shows can go.
 * 2. List again, and spare the jobs that have changed.
 * 3. Delete `_metadata`, so that no checkpoint looks complete without its state.
 * 4. Scan again. Whatever checkpoint exists now, in any job, keeps what it references.
 * 5. Delete the state.
 *
 * Our own jobs need neither second look: a dispose takes only the commit that was chosen, and
 * shared state goes by a purge. For a writer that takes no claims, they narrow the window.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_H

#include "storage/storage.h"

/* `error` must not be NULL. */
ckpt_status ckpt_prune(ckpt_storage *storage, const char *url, const ckpt_collection *collection,
                       uint64_t keep, const ckpt_deadline *deadline, ckpt_error **error);

#endif
