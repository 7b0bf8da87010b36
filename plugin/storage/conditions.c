#include "storage/conditions.h"

#include "base/digest.h"
#include "base/text.h"
#include "store/folder.h"

#include <stdlib.h>

#define PROBE_PREFIX "_probe."

static bool
conditions_are_in_doubt(const ckpt_storage *storage, const char *url)
{
    return !ckpt_store_traits(url).conditional_writes && !storage->options.single_writer &&
           !storage->conditions_hold;
}

static ckpt_op
probe_op(const char *url, ckpt_body *body)
{
    *body = ckpt_body_of("{}", 2);
    return (ckpt_op){.kind = CKPT_OP_PUT, .url = url, .body = body, .if_absent = true};
}

void
ckpt_early_check_begin(ckpt_storage *storage, const char *url, ckpt_early_check *check)
{
    check->op = probe_op(url, &check->body);
    ckpt_batch_init(&check->batch, storage->store);
    if (conditions_are_in_doubt(storage, url))
        ckpt_batch_submit(&check->batch, &check->op);
}

void
ckpt_early_check_end(ckpt_storage *storage, ckpt_early_check *check, const ckpt_deadline *deadline)
{
    ckpt_op *op;

    if (check->batch.outstanding > 0 &&
        ckpt_batch_next(&check->batch, deadline, &op, NULL) == CKPT_OK &&
        ckpt_op_status(op) == CKPT_CONFLICT)
        storage->conditions_hold = true;
    ckpt_batch_destroy(&check->batch);
    ckpt_op_clear(&check->op);
}

ckpt_status
ckpt_storage_check_conditions(ckpt_storage *storage, const char *url, const ckpt_deadline *deadline,
                              ckpt_error **error)
{
    ckpt_body body;
    ckpt_op op = probe_op(url, &body);
    ckpt_status status = CKPT_OK;

    if (!conditions_are_in_doubt(storage, url))
        return CKPT_OK;

    /* The first PUT may succeed because nothing was there. The second must then be refused. */
    for (int i = 0; i < 2 && status == CKPT_OK; i++)
        status = ckpt_store_run(storage->store, &op, deadline, error);
    ckpt_op_clear(&op);

    if (status == CKPT_CONFLICT) {
        storage->conditions_hold = true;
        ckpt_error_clear(error);
        return CKPT_OK;
    }
    if (status == CKPT_OK || status == CKPT_UNSUPPORTED)
        return ckpt_fail(error, CKPT_UNSUPPORTED,
                         "this store ignores conditional writes (If-None-Match), so two writers "
                         "could overwrite each other's checkpoint; if a job never has more than "
                         "one, set the option single_writer=true");
    return status;
}

ckpt_status
ckpt_storage_probe_conditions(ckpt_storage *storage, const char *folder,
                              const ckpt_deadline *deadline, ckpt_error **error)
{
    char digits[17];

    if (!conditions_are_in_doubt(storage, folder))
        return CKPT_OK;
    ckpt_status status = ckpt_random_hex(digits, sizeof digits - 1, error);
    if (status != CKPT_OK)
        return status;
    char *url = ckpt_format("%s/" PROBE_PREFIX "%s", folder, digits);
    if (!url)
        return ckpt_no_memory(error);

    status = ckpt_storage_check_conditions(storage, url, deadline, error);
    if (status == CKPT_OK || status == CKPT_UNSUPPORTED)
        ckpt_store_delete(storage->store, url, deadline, NULL);
    free(url);
    return status;
}
