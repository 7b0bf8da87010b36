#include "storage/conditions.h"

#include "store/folder.h"
#include "transfer/upload/probe.h"

#include <stdlib.h>

static bool
is_in_doubt(const ckpt_storage *storage, const char *url, ckpt_capability condition)
{
    return !storage->options.single_writer &&
           ckpt_store_answer(storage->store, url, condition) != CKPT_PRESENT;
}

/* Judges the status of a write whose condition was false. */
static ckpt_status
judge(ckpt_storage *storage, const char *url, ckpt_capability condition, ckpt_status status,
      ckpt_error **error)
{
    if (status != CKPT_CONFLICT && status != CKPT_OK)
        return status;
    ckpt_store_learn(storage->store, url, condition, status == CKPT_CONFLICT);
    ckpt_error_clear(error);
    if (status == CKPT_CONFLICT)
        return CKPT_OK;
    return ckpt_fail(error, CKPT_UNSUPPORTED,
                     "this store ignores conditional writes (%s); " CKPT_SINGLE_WRITER_ADVICE,
                     condition == CKPT_HAS_IF_MATCH ? "If-Match" : "If-None-Match");
}

static ckpt_op
probe_op(const char *url, ckpt_body *body)
{
    *body = ckpt_body_of("{}", 2);
    return (ckpt_op){
        .kind = CKPT_OP_PUT, .url = url, .body = body, .if_absent = true, .is_probe = true};
}

void
ckpt_early_check_begin(ckpt_storage *storage, const char *url, ckpt_early_check *check)
{
    check->op = probe_op(url, &check->body);
    ckpt_batch_init(&check->batch, storage->store);
    if (is_in_doubt(storage, url, CKPT_HAS_IF_NONE_MATCH))
        ckpt_batch_submit(&check->batch, &check->op);
}

void
ckpt_early_check_end(ckpt_storage *storage, ckpt_early_check *check, const ckpt_deadline *deadline)
{
    ckpt_op *op;

    if (check->batch.outstanding > 0 &&
        ckpt_batch_next(&check->batch, deadline, &op, NULL) == CKPT_OK &&
        ckpt_op_status(op) == CKPT_CONFLICT)
        ckpt_store_learn(storage->store, op->url, CKPT_HAS_IF_NONE_MATCH, true);
    ckpt_batch_destroy(&check->batch);
    ckpt_op_clear(&check->op);
}

static ckpt_status
check_if_none_match(ckpt_storage *storage, const char *url, const ckpt_deadline *deadline,
                    ckpt_error **error)
{
    ckpt_body body;
    ckpt_op op = probe_op(url, &body);
    ckpt_status status = CKPT_OK;

    /* The first PUT may succeed because nothing was there. The second must then be refused. */
    for (int i = 0; i < 2 && status == CKPT_OK; i++)
        status = ckpt_store_run(storage->store, &op, deadline, error);
    ckpt_op_clear(&op);
    return judge(storage, url, CKPT_HAS_IF_NONE_MATCH, status, error);
}

ckpt_status
ckpt_storage_check_conditions(ckpt_storage *storage, const char *url, const ckpt_deadline *deadline,
                              ckpt_error **error)
{
    return is_in_doubt(storage, url, CKPT_HAS_IF_NONE_MATCH)
               ? check_if_none_match(storage, url, deadline, error)
               : CKPT_OK;
}

/* Makes sure that `url` exists, since some stores ignore If-Match for a missing object. */
static ckpt_status
check_if_match(ckpt_storage *storage, const char *url, bool exists, const ckpt_deadline *deadline,
               ckpt_error **error)
{
    ckpt_body body;
    ckpt_op op = probe_op(url, &body);

    op.if_absent = false;
    ckpt_status status = exists ? CKPT_OK : ckpt_store_run(storage->store, &op, deadline, error);
    op.if_match = CKPT_PROBE_ETAG;
    if (status == CKPT_OK)
        status = judge(storage, url, CKPT_HAS_IF_MATCH,
                       ckpt_store_run(storage->store, &op, deadline, error), error);
    ckpt_op_clear(&op);
    return status;
}

ckpt_status
ckpt_storage_probe_conditions(ckpt_storage *storage, const char *folder, ckpt_capability needed,
                              const ckpt_deadline *deadline, ckpt_error **error)
{
    bool creates = is_in_doubt(storage, folder, CKPT_HAS_IF_NONE_MATCH);
    char *url;

    if (!creates && !is_in_doubt(storage, folder, needed))
        return CKPT_OK;
    ckpt_status status = ckpt_probe_url(folder, &url, error);
    if (status != CKPT_OK)
        return status;

    status = creates ? check_if_none_match(storage, url, deadline, error) : CKPT_OK;
    if (status == CKPT_OK && needed == CKPT_HAS_IF_MATCH && is_in_doubt(storage, folder, needed))
        status = check_if_match(storage, url, creates, deadline, error);
    if (status == CKPT_OK || status == CKPT_UNSUPPORTED)
        ckpt_store_delete(storage->store, url, deadline, NULL);
    free(url);
    return status;
}
