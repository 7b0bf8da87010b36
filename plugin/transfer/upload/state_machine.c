#include "transfer/upload/state_machine.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/crc.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARTS_IN_FLIGHT = 64,
    CLEANUP_MS = 5000, /* Anything left after this long is left to dispose or the collector. */
    MAX_AMBIGUOUS_REPLIES = 4 /* The limit applies only while no attempt is in doubt. */
};

static void
free_part(ckpt_upload *upload, queued_part *each)
{
    if (!each)
        return;
    upload->uploader->file_parts -= each->part.file != NULL;
    upload->uploader->copied_parts -= each->part.source != NULL;
    ckpt_op_clear(&each->op);
    ckpt_part_clear(&each->part);
    free(each);
}

static void
free_waiting_parts(ckpt_upload *upload)
{
    for (queued_part *each; (each = STAILQ_FIRST(&upload->work->waiting));) {
        STAILQ_REMOVE_HEAD(&upload->work->waiting, link);
        free_part(upload, each);
    }
}

void
ckpt_upload_free_workspace(ckpt_upload *upload)
{
    workspace *work = upload->work;

    free_waiting_parts(upload);
    free_part(upload, work->whole);
    ckpt_op_clear(&work->op);
    free(work->receipts.items);
    free(work->url);
    free(work->record_url);
    free(work->if_match);
    free(work->upload_id);
    free(work->sums);
    free(work);
    upload->work = NULL;
}

void
ckpt_upload_fail(ckpt_upload *upload, const ckpt_error *error)
{
    if (upload->error || upload->published)
        return;
    ckpt_error_copy(error, &upload->error);

    /* Do not report CKPT_NOT_FOUND: a writer would take it for "no such checkpoint". */
    if (error->status == CKPT_NOT_FOUND)
        ckpt_error_wrap(&upload->error,
                        upload->work->has_copied_parts && !upload->work->if_match ? CKPT_DAMAGED
                                                                                  : CKPT_CONFLICT,
                        "its source or its location has been removed");
    upload->cancelled = true;
}

void
ckpt_upload_abort_locked(ckpt_upload *upload)
{
    ckpt_upload_fail(upload,
                     &(ckpt_error){.status = CKPT_CANCELLED, .message = "the upload was aborted"});
}

void
ckpt_upload_keep_crcs(ckpt_upload *upload, const queued_part *each)
{
    if (each->part.crcs && !upload->work->has_copied_parts)
        memcpy(upload->crcs + ckpt_block_index(upload->halvings, each->position), each->part.crcs,
               ckpt_block_count(upload->halvings, each->part.length) * sizeof *upload->crcs);
}

static void
note_part_stored(ckpt_upload *upload, const queued_part *each)
{
    upload->has_stored_part = true;
    if (each->part.source)
        upload->uploader->store->observer->bytes_copied += each->part.length;
    if (each->part.file) {
        ckpt_upload_keep_crcs(upload, each);
        upload->unsummed_parts--;
    }
}

static void
part_ended(ckpt_op *op)
{
    queued_part *each = op->context;
    ckpt_upload *upload = each->upload;

    ckpt_lock(&upload->uploader->monitor);
    if (op->error) {
        ckpt_upload_fail(upload, op->error);
    } else {
        ckpt_part_receipt *receipt = &upload->work->receipts.items[each->index];

        memcpy(receipt->etag, op->object.etag, sizeof receipt->etag);
        receipt->crc = op->body ? ckpt_body_crc(op->body) : 0;
        note_part_stored(upload, each);
    }
    free_part(upload, each);
    upload->in_flight--;
    ckpt_upload_advance(upload);
}

static void
keep_bytes(ckpt_upload *upload)
{
    queued_part *whole = upload->work->whole;

    if (!upload->work->keeps_bytes || !whole || whole->part.spool.length == 0 ||
        !(upload->kept = malloc(sizeof *upload->kept)))
        return;
    *upload->kept = whole->part;
    whole->part = (ckpt_part){.spool.pool = whole->part.spool.pool};
}

