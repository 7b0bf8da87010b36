#include "transfer/upload/probe.h"

#include "base/clock.h"
#include "base/digest.h"
#include "store/folder.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

/* Past this, what is left goes with its folder. plugin.h allows a second after a time-out. */
enum { CLEANUP_MS = 1000 };

ckpt_status
ckpt_probe_url(const char *folder, char **url, ckpt_error **error)
{
    char digits[17];
    ckpt_status status = ckpt_random_hex(digits, sizeof digits - 1, error);

    *url = status == CKPT_OK ? ckpt_format("%s/_probe.%s", folder, digits) : NULL;
    return status == CKPT_OK && !*url ? ckpt_no_memory(error) : status;
}

/* Uploads one part to `url`, which exists, and completes on a condition that is false. */
static ckpt_status
complete_falsely(ckpt_store *store, const char *url, ckpt_capability condition, ckpt_op *begin,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body body = ckpt_body_of("{}", 2);
    ckpt_part_receipt receipt = {0};
    ckpt_status status = ckpt_store_run(store, begin, deadline, error);
    ckpt_op op = {.kind = CKPT_OP_UPLOAD_PART,
                  .url = url,
                  .body = &body,
                  .upload_id = begin->data.data,
                  .part_number = 1};

    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    memcpy(receipt.etag, op.object.etag, sizeof receipt.etag);
    ckpt_op_clear(&op);

    op = (ckpt_op){.kind = CKPT_OP_UPLOAD_COMPLETE,
                   .url = url,
                   .upload_id = begin->data.data,
                   .receipts = &receipt,
                   .count = 1,
                   .if_absent = condition == CKPT_HAS_COMPLETE_IF_NONE_MATCH,
                   .if_match = condition == CKPT_HAS_COMPLETE_IF_MATCH ? CKPT_PROBE_ETAG : NULL,
                   .is_probe = true,
                   .is_state = true};
    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    ckpt_op_clear(&op);
    return status;
}

static ckpt_status
put_with_record(ckpt_store *store, const char *url, const char *record,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body body = ckpt_body_of(NULL, 0);
    ckpt_op ops[] = {{.kind = CKPT_OP_PUT, .url = url, .body = &body},
                     {.kind = CKPT_OP_PUT, .url = record, .body = &body}};
    ckpt_status status = ckpt_store_run_to_success(store, ops, CKPT_COUNT(ops), deadline, error);

    ckpt_op_clear(&ops[0]);
    ckpt_op_clear(&ops[1]);
    return status;
}

/* The record stays while there may be an upload for it to lead to. */
static void
clean_up(ckpt_store *store, const char *folder, const char *record, const ckpt_op *begin)
{
    const ckpt_deadline soon = {ckpt_clock_ms() + CLEANUP_MS, NULL};
    const char *const names[] = {ckpt_url_name(begin->url), ckpt_url_name(record)};
    ckpt_op abort = {
        .kind = CKPT_OP_UPLOAD_ABORT, .url = begin->url, .upload_id = begin->data.data};
    bool is_aborted = !abort.upload_id || ckpt_store_run(store, &abort, &soon, NULL) == CKPT_OK;

    ckpt_folder_delete(store, folder, names, is_aborted && !begin->in_doubt ? 2 : 1, &soon, NULL);
    ckpt_op_clear(&abort);
}

static ckpt_status
probe(ckpt_store *store, const char *target, ckpt_capability condition,
      const ckpt_deadline *deadline, ckpt_error **error)
{
    char *folder = ckpt_url_parent(target);
    char *url = NULL;
    ckpt_status status = folder ? ckpt_probe_url(folder, &url, error) : ckpt_no_memory(error);
    char *record = url ? ckpt_upload_record_of(url) : NULL;
    ckpt_op begin = {.kind = CKPT_OP_UPLOAD_BEGIN, .url = url, .omits_crc = true};

    if (status == CKPT_OK)
        status =
            record ? put_with_record(store, url, record, deadline, error) : ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = complete_falsely(store, url, condition, &begin, deadline, error);

    /* CKPT_NOT_FOUND tells nothing: a removal of the folder may have aborted the upload. */
    if (status == CKPT_CONFLICT || status == CKPT_OK || status == CKPT_UNSUPPORTED)
        ckpt_store_learn(store, url, condition, status == CKPT_CONFLICT);
    if (status == CKPT_CONFLICT || status == CKPT_UNSUPPORTED || status == CKPT_NOT_FOUND) {
        ckpt_error_clear(error);
        status = CKPT_OK;
    }
    if (record)
        clean_up(store, folder, record, &begin);
    ckpt_op_clear(&begin);
    free(record);
    free(url);
    free(folder);
    return status;
}

ckpt_status
ckpt_probe_conditional_complete(ckpt_uploader *uploader, const ckpt_upload_plan *plan,
                                const ckpt_deadline *deadline, bool *holds, ckpt_error **error)
{
    ckpt_store *store = uploader->store;
    const char *url = plan->url;
    ckpt_capability condition =
        plan->if_absent ? CKPT_HAS_COMPLETE_IF_NONE_MATCH : CKPT_HAS_COMPLETE_IF_MATCH;
    ckpt_status status = CKPT_OK;

    if (ckpt_store_answer(store, url, condition) == CKPT_UNKNOWN) {
        /* An engine's first checkpoint starts many streams at once, and one probe serves all. */
        ckpt_lock(&uploader->monitor);
        while (status == CKPT_OK && uploader->is_probing)
            status = ckpt_wait(&uploader->monitor, deadline, error);
        uploader->is_probing |= status == CKPT_OK;
        ckpt_unlock(&uploader->monitor);
        if (status != CKPT_OK)
            return status;

        if (ckpt_store_answer(store, url, condition) == CKPT_UNKNOWN)
            status = probe(store, url, condition, deadline, error);
        ckpt_lock(&uploader->monitor);
        uploader->is_probing = false;
        ckpt_notify(&uploader->monitor);
        ckpt_unlock(&uploader->monitor);
    }
    *holds = ckpt_store_answer(store, url, condition) == CKPT_PRESENT;
    return status;
}
