/*
 * Some replies leave a question open. A second request, the inquiry, answers it; the call is then
 * sent again, or ends with a better result. If the inquiry fails, the first reply stands.
 */
#include "store/s3/call.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INQUIRIES = 4, MAX_PAGES = 100, MAX_PARTS_PAGE_BYTES = 4 << 20 };

typedef struct {
    ckpt_op op; /* First member, so an ended operation can be cast to this. */
    ckpt_s3_call *call;
    ckpt_s3_go_on_fn go_on;
    char *cursor;
    unsigned pages;
    bool has_new_etag;
    char url[];
} inquiry;

ckpt_s3_question
ckpt_s3_question_for(const ckpt_s3_call *call, long http_status, const char *code,
                     ckpt_status status)
{
    const ckpt_op *op = call->op;
    bool is_pinned = op->kind == CKPT_OP_READ || op->kind == CKPT_OP_UPLOAD_COPY || op->source_etag;
    bool has_conditions = !call->s3->options->single_writer;
    bool names_one_object =
        op->kind <= CKPT_OP_READ || op->source || (op->kind == CKPT_OP_DELETE && op->count == 1);

    if (call->purpose != CKPT_S3_FOR_CALLER || op->is_probe || call->inquiries >= MAX_INQUIRIES)
        return CKPT_S3_NO_QUESTION;
    if ((is_pinned && status == CKPT_CONFLICT) ||
        (op->source && (strcmp(code, "InvalidArgument") == 0 || (http_status == 404 && !*code))))
        return call->inquiries == 0 ? CKPT_S3_ASK_SOURCE : CKPT_S3_NO_QUESTION;
    if (http_status == 412 && ((call->offered | call->withheld) & 1U << CKPT_HAS_QUOTED_IF_MATCH) &&
        !ckpt_s3_has(call, CKPT_HAS_QUOTED_IF_MATCH))
        return CKPT_S3_ASK_CONDITION;
    if (http_status == 429 && has_conditions && op->if_absent && !op->may_be_damaged)
        return CKPT_S3_ASK_WINNER;
    if (http_status == 403 && strcmp(code, "AccessDenied") == 0 && names_one_object)
        return CKPT_S3_ASK_ABSENCE;
    /* With no checksum, a part that was cut short could pass for the whole one. */
    if (op->kind == CKPT_OP_UPLOAD_COMPLETE && strcmp(code, "InvalidPart") == 0 &&
        !op->is_resumable && call->s3->options->upload_checksum != CKPT_CHECKSUM_NONE)
        return CKPT_S3_ASK_PARTS;
    if (http_status == 500 && call->server_errors == 2 && op->kind == CKPT_OP_DELETE &&
        op->count == 1)
        return CKPT_S3_ASK_DELETED;
    return CKPT_S3_NO_QUESTION;
}

/* Once an upload is aborted, Ceph answers 500 to its completion, and moto to its parts too. Unlike
 * any other 500, these replies leave no doubt that the request did nothing. */
bool
ckpt_s3_may_hide_an_abort(const ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                          const ckpt_s3_document *document)
{
    const char *server = ckpt_fields_get(&exchange->reply_headers, "server");

    if (exchange->status != 500 || !call->op->upload_id || call->purpose != CKPT_S3_FOR_CALLER ||
        call->inquiries >= MAX_INQUIRIES)
        return false;
    if (document->message)
        return strstr(document->message, "completion is already in progress") != NULL;
    return !document->code && server && ckpt_starts_with(server, "Werkzeug/");
}

typedef enum { FINISH, RESEND, NEXT_PAGE } outcome;

/* Ceph completes an upload with an empty ETag. */
static outcome
take_etag(ckpt_op *op, const ckpt_op *stat)
{
    if (!stat->error && op->labels && strcmp(stat->object.labels.token, op->labels->token) == 0)
        memcpy(op->object.etag, stat->object.etag, CKPT_ETAG_SIZE);
    return FINISH;
}

/*
 * SeaweedFS answers 412 to a pinned read of an object that is gone, and 400 to a copy of one, where
 * moto sends a bare 404. SeaweedFS also answers 412 to a pinned copy of most unchanged objects that
 * were uploaded in parts. Such a part is copied without the pin, between two looks at the source's
 * ETag.
 */