static void
note_published(ckpt_upload *upload, const char *etag)
{
    /* The object is published, so discard the error of an abort that came too late. */
    ckpt_error_clear(&upload->error);
    upload->published = true;
    upload->in_doubt = false;
    memcpy(upload->etag, etag, sizeof upload->etag);
    if (upload->work->whole)
        note_part_stored(upload, upload->work->whole);
    keep_bytes(upload);
    upload->phase = UNRECORDING;
}

static void
stop_publishing(ckpt_upload *upload, const ckpt_error *error)
{
    if (upload->needs_commit)
        ckpt_error_copy(error, &upload->commit_error);
    else
        ckpt_upload_fail(upload, error);
    upload->phase = STAGED;
}

static void
publishing_ended(ckpt_upload *upload, const ckpt_op *op)
{
    ckpt_status status = ckpt_op_status(op);

    upload->in_doubt |= op->in_doubt;
    if (status == CKPT_OK) {
        note_published(upload, op->object.etag);
    } else if (op->may_be_damaged ||
               (op->is_resumable && status == CKPT_NOT_FOUND && !upload->in_doubt)) {
        /* For good: a later commit would find our token or our length, and take that for success.
         */
        ckpt_upload_fail(upload, op->error);
        upload->phase = STAGED;
    } else if ((status == CKPT_CONFLICT || status == CKPT_NOT_FOUND) && !op->source) {
        upload->work->ambiguous_replies++;
        upload->phase = SETTLING;
    } else {
        stop_publishing(upload, op->error);
    }
}

static void
settling_ended(ckpt_upload *upload, const ckpt_op *op)
{
    workspace *work = upload->work;
    ckpt_status status = ckpt_op_status(op);
    ckpt_error *error = NULL;

    /* The token of an adopted upload is another process's, if it has one. */
    bool is_ours = work->is_exported ? upload->in_doubt && op->object.size == upload->length
                                     : strcmp(op->object.labels.token, upload->labels.token) == 0;

    if (status == CKPT_OK && is_ours) {
        note_published(upload, op->object.etag);
    } else if (status != CKPT_OK && status != CKPT_NOT_FOUND) {
        stop_publishing(upload, op->error);
    } else if (work->if_match ? strcmp(work->if_match, op->object.etag) != 0
                              : work->if_absent && status == CKPT_OK) {
        upload->in_doubt = false;
        ckpt_error_set(&error, CKPT_CONFLICT, "another writer was first to write %s", work->url);
        ckpt_upload_fail(upload, error);
    } else if (!upload->in_doubt && work->ambiguous_replies >= MAX_AMBIGUOUS_REPLIES) {
        ckpt_error_set(&error, CKPT_CONFLICT,
                       "the upload of %s was aborted or overtaken by another writer", work->url);
        ckpt_upload_fail(upload, error);
    } else if (ckpt_clock_ms() >= work->give_up_ms) {
        ckpt_error_set(&error, CKPT_TIMED_OUT, "the store neither takes %s nor has it", work->url);
        stop_publishing(upload, error);
    } else {
        upload->phase = PUBLISHING;
    }
    ckpt_error_free(error);
}

static void
beginning_ended(ckpt_upload *upload, ckpt_op *op)
{
    workspace *work = upload->work;

    /* An unanswered attempt may have begun a second upload. Keep the record so it can be found. */
    work->deletes_record &= !op->in_doubt;
    if (op->error) {
        ckpt_upload_fail(upload, op->error);
        return;
    }
    work->has_crc = op->upload_has_crc;
    work->upload_id = op->data.data;
    op->data = (ckpt_buffer){0};
    upload->phase = SENDING;
}

static void
step_ended(ckpt_op *op)
{
    ckpt_upload *upload = op->context;

    ckpt_lock(&upload->uploader->monitor);
    switch (upload->phase) {
    case RECORDING:
        upload->work->deletes_record = !op->error || op->in_doubt;
        upload->phase = BEGINNING;
        if (op->error)
            ckpt_upload_fail(upload, op->error);
        break;
    case BEGINNING:
        beginning_ended(upload, op);
        break;
    case PUBLISHING:
        publishing_ended(upload, op);
        break;
    case SETTLING:
        settling_ended(upload, op);
        break;
    case ABORTING:
        upload->phase = op->error ? ENDED : UNRECORDING;
        break;
    default:
        upload->phase = ENDED;
        break;
    }
    upload->in_flight--;
    ckpt_upload_advance(upload);
}

