#include "transfer/upload/probe.h"

#include "base/clock.h"
#include "base/digest.h"
#include "store/folder.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

enum { CLEANUP_MS = 5000 };

ckpt_status
ckpt_probe_url(const char *folder, char **url, ckpt_error **error)
{
    char digits[17];
    ckpt_status status = ckpt_random_hex(digits, sizeof digits - 1, error);

    *url = status == CKPT_OK ? ckpt_format("%s/_probe.%s", folder, digits) : NULL;
    return status == CKPT_OK && !*url ? ckpt_no_memory(error) : status;
}

/* Uploads one part to `url`, which exists, and completes on the condition that it does not. */
static ckpt_status
complete_if_absent(ckpt_store *store, const char *url, ckpt_op *begin,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body body = ckpt_body_of("{}", 2);
    ckpt_part_receipt receipt = {0};
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body};
    ckpt_status status = ckpt_store_run(store, &op, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_store_run(store, begin, deadline, error);
    op.kind = CKPT_OP_UPLOAD_PART;
    op.upload_id = begin->data.data;
    op.part_number = 1;
    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    memcpy(receipt.etag, op.object.etag, sizeof receipt.etag);
    ckpt_op_clear(&op);

    op = (ckpt_op){.kind = CKPT_OP_UPLOAD_COMPLETE,
                   .url = url,
                   .upload_id = begin->data.data,
                   .receipts = &receipt,
                   .count = 1,
                   .if_absent = true,
                   .is_probe = true,
                   .is_state = true};
    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    ckpt_op_clear(&op);
    return status;
}

static ckpt_status
probe(ckpt_store *store, const char *target, const ckpt_deadline *deadline, ckpt_error **error)
{
    char *folder = ckpt_url_parent(target);
    char *url = NULL;
    ckpt_status status = folder ? ckpt_probe_url(folder, &url, error) : ckpt_no_memory(error);

    free(folder);
    if (status != CKPT_OK)
        return status;

    ckpt_op begin = {.kind = CKPT_OP_UPLOAD_BEGIN, .url = url, .omits_crc = true};
    status = complete_if_absent(store, url, &begin, deadline, error);

    /* CKPT_NOT_FOUND: an attempt whose reply was lost has completed the upload. */
    if (status == CKPT_CONFLICT || status == CKPT_OK || status == CKPT_UNSUPPORTED ||
        status == CKPT_NOT_FOUND) {
        ckpt_store_learn(store, url, CKPT_HAS_CONDITIONAL_COMPLETE, status == CKPT_CONFLICT);
        ckpt_error_clear(error);
        status = CKPT_OK;
    }

    const ckpt_deadline soon = {ckpt_clock_ms() + CLEANUP_MS, NULL};
    ckpt_op abort = {.kind = CKPT_OP_UPLOAD_ABORT, .url = url, .upload_id = begin.data.data};
    if (abort.upload_id)
        ckpt_store_run(store, &abort, &soon, NULL);
    ckpt_store_delete(store, url, &soon, NULL);
    ckpt_op_clear(&abort);
    ckpt_op_clear(&begin);
    free(url);
    return status;
}

ckpt_status
ckpt_probe_conditional_complete(ckpt_uploader *uploader, const char *url,
                                const ckpt_deadline *deadline, bool *holds, ckpt_error **error)
{
    ckpt_store *store = uploader->store;
    ckpt_status status = CKPT_OK;

    if (ckpt_store_answer(store, url, CKPT_HAS_CONDITIONAL_COMPLETE) == CKPT_UNKNOWN) {
        /* An engine's first checkpoint starts many streams at once, and one probe serves all. */
        ckpt_lock(&uploader->monitor);
        while (status == CKPT_OK && uploader->is_probing)
            status = ckpt_wait(&uploader->monitor, deadline, error);
        uploader->is_probing = true;
        ckpt_unlock(&uploader->monitor);
        if (status != CKPT_OK)
            return status;

        if (ckpt_store_answer(store, url, CKPT_HAS_CONDITIONAL_COMPLETE) == CKPT_UNKNOWN)
            status = probe(store, url, deadline, error);
        ckpt_lock(&uploader->monitor);
        uploader->is_probing = false;
        ckpt_notify(&uploader->monitor);
        ckpt_unlock(&uploader->monitor);
    }
    *holds = ckpt_store_answer(store, url, CKPT_HAS_CONDITIONAL_COMPLETE) == CKPT_PRESENT;
    return status;
}