static outcome
judge_source(ckpt_s3_call *call, const ckpt_op *stat)
{
    ckpt_op *op = call->op;
    const char *pin = op->source_etag ? op->source_etag : op->if_match;
    bool is_unchanged = !stat->error && pin && strcmp(pin, stat->object.etag) == 0;

    if (ckpt_op_status(stat) == CKPT_NOT_FOUND || (stat->error && !op->error)) {
        ckpt_error_copy(stat->error, &op->error);
    } else if (!op->error) {
        if (!is_unchanged)
            ckpt_error_set(&op->error, CKPT_CONFLICT, "its source was replaced during the copy");
    } else if (op->error->status != CKPT_CONFLICT) {
        return RESEND;
    } else if (op->source && is_unchanged) {
        call->is_unpinned = true;
        return RESEND;
    }
    return FINISH;
}

/* Ceph refuses a true If-Match that has its quotes. Drop them only if the condition is true, since
 * another store might ignore a header that it takes for malformed. */
static outcome
judge_condition(ckpt_s3_call *call, const ckpt_op *stat)
{
    const unsigned quotes = 1U << CKPT_HAS_QUOTED_IF_MATCH;
    ckpt_op *op = call->op;

    if (stat->error ||
        strcmp(stat->object.etag, op->may_be_damaged ? op->object.etag : op->if_match) != 0)
        return FINISH;
    if (!(call->withheld & quotes)) {
        call->withheld |= quotes;
        return RESEND;
    }
    ckpt_error_set(&op->error, CKPT_UNSUPPORTED,
                   "this store refuses an If-Match that is true; " CKPT_SINGLE_WRITER_ADVICE);
    return FINISH;
}

/* R2 takes one write a second to a key. The losers of a race need not queue up to be refused. */
static outcome
judge_winner(ckpt_op *op, const ckpt_op *stat)
{
    if (stat->error)
        return RESEND;
    ckpt_error_set(&op->error, CKPT_CONFLICT, "it exists already");
    return FINISH;
}

/* Where listing is granted by prefix, a missing key can get 403. */
static outcome
judge_absence(ckpt_op *op, inquiry *asked)
{
    ckpt_op *list = &asked->op;

    ckpt_listing_sort(&list->listing);
    if (list->error || ckpt_listing_find(&list->listing, ""))
        return FINISH;
    if (list->next_cursor)
        return NEXT_PAGE;
    ckpt_error_clear(&op->error);
    if (op->kind != CKPT_OP_DELETE)
        ckpt_error_set(&op->error, CKPT_NOT_FOUND,
                       "there is no such key (HTTP 403, and not listed)");
    return FINISH;
}

/*
 * A part that we gave up on can land after its repeat, and under SSE-KMS it has another ETag. Both
 * carried the same bytes, so either will do. Where an ETag is an MD5, a new one means damage.
 */
static outcome
judge_parts(ckpt_s3_call *call, inquiry *asked)
{
    ckpt_op *op = call->op;
    ckpt_op *list = &asked->op;
    size_t size = op->count * sizeof *op->receipts;

    if (ckpt_op_status(list) == CKPT_NOT_FOUND)
        ckpt_error_copy(list->error, &op->error);
    else if (ckpt_op_status(list) == CKPT_DENIED)
        ckpt_error_append(&op->error, "; repairing that takes s3:ListMultipartUploadParts");
    if (list->error || (!call->uses_crc && ckpt_s3_has(call, CKPT_HAS_MD5_ETAGS)))
        return FINISH;
    if (!call->receipts && (call->receipts = malloc(size)))
        memcpy(call->receipts, op->receipts, size);
    if (!call->receipts || ckpt_s3_parts_parse(&list->data, call->receipts, op->count,
                                               &asked->has_new_etag, &list->next_cursor) != CKPT_OK)
        return FINISH;
    if (list->next_cursor)
        return NEXT_PAGE;
    if (!asked->has_new_etag)
        return FINISH;
    ckpt_s3_learn(call, CKPT_HAS_STABLE_ETAGS, false);
    return RESEND;
}

static outcome
judge_upload(ckpt_op *op, const ckpt_op *list)
{
    if (ckpt_op_status(list) != CKPT_NOT_FOUND)
        return RESEND;
    if (op->kind == CKPT_OP_UPLOAD_ABORT)
        ckpt_error_clear(&op->error);
    else
        ckpt_error_copy(list->error, &op->error);
    return FINISH;
}