static ckpt_op *
step(ckpt_upload *upload, ckpt_op_kind kind, const char *url)
{
    workspace *work = upload->work;
    bool cleaning = upload->phase >= ABORTING;

    ckpt_op_clear(&work->op);
    work->op = (ckpt_op){
        .kind = kind,
        .url = url,
        .omits_crc = work->has_copied_parts || work->is_resumable,
        .is_resumable = work->is_resumable,
        .upload_has_crc = work->has_crc,
        .deadline_ms = cleaning ? ckpt_clock_ms() + CLEANUP_MS : work->deadline_ms,
        .cancelled = cleaning ? NULL : &upload->cancelled,
        .done = step_ended,
        .context = upload,
    };
    return &work->op;
}

static void
give_bytes(ckpt_op *op, queued_part *each)
{
    const ckpt_part *part = &each->part;

    op->source = part->source;
    op->body = part->source ? NULL : &each->body;
    op->offset = part->offset;
    op->length = part->length;
}

static ckpt_op *
publishing_step(ckpt_upload *upload)
{
    workspace *work = upload->work;
    ckpt_op_kind kind = !work->whole               ? CKPT_OP_UPLOAD_COMPLETE
                        : work->whole->part.source ? CKPT_OP_COPY
                                                   : CKPT_OP_PUT;
    ckpt_op *op = step(upload, kind, work->url);

    if (work->whole) {
        give_bytes(op, work->whole);
    } else {
        op->upload_id = work->upload_id;
        op->receipts = work->receipts.items;
        op->count = work->receipts.count;
        op->length = upload->length;
    }
    op->labels = &upload->labels;
    op->sums = work->sums;
    op->source_etag = work->whole && work->sums ? work->whole->part.source_etag : NULL;
    op->is_state = upload->is_state;
    op->if_absent = work->if_absent;
    op->if_match = work->if_match;
    op->delay_ms = work->ambiguous_replies ? ckpt_backoff_ms(work->ambiguous_replies) : 0;
    return op;
}

static ckpt_op *
part_step(ckpt_upload *upload)
{
    workspace *work = upload->work;
    queued_part *each = STAILQ_FIRST(&work->waiting);

    STAILQ_REMOVE_HEAD(&work->waiting, link);
    each->op = (ckpt_op){
        .kind = each->part.source ? CKPT_OP_UPLOAD_COPY : CKPT_OP_UPLOAD_PART,
        .url = work->url,
        .if_match = each->part.source_etag,
        .upload_id = work->upload_id,
        .part_number = (unsigned)each->index + 1,
        .part_offset = each->position,
        .is_resumable = work->is_resumable,
        .upload_has_crc = work->has_crc,
        .cancelled = &upload->cancelled,
        .done = part_ended,
        .context = each,
    };
    give_bytes(&each->op, each);
    return &each->op;
}

void
ckpt_upload_start_publishing(ckpt_upload *upload, uint64_t deadline_ms)
{
    const ckpt_store *store = upload->uploader->store;
    workspace *work = upload->work;

    CKPT_ASSERT(upload->phase == STAGED && upload->in_flight == 0);
    work->ambiguous_replies = 0;
    work->deadline_ms = deadline_ms;
    work->give_up_ms = ckpt_store_give_up_ms(store, deadline_ms);

    /*
     * Stat first if the store ignores conditions, or if an earlier commit went unanswered: whatever
     * lost that reply may lose the reply to every retry too. An exported upload is settled by
     * length, which an older object may share, so only once the store has said that the upload is
     * gone.
     */
    bool asks_first = (store->options->single_writer && work->if_absent) ||
                      (upload->in_doubt && !work->is_exported);
    upload->phase = asks_first ? SETTLING : PUBLISHING;
}

/* Advances through the phases that need no request. Nothing may be in flight. */
static void
skip_ahead(ckpt_upload *upload)
{
    workspace *work = upload->work;

    if (upload->error && upload->phase < ABORTING) {
        free_waiting_parts(upload);
        upload->phase = work->upload_id && !work->is_exported ? ABORTING : UNRECORDING;
    }
    if (upload->phase == SENDING && upload->has_last_part && STAILQ_EMPTY(&work->waiting))
        upload->phase = STAGED;
    if (upload->phase == STAGED && !upload->needs_commit)
        ckpt_upload_start_publishing(upload, 0);
    if (upload->phase == UNRECORDING && !work->deletes_record)
        upload->phase = ENDED;
}

