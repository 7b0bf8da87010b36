#include "transfer/upload/resume.h"

#include "transfer/upload/state_machine.h"

#include <stdlib.h>
#include <string.h>

static ckpt_status
copy_state(ckpt_upload *upload, ckpt_upload_export *result, ckpt_error **error)
{
    workspace *work = upload->work;
    ckpt_arena *strings = &result->strings;

    ckpt_arena_clear(strings);
    *result =
        (ckpt_upload_export){.part_count = work->receipts.count, .part_bytes = upload->length};
    result->upload_id = ckpt_arena_copy(strings, work->upload_id);
    result->etags =
        (const char **)ckpt_arena_allocate(strings, (result->part_count + 1) * sizeof(char *));
    for (size_t i = 0; result->etags && i < result->part_count; i++) {
        const char *etag = work->receipts.items[i].etag;

        etag += *etag == '"';
        result->etags[i] = ckpt_arena_format(strings, "%.*s", (int)strcspn(etag, "\""), etag);
    }
    if (strings->failed)
        return ckpt_no_memory(error);
    work->is_exported = true;
    return CKPT_OK;
}

ckpt_status
ckpt_upload_export_to(ckpt_upload *upload, ckpt_upload_export *result,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_monitor *monitor = &upload->uploader->monitor;

    ckpt_lock(monitor);
    if (upload->phase == UNDECIDED)
        upload->phase = BEGINNING;
    ckpt_upload_advance(upload);

    ckpt_status status = ckpt_upload_wait(upload, CKPT_UPLOAD_SENT, deadline, error);
    ckpt_lock(monitor);
    if (status == CKPT_OK && (status = ckpt_error_copy(upload->error, error)) == CKPT_OK)
        status = copy_state(upload, result, error);
    ckpt_unlock(monitor);
    return status;
}

static ckpt_status
take_receipts(workspace *work, const ckpt_upload_state *state, ckpt_error **error)
{
    for (size_t i = 0; i < state->part_count; i++) {
        const char *etag = state->etags[i] ? state->etags[i] + (state->etags[i][0] == '"') : "\n";
        ckpt_part_receipt *receipt = ckpt_array_push(&work->receipts);

        if (!receipt)
            return ckpt_no_memory(error);
        if (!ckpt_text_is_printable(etag) ||
            snprintf(receipt->etag, sizeof receipt->etag, "\"%.*s\"", (int)strcspn(etag, "\""),
                     etag) >= (int)sizeof receipt->etag)
            return ckpt_fail(error, CKPT_INVALID, "the ETag of part %zu is malformed", i + 1);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_upload_adopt(ckpt_upload *upload, const ckpt_upload_state *state, ckpt_error **error)
{
    workspace *work = upload->work;

    ckpt_lock(&upload->uploader->monitor);
    ckpt_status status = take_receipts(work, state, error);
    if (status == CKPT_OK && !(work->upload_id = strdup(state->upload_id)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK) {
        work->is_exported = true;
        upload->length = state->part_bytes;
        upload->phase = SENDING;
    }
    ckpt_unlock(&upload->uploader->monitor);
    return status;
}

void
ckpt_upload_end(ckpt_upload *upload)
{
    ckpt_lock(&upload->uploader->monitor);
    upload->has_last_part = true;
    ckpt_upload_advance(upload);
}

void
ckpt_upload_discard(ckpt_upload *upload)
{
    ckpt_lock(&upload->uploader->monitor);
    if (upload->work)
        upload->work->is_exported = false;
    ckpt_upload_abort_locked(upload);
    ckpt_upload_advance(upload);
}
