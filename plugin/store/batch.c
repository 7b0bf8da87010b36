#include "store/batch.h"

#include <stdlib.h>

/* Well above the usual number of connections, but low enough not to starve other callers. */
enum { MAX_OUTSTANDING = 256 };

void
ckpt_batch_init(ckpt_batch *batch, ckpt_store *store)
{
    *batch = (ckpt_batch){.store = store};
    ckpt_monitor_init(&batch->monitor);
}

static void
note_end(ckpt_op *op)
{
    ckpt_batch *batch = op->batch;

    ckpt_lock(&batch->monitor);
    op->next_in_batch = NULL;
    if (batch->first_ended)
        batch->last_ended->next_in_batch = op;
    else
        batch->first_ended = op;
    batch->last_ended = op;
    ckpt_notify(&batch->monitor);
    ckpt_unlock(&batch->monitor);
}

void
ckpt_batch_submit(ckpt_batch *batch, ckpt_op *op)
{
    ckpt_op_clear(op);
    op->batch = batch;
    op->done = note_end;
    if (!op->cancelled)
        op->cancelled = &batch->cancelled;
    batch->outstanding++;
    ckpt_store_submit(batch->store, op);
}

ckpt_status
ckpt_batch_next(ckpt_batch *batch, const ckpt_deadline *deadline, ckpt_op **op, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    ckpt_lock(&batch->monitor);
    while (status == CKPT_OK && !batch->first_ended)
        status = ckpt_wait(&batch->monitor, deadline, error);
    if (status == CKPT_OK) {
        *op = batch->first_ended;
        batch->first_ended = (*op)->next_in_batch;
        batch->outstanding--;
        (*op)->batch = NULL;
        if ((*op)->cancelled == &batch->cancelled)
            (*op)->cancelled = NULL;
    }
    ckpt_unlock(&batch->monitor);
    return status;
}

void
ckpt_batch_destroy(ckpt_batch *batch)
{
    batch->cancelled = true;
    for (ckpt_op *op; batch->outstanding > 0;)
        ckpt_batch_next(batch, NULL, &op, NULL);
    ckpt_monitor_destroy(&batch->monitor);
}

static bool
is_answer(const ckpt_op *op)
{
    ckpt_status status = ckpt_op_status(op);

    return status == CKPT_OK || status == CKPT_NOT_FOUND || status == CKPT_CONFLICT ||
           status == CKPT_DAMAGED || (status == CKPT_TOO_LARGE && op->kind == CKPT_OP_FETCH);
}

ckpt_status
ckpt_store_run_all(ckpt_store *store, ckpt_op *ops, size_t count, const ckpt_deadline *deadline,
                   ckpt_error **error)
{
    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);
    ckpt_status status = CKPT_OK;
    ckpt_batch batch;

    ckpt_batch_init(&batch, store);
    for (size_t next = 0; status == CKPT_OK && (next < count || batch.outstanding > 0);) {
        ckpt_op *ended;

        if (next < count && batch.outstanding < MAX_OUTSTANDING) {
            status = ckpt_deadline_check(deadline, error);
            ops[next].deadline_ms = deadline->at_ms;
            if (status == CKPT_OK)
                ckpt_batch_submit(&batch, &ops[next++]);
        } else if ((status = ckpt_batch_next(&batch, &untimed, &ended, error)) == CKPT_OK &&
                   !is_answer(ended)) {
            status = ckpt_error_copy(ended->error, error);
        }
    }
    ckpt_batch_destroy(&batch);
    return status;
}

ckpt_status
ckpt_store_run_to_success(ckpt_store *store, ckpt_op *ops, size_t count,
                          const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_store_run_all(store, ops, count, deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = ckpt_error_copy(ops[i].error, error);
    return status;
}

ckpt_status
ckpt_store_run(ckpt_store *store, ckpt_op *op, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op_clear(op);
    return ckpt_store_run_to_success(store, op, 1, deadline, error);
}

void
ckpt_ops_release(ckpt_op *ops, size_t count)
{
    for (size_t i = 0; ops && i < count; i++) {
        ckpt_op_clear(&ops[i]);
        free((char *)ops[i].url);
    }
}