static ckpt_op *
next_op(ckpt_upload *upload)
{
    static const char *const itself[] = {""};
    workspace *work = upload->work;
    ckpt_op *op = NULL;

    if (upload->phase == SENDING && !upload->error && !STAILQ_EMPTY(&work->waiting))
        return upload->in_flight < MAX_PARTS_IN_FLIGHT ? part_step(upload) : NULL;
    if (upload->in_flight > 0)
        return NULL;

    skip_ahead(upload);
    switch (upload->phase) {
    case RECORDING:
        op = step(upload, CKPT_OP_PUT, work->record_url);
        op->body = &work->no_bytes;
        break;
    case BEGINNING:
        op = step(upload, CKPT_OP_UPLOAD_BEGIN, work->url);
        op->labels = &upload->labels;
        op->sums = work->sums;
        break;
    case PUBLISHING:
        op = publishing_step(upload);
        break;
    case SETTLING:
        op = step(upload, CKPT_OP_STAT, work->url);
        op->settles_doubt = upload->in_doubt;
        break;
    case ABORTING:
        op = step(upload, CKPT_OP_UPLOAD_ABORT, work->url);
        op->upload_id = work->upload_id;
        break;
    case UNRECORDING:
        op = step(upload, CKPT_OP_DELETE, work->record_url);
        op->names = itself;
        op->count = 1;
        break;
    default:
        break;
    }
    return op;
}

static void
wake_waiters(ckpt_upload *upload)
{
    waiter *each;

    LIST_FOREACH (each, &upload->waiters, link) {
        ckpt_lock(&each->monitor);
        ckpt_notify(&each->monitor);
        ckpt_unlock(&each->monitor);
    }
}

static void
check_invariants(const ckpt_upload *upload)
{
    const workspace *work = upload->work;

    CKPT_ASSERT(!(upload->published && upload->error));
    CKPT_ASSERT(!upload->published || upload->phase >= UNRECORDING);
    CKPT_ASSERT(upload->phase != ENDED || upload->published || upload->error);
    CKPT_ASSERT(upload->in_flight <= (upload->phase == SENDING ? MAX_PARTS_IN_FLIGHT : 1));
    if (!work) {
        CKPT_ASSERT(upload->phase == ENDED && upload->in_flight == 0);
        return;
    }
    /* An upload is one PUT or has parts, never both. */
    CKPT_ASSERT(!(work->whole && work->upload_id));
    CKPT_ASSERT(upload->phase != SENDING || work->upload_id);

    /* Nothing is published before the store has every part. */
    if (upload->phase >= STAGED && upload->phase <= SETTLING)
        CKPT_ASSERT(upload->has_last_part && STAILQ_EMPTY(&work->waiting));
}

void
ckpt_upload_advance(ckpt_upload *upload)
{
    ckpt_uploader *uploader = upload->uploader;

    check_invariants(upload);

    /* `advancing` keeps out other threads, and recursion from an operation that ends at once. */
    if (!upload->advancing) {
        upload->advancing = true;
        for (ckpt_op *op; upload->work && (op = next_op(upload));) {
            upload->in_flight++;
            ckpt_unlock(&uploader->monitor);
            ckpt_store_submit(uploader->store, op);
            ckpt_lock(&uploader->monitor);
        }
        upload->advancing = false;

        if (upload->work && upload->phase == ENDED) {
            ckpt_upload_free_workspace(upload);
            TAILQ_REMOVE(&uploader->unfinished, upload, link);
        }
        wake_waiters(upload);
        if (!upload->work && upload->references == 0) {
            ckpt_error_free(upload->error);
            ckpt_error_free(upload->commit_error);
            if (upload->kept)
                ckpt_part_clear(upload->kept);
            free(upload->kept);
            free(upload->crcs);
            free(upload);
        }
    }
    ckpt_notify(&uploader->monitor);
    ckpt_unlock(&uploader->monitor);
}
