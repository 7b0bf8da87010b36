/*
 * Epochs: which writer owns a job. `<job>/_claims/epoch` holds the newest, and is never deleted.
 *
 * A check alone fences nobody, since a writer may be paused right after it. So a writer first takes
 * or reads the object that its next write is conditional on, a claim or a task's record, and only
 * then checks the epoch. A new owner first raises the epoch, and then rewrites all those objects.
 * Either the check sees the new epoch, or the writer's condition fails.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_EPOCH_H
#define CKPT_CHECKPOINT_CLAIM_EPOCH_H

#include "storage/storage.h"
#include "store/batch.h"

#define CKPT_EPOCH "epoch" /* Its name among the claims. */

/* The epoch that `storage` has in `job`. That is 0 in any job but its own. */
uint64_t ckpt_epoch_in(const ckpt_storage *storage, const char *job);

/* CKPT_CONFLICT if the storage has an epoch that is not its job's newest. Also, unless `job` is
 * NULL, if somebody else has acquired `job`. Sends no request for no epoch and no `job`. */
ckpt_status ckpt_epoch_check(ckpt_storage *storage, const char *job, const ckpt_deadline *deadline,
                             ckpt_error **error);

/* The same, given a listing's entry for the job's epoch, or NULL if it has none. Sends no request
 * if that shows the epoch unchanged. */
ckpt_status ckpt_epoch_check_listed(ckpt_storage *storage, const char *job,
                                    const ckpt_entry *listed, const ckpt_deadline *deadline,
                                    ckpt_error **error);

/* ckpt_epoch_check() with no `job`, in two halves, so that it overlaps other requests. */
typedef struct {
    ckpt_storage *storage;
    uint64_t epoch;
    ckpt_batch batch;
    ckpt_op op;
} ckpt_epoch_request;

void ckpt_epoch_check_begin(ckpt_storage *storage, ckpt_epoch_request *request);

/* `status` is that of the work in between. A failure is returned as it is. */
ckpt_status ckpt_epoch_check_end(ckpt_epoch_request *request, ckpt_status status,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* Returns `status`. If that is CKPT_CONFLICT and ckpt_epoch_check() fails too, the error says the
 * latter, which is the cause. */
ckpt_status ckpt_epoch_explain(ckpt_storage *storage, const char *job, ckpt_status status,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* Raises the epoch of the storage's job to a number that no other caller gets. */
ckpt_status ckpt_epoch_advance(ckpt_storage *storage, const ckpt_deadline *deadline,
                               uint64_t *epoch, ckpt_error **error);

#endif
