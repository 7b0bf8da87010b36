/*
 * Retention for a *steady* job: one that this storage alone commits to and retains, often. It takes
 * three requests, where the general way takes twenty or more:
 *
 * 1. List the job. Unless that shows just what the storage's history expects, go the general way.
 * 2. Make the old checkpoint's claim disposing, which an owner that is superseded cannot do.
 * 3. In one batch, delete its `_metadata` and manifest, the state that only the checkpoint of the
 * previous retention referenced, and the claim of the one before that.
 *
 * A batch has no order, so state must not share one with its own `_metadata`, nor a claim with its
 * state. That is why each is *deferred* to the next retention. Shared state needs the wait too: the
 * listing that follows its last checkpoint's end shows any saver that could still reuse it. See
 * save/witness.h.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_STEADY_H
#define CKPT_CHECKPOINT_COLLECT_STEADY_H

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/history.h"
#include "checkpoint/collect/reclaim.h"

typedef struct {
    const ckpt_reclaim_plan *plan;
    int64_t newest_id;
    ckpt_history *history; /* NULL if this retention cannot use it. */
    uint64_t commits;      /* Those that the listing must show. */
    bool is_frequent;
    bool is_done;     /* The retention needs nothing more. */
    bool has_changed; /* If it is not done, the catalog is out of date. */
    uint64_t disposed;
    uint64_t held_back_bytes;
} ckpt_steady;

/* Call it before the catalog is loaded, and ckpt_steady_end() whatever happens. */
void ckpt_steady_begin(const ckpt_reclaim_plan *plan, int64_t newest_id, ckpt_steady *run);

/* Does the retention if it can, and otherwise finishes what the last one deferred. The caller has
 * checked the epoch since it loaded `job`. `error` is not NULL. */
ckpt_status ckpt_steady_retain(ckpt_steady *run, const ckpt_catalog *job, ckpt_error **error);

/* Tells it that the general way has disposed a checkpoint. */
void ckpt_steady_forget(const ckpt_steady *run, int64_t id);

void ckpt_steady_end(ckpt_steady *run);

/* Finishes what is deferred, in a few seconds at most. After a failure, a later retention does. */
void ckpt_steady_close(ckpt_storage *storage);

#endif