/* rclone answers 500 to the delete of a key that is no object but the folder of others. */
static outcome
judge_deletion(ckpt_op *op, const ckpt_op *stat)
{
    if (ckpt_op_status(stat) != CKPT_NOT_FOUND)
        return RESEND;
    ckpt_error_clear(&op->error);
    return FINISH;
}

static outcome
judge(inquiry *asked)
{
    ckpt_s3_call *call = asked->call;

    switch (call->question) {
    case CKPT_S3_ASK_ETAG:
        return take_etag(call->op, &asked->op);
    case CKPT_S3_ASK_SOURCE:
        return judge_source(call, &asked->op);
    case CKPT_S3_ASK_CONDITION:
        return judge_condition(call, &asked->op);
    case CKPT_S3_ASK_WINNER:
        return judge_winner(call->op, &asked->op);
    case CKPT_S3_ASK_ABSENCE:
        return judge_absence(call->op, asked);
    case CKPT_S3_ASK_UPLOAD:
        return judge_upload(call->op, &asked->op);
    case CKPT_S3_ASK_DELETED:
        return judge_deletion(call->op, &asked->op);
    default:
        return judge_parts(call, asked);
    }
}

static bool
lists_parts(ckpt_s3_question question)
{
    return question == CKPT_S3_ASK_PARTS || question == CKPT_S3_ASK_UPLOAD;
}

static void
ask(inquiry *asked)
{
    ckpt_s3_call *call = asked->call;

    call->s3->start(call->s3, &asked->op,
                    lists_parts(call->question) ? CKPT_S3_FOR_PARTS : CKPT_S3_FOR_INQUIRY);
}

/* An inquiry that was cut short says nothing of the first reply, which must then not stand. */
static bool
was_cut_short(const inquiry *asked)
{
    ckpt_status status = ckpt_op_status(&asked->op);

    return asked->call->question != CKPT_S3_ASK_ETAG &&
           (status == CKPT_CANCELLED || status == CKPT_TIMED_OUT || status == CKPT_NO_MEMORY);
}

static void
inquiry_ended(ckpt_op *op)
{
    inquiry *asked = (inquiry *)op;
    ckpt_s3_call *call = asked->call;
    ckpt_s3_go_on_fn go_on = asked->go_on;
    outcome next = was_cut_short(asked) ? FINISH : judge(asked);

    if (was_cut_short(asked))
        ckpt_error_copy(op->error, &call->op->error);
    free(asked->cursor);
    op->cursor = asked->cursor = op->next_cursor;
    op->next_cursor = NULL;
    ckpt_op_clear(op);
    if (next == NEXT_PAGE && ++asked->pages < MAX_PAGES) {
        ask(asked);
        return;
    }
    free(asked->cursor);
    free(asked);
    go_on(call, next == RESEND);
}

void
ckpt_s3_inquire(ckpt_s3_call *call, ckpt_s3_go_on_fn go_on)
{
    ckpt_op *op = call->op;
    ckpt_s3_question question = call->question;
    bool is_of_source =
        op->source && (question == CKPT_S3_ASK_SOURCE || question == CKPT_S3_ASK_ABSENCE);
    const char *url = is_of_source ? op->source : op->url;
    const char *name = op->kind == CKPT_OP_DELETE ? op->names[0] : "";
    size_t size = strlen(url) + strlen(name) + 1;
    inquiry *asked = calloc(1, sizeof *asked + size);

    if (!asked) {
        if (question != CKPT_S3_ASK_ETAG)
            (void)ckpt_no_memory(&op->error);
        go_on(call, false);
        return;
    }
    (void)snprintf(asked->url, size, "%s%s", url, name);
    asked->call = call;
    asked->go_on = go_on;
    asked->op = (ckpt_op){
        .kind = question == CKPT_S3_ASK_ABSENCE ? CKPT_OP_LIST
                : lists_parts(question)         ? CKPT_OP_FETCH
                                                : CKPT_OP_STAT,
        .url = asked->url,
        .upload_id = lists_parts(question) ? op->upload_id : NULL,
        .length = MAX_PARTS_PAGE_BYTES,
        .urgent = op->urgent,
        .deadline_ms = op->deadline_ms,
        .cancelled = op->cancelled,
        .done = inquiry_ended,
    };
    call->inquiries++;
    ask(asked);
}
