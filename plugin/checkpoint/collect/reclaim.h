/*
 * The last step of retention: freeing one job's shared state. Unlike the collector, it does not
 * wait until no saver is at work, since a busy job always has one. It keeps what such a saver has
 * written and what it is likely to reuse, and leaves the rest to the purge log.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_RECLAIM_H
#define CKPT_CHECKPOINT_COLLECT_RECLAIM_H

#include "storage/storage.h"

typedef struct {
    ckpt_storage *storage;
    const char *job;
    const ckpt_retention *retention;
    const ckpt_deadline *deadline;

    int64_t highest_id; /* Of the complete checkpoints. */
    bool has_untagged;  /* Some shared state is from release 1.0.0, or was moved here. */
} ckpt_reclaim_plan;

/* Whether every job under the storage's checkpoint URL must be scanned. Borrowers are found by
 * their marks, but release 1.0.0 left none, and a renamed job's is stale. So a storage scans once,
 * and again only while it sees state or a saver of that release. */
bool ckpt_needs_neighbours(const ckpt_reclaim_plan *plan);

/* Adds to *held_back_bytes. `error` is not NULL. */
ckpt_status ckpt_reclaim_shared(const ckpt_reclaim_plan *plan, uint64_t *held_back_bytes,
                                ckpt_error **error);

/* Calls the retention's `report`. A NULL `reason` means that it was removed. */
void ckpt_retention_report(const ckpt_retention *retention, int32_t kind, const char *url,
                           uint64_t bytes, int64_t time_us, const char *reason);

#endif
