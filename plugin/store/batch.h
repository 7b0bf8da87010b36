/* A batch: operations that one caller runs concurrently and waits for. */
#ifndef CKPT_STORE_BATCH_H
#define CKPT_STORE_BATCH_H

#include "store/store.h"

typedef struct ckpt_batch {
    ckpt_store *store;
    atomic_bool cancelled;
    size_t outstanding; /* Submitted, and not yet handed back. */

    ckpt_monitor monitor;
    ckpt_op *first_ended;
    ckpt_op *last_ended;
} ckpt_batch;

void ckpt_batch_init(ckpt_batch *batch, ckpt_store *store);

/* Gives `op` the batch's `cancelled` flag, unless it has its own. */
void ckpt_batch_submit(ckpt_batch *batch, ckpt_op *op);

/* Waits for any outstanding operation to end. Fails only on a time-out or a cancel. */
ckpt_status ckpt_batch_next(ckpt_batch *batch, const ckpt_deadline *deadline, ckpt_op **op,
                            ckpt_error **error);

/* Cancels what is outstanding and waits for it. */
void ckpt_batch_destroy(ckpt_batch *batch);

/* Runs one operation. Its results from an earlier run are cleared first. */
ckpt_status ckpt_store_run(ckpt_store *store, ckpt_op *op, const ckpt_deadline *deadline,
                           ckpt_error **error);

/*
 * Runs many operations. CKPT_NOT_FOUND, CKPT_CONFLICT, CKPT_DAMAGED and a fetch's CKPT_TOO_LARGE
 * are left in each operation for the caller to check. The first other failure cancels the rest, and
 * is returned.
 */
ckpt_status ckpt_store_run_all(ckpt_store *store, ckpt_op *ops, size_t count,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* As ckpt_store_run_all(), but also fails if any operation ended with one of those. */
ckpt_status ckpt_store_run_to_success(ckpt_store *store, ckpt_op *ops, size_t count,
                                      const ckpt_deadline *deadline, ckpt_error **error);

/* Clears each operation, and frees its URL. */
void ckpt_ops_release(ckpt_op *ops, size_t count);

#endif
