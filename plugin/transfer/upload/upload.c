/* The caller's side of an upload: making it, giving it parts, and waiting for it. */
#include "transfer/upload/state_machine.h"

#include "base/crc.h"
#include "base/digest.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* As ckpt_wait() on the uploader's monitor, but only for a change to this upload. */
static ckpt_status
wait_for_change(ckpt_upload *upload, const ckpt_deadline *deadline, ckpt_error **error)
{
    waiter self;

    ckpt_monitor_init(&self.monitor);
    LIST_INSERT_HEAD(&upload->waiters, &self, link);
    ckpt_lock(&self.monitor);
    ckpt_unlock(&upload->uploader->monitor);

    ckpt_status status = ckpt_wait(&self.monitor, deadline, error);

    ckpt_unlock(&self.monitor);
    ckpt_lock(&upload->uploader->monitor);
    LIST_REMOVE(&self, link);
    ckpt_monitor_destroy(&self.monitor);
    return status;
}

ckpt_status
ckpt_upload_new(ckpt_uploader *uploader, const ckpt_upload_plan *plan, ckpt_upload **upload,
                ckpt_error **error)
{
    ckpt_upload *made = calloc(1, sizeof *made);
    workspace *work = made ? calloc(1, sizeof *work) : NULL;

    if (!work) {
        free(made);
        return ckpt_no_memory(error);
    }
    made->uploader = uploader;
    made->references = 1;
    made->owner = plan->owner;
    made->needs_commit = plan->needs_commit;
    made->is_state = !plan->needs_commit && !plan->if_absent;
    made->halvings = plan->halvings;
    made->work = work;
    ckpt_text_copy(made->labels.manifest, CKPT_TOKEN_SIZE, plan->manifest ? plan->manifest : "");
    STAILQ_INIT(&work->waiting);
    work->no_bytes = ckpt_body_of(NULL, 0);
    work->if_absent = plan->if_absent;
    work->if_match = plan->if_match ? strdup(plan->if_match) : NULL;
    work->sums = plan->sums ? strdup(plan->sums) : NULL;
    work->is_resumable = plan->is_resumable;
    work->keeps_bytes = plan->keeps_bytes;
    work->url = strdup(plan->url);
    work->record_url = ckpt_upload_record_of(plan->url);

    ckpt_status status = !work->url || !work->record_url || (plan->if_match && !work->if_match) ||
                                 (plan->sums && !work->sums)
                             ? ckpt_no_memory(error)
                             : ckpt_random_hex(made->labels.token, 32, error);
    if (status != CKPT_OK) {
        ckpt_upload_free_workspace(made);
        free(made);
        return status;
    }
    ckpt_lock(&uploader->monitor);
    TAILQ_INSERT_TAIL(&uploader->unfinished, made, link);
    ckpt_unlock(&uploader->monitor);
    *upload = made;
    return CKPT_OK;
}

static bool
make_room(ckpt_upload *upload, ckpt_part *part)
{
    size_t blocks = ckpt_block_count(upload->halvings, upload->length + part->length);

    if (blocks > upload->crc_room) {
        size_t room = ckpt_max(blocks, upload->crc_room * 2);
        uint32_t *crcs = realloc(upload->crcs, room * sizeof *crcs);
        if (!crcs)
            return false;
        upload->crcs = crcs;
        upload->crc_room = room;
    }
    if (part->file)
        part->crcs = calloc(ckpt_block_count(upload->halvings, part->length), sizeof *part->crcs);
    return (!part->file || part->crcs) && ckpt_array_push(&upload->work->receipts);
}

static void
enqueue(ckpt_upload *upload, queued_part *each, bool last)
{
    workspace *work = upload->work;
    ckpt_part *part = &each->part;

    each->upload = upload;
    each->index = work->receipts.count - 1;
    each->position = upload->length;
    each->body = (ckpt_body){
        .length = part->length,
        .spool = part->file ? NULL : &part->spool,
        .fd = part->file ? ckpt_open_file_fd(part->file) : -1,
        .offset = part->offset,
        .crcs = part->crcs,
        .halvings = upload->halvings,
    };
    work->has_copied_parts |= part->source != NULL;
    upload->length += part->length;
    upload->has_last_part = last;
    upload->unsummed_parts += part->file != NULL;
    upload->uploader->file_parts += part->file != NULL;
    upload->uploader->copied_parts += part->source != NULL;
    ckpt_upload_keep_crcs(upload, each);

    if (upload->phase == UNDECIDED)
        upload->phase = last ? STAGED : work->is_resumable ? BEGINNING : RECORDING;
    if (upload->phase == STAGED)
        work->whole = each;
    else
        STAILQ_INSERT_TAIL(&work->waiting, each, link);
    if (!work->whole || !upload->needs_commit)
        ckpt_spool_set_draining(&part->spool);
}

ckpt_status
ckpt_upload_add(ckpt_upload *upload, ckpt_part *part, bool last, ckpt_error **error)
{
    queued_part *each = calloc(1, sizeof *each);

    ckpt_lock(&upload->uploader->monitor);
    if (each && !upload->error && make_room(upload, part)) {
        each->part = *part;
        *part = (ckpt_part){.spool.pool = part->spool.pool};
        enqueue(upload, each, last);
    } else {
        ckpt_upload_fail(upload,
                         &(ckpt_error){.status = CKPT_NO_MEMORY, .message = "out of memory"});
        ckpt_part_clear(part);
        free(each);
    }

    ckpt_status status = ckpt_error_copy(upload->error, error);
    ckpt_upload_advance(upload);
    return status;
}

static bool
has_reached(const ckpt_upload *upload, ckpt_upload_stage stage)
{
    if (!upload->work || stage == CKPT_UPLOAD_NOW)
        return true;
    if (stage == CKPT_UPLOAD_ENDED || upload->error)
        return false;
    if (stage == CKPT_UPLOAD_STARTED)
        return upload->has_stored_part;
    if (stage == CKPT_UPLOAD_SUMMED)
        return upload->unsummed_parts == 0;
    return ckpt_upload_is_idle(upload);
}

/*
 * Turns a failure into CKPT_OUTCOME_UNKNOWN if the write may have landed. An unanswered state
 * upload stays a plain failure, since nothing references the object.
 */
static ckpt_status
flag_unknown_outcome(const ckpt_upload *upload, ckpt_status status, ckpt_error **error)
{
    if (status == CKPT_OK || status == CKPT_OUTCOME_UNKNOWN || !upload->in_doubt ||
        upload->is_state)
        return status;
    return ckpt_error_wrap(error, CKPT_OUTCOME_UNKNOWN,
                           "it is not known whether the write took effect");
}

static ckpt_status
wait_locked(ckpt_upload *upload, ckpt_upload_stage stage, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    while (status == CKPT_OK && !has_reached(upload, stage))
        status = wait_for_change(upload, deadline, error);

    /* A published upload is a success, even if the wait for its clean-up was cut short. */
    if (upload->published) {
        ckpt_error_clear(status == CKPT_OK ? NULL : error);
        return CKPT_OK;
    }
    if (upload->error)
        return flag_unknown_outcome(upload, ckpt_error_copy(upload->error, error), error);
    return status == CKPT_OK ? status
                             : ckpt_error_wrap(error, status, "uploading %s", upload->work->url);
}

ckpt_status
ckpt_upload_wait(ckpt_upload *upload, ckpt_upload_stage stage, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    ckpt_lock(&upload->uploader->monitor);
    ckpt_status status = wait_locked(upload, stage, deadline, error);
    ckpt_unlock(&upload->uploader->monitor);
    return status;
}

bool
ckpt_upload_has_succeeded(ckpt_upload *upload)
{
    ckpt_lock(&upload->uploader->monitor);
    bool succeeded = upload->published && !upload->work;
    ckpt_unlock(&upload->uploader->monitor);
    return succeeded;
}

const uint32_t *
ckpt_upload_crcs(const ckpt_upload *upload)
{
    return upload->crcs;
}

uint64_t
ckpt_upload_owner(const ckpt_upload *upload)
{
    return upload->owner;
}

const char *
ckpt_upload_etag(const ckpt_upload *upload)
{
    return upload->etag;
}

static ckpt_status
publish_locked(ckpt_upload *upload, const char *manifest, const ckpt_deadline *deadline,
               ckpt_error **error)
{
    ckpt_monitor *monitor = &upload->uploader->monitor;

    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);

    if (manifest && upload->work->whole)
        ckpt_text_copy(upload->labels.manifest, CKPT_TOKEN_SIZE, manifest);
    ckpt_error_clear(&upload->commit_error);
    upload->cancelled = false;
    ckpt_upload_start_publishing(upload, deadline->at_ms);
    ckpt_upload_advance(upload);

    ckpt_lock(monitor);
    while (upload->phase == PUBLISHING || upload->phase == SETTLING) {
        if (wait_for_change(upload, upload->cancelled ? NULL : &untimed, NULL) != CKPT_OK)
            upload->cancelled = true;
    }
    return upload->commit_error ? ckpt_error_copy(upload->commit_error, error)
                                : wait_locked(upload, CKPT_UPLOAD_ENDED, deadline, error);
}

ckpt_status
ckpt_upload_commit(ckpt_upload *upload, const char *manifest, const ckpt_deadline *deadline,
                   ckpt_error **error)
{
    ckpt_lock(&upload->uploader->monitor);
    ckpt_status status = wait_locked(upload, CKPT_UPLOAD_SENT, deadline, error);
    if (status == CKPT_OK && !upload->published &&
        (status = ckpt_deadline_check(deadline, error)) == CKPT_OK)
        status = publish_locked(upload, manifest, deadline, error);
    status = flag_unknown_outcome(upload, status, error);
    ckpt_unlock(&upload->uploader->monitor);
    return status;
}

bool
ckpt_upload_take_bytes(ckpt_upload *upload, ckpt_part *part)
{
    ckpt_lock(&upload->uploader->monitor);
    ckpt_part *kept = upload->kept;
    upload->kept = NULL;
    ckpt_unlock(&upload->uploader->monitor);
    if (!kept)
        return false;
    *part = *kept;
    free(kept);
    return true;
}

void
ckpt_upload_abort(ckpt_upload *upload)
{
    ckpt_lock(&upload->uploader->monitor);
    ckpt_upload_abort_locked(upload);
    ckpt_upload_advance(upload);
}

ckpt_upload *
ckpt_upload_retain(ckpt_upload *upload)
{
    ckpt_lock(&upload->uploader->monitor);
    upload->references++;
    ckpt_unlock(&upload->uploader->monitor);
    return upload;
}

void
ckpt_upload_release(ckpt_upload *upload)
{
    if (!upload)
        return;
    ckpt_lock(&upload->uploader->monitor);
    if (--upload->references == 0 && (upload->needs_commit || !upload->has_last_part))
        ckpt_upload_abort_locked(upload);
    ckpt_upload_advance(upload);
}
