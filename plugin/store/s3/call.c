/* The life of a call: from its operation, through one or more requests, to the result. */
#include "store/s3/call.h"

#include "base/clock.h"

#include <stdlib.h>

static void
finish(ckpt_s3_call *call)
{
    ckpt_op *op = call->op;

    op->in_doubt = call->request.in_doubt || op->may_be_damaged;

    /* A repair's conflict is not the caller's, who might settle it by finding the bytes its own. */
    if (op->error && op->may_be_damaged)
        ckpt_error_wrap(&op->error,
                        op->error->status == CKPT_CONFLICT ? CKPT_REJECTED : op->error->status,
                        "the store did not confirm its checksum, and sending it again failed (try "
                        "the option upload_checksum=md5)");
    /* After a failure, what is still in the buffer never reached the consumer. */
    if (op->consume_blocks)
        op->received = call->staging.start;
    ckpt_pool_return_buffer(call->s3->pool, &call->staging.buffer);
    ckpt_buffer_free(&call->document);
    ckpt_credentials_release(call->credentials);
    free(call->receipts);
    free(call);
    ckpt_op_complete(op);
}

static void end_request(ckpt_http_request *request, ckpt_error *error);

static const ckpt_http_handler handler = {
    ckpt_s3_prepare, ckpt_s3_send, ckpt_s3_receive, ckpt_s3_classify, end_request,
};

/* Do not hedge lists, copies or deletes: their durations are not comparable. */
static ckpt_pace_kind
pace_kind_of(const ckpt_op *op)
{
    if (op->kind == CKPT_OP_STAT || op->kind == CKPT_OP_FETCH || op->kind == CKPT_OP_READ)
        return CKPT_PACE_READ;
    return op->body ? CKPT_PACE_WRITE : CKPT_PACE_NONE;
}

/*
 * The loser of a race is dropped after the winner has stored the object. rclone, which needs
 * single_writer, then deletes the object. versitygw cuts it short, unless it has a checksum.
 */
static bool
can_race_puts(const ckpt_options *options)
{
    return !options->single_writer && options->upload_checksum != CKPT_CHECKSUM_NONE;
}

/*
 * Race reads and whole state objects. Resend conditional PUTs and parts instead: stores lock the
 * key during a conditional PUT, and some lose a part when its duplicate is dropped. Never hedge any
 * other PUT, as the duplicate could overwrite a later write.
 */
static ckpt_http_hedging
hedging_of(const ckpt_s3_call *call)
{
    const ckpt_options *options = call->s3->options;
    const ckpt_op *op = call->op;
    bool conditional = (op->if_absent || op->if_match) && !options->single_writer;

    if (!options->hedge || op->is_resumable || pace_kind_of(op) == CKPT_PACE_NONE)
        return CKPT_HTTP_WAIT;
    if (!op->body || (op->is_state && can_race_puts(options)))
        return CKPT_HTTP_RACE;

    /* The abandoned part could land last, with another ETag than the one that we were told. */
    if (op->upload_id && ckpt_s3_lacks(call, CKPT_HAS_STABLE_ETAGS))
        return CKPT_HTTP_RESEND_UNSENT;
    return op->upload_id || conditional ? CKPT_HTTP_RESEND : CKPT_HTTP_WAIT;
}

static ckpt_http_request
plan_request(const ckpt_s3_call *call)
{
    static const ckpt_http_class classes[] = {
        [CKPT_LANE_URGENT] = CKPT_HTTP_URGENT,
        [CKPT_LANE_SMALL] = CKPT_HTTP_SMALL,
        [CKPT_LANE_BULK] = CKPT_HTTP_BULK,
        [CKPT_LANE_DISK] = CKPT_HTTP_DISK,
    };
    const ckpt_op *op = call->op;
    ckpt_lane lane = ckpt_op_lane(op);
    bool copies = op->kind == CKPT_OP_COPY || op->kind == CKPT_OP_UPLOAD_COPY;
    bool conditional = op->if_absent || op->if_match;
    bool moves_state = lane == CKPT_LANE_BULK || lane == CKPT_LANE_DISK;

    return (ckpt_http_request){
        .handler = &handler,
        .cancelled = op->cancelled,
        .server_answered = &call->s3->answered,
        .deadline_ms = op->deadline_ms,
        .delay_ms = op->delay_ms,
        .bulk_bytes = !moves_state ? 0
                      : op->body   ? op->body->length
                                   : op->length,
        .class = classes[lane],
        .pace_kind = pace_kind_of(op),
        .hedging = hedging_of(call),
        .single_attempt = op->single_attempt,
        .slow_server = copies || op->kind == CKPT_OP_UPLOAD_COMPLETE,
        .outlast_cancel = !conditional && (op->body || copies || op->kind == CKPT_OP_UPLOAD_BEGIN ||
                                           op->kind == CKPT_OP_UPLOAD_COMPLETE),
    };
}

static void
go_on(ckpt_s3_call *call, bool resends)
{
    bool in_doubt = call->request.in_doubt;
    bool was_throttled = call->question == CKPT_S3_ASK_WINNER;

    if (!resends) {
        finish(call);
        return;
    }
    ckpt_error_clear(&call->op->error);
    call->question = CKPT_S3_NO_QUESTION;
    call->request = plan_request(call);
    call->request.in_doubt = in_doubt;
    call->request.delay_ms = was_throttled ? ckpt_backoff_ms(3 + call->inquiries) : 0;
    ckpt_http_submit(call->s3->client, &call->request);
}

static void
end_request(ckpt_http_request *request, ckpt_error *error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;

    call->op->error = error;
    if (call->question != CKPT_S3_NO_QUESTION)
        ckpt_s3_inquire(call, go_on);
    else
        finish(call);
}

void
ckpt_s3_start(ckpt_s3 *s3, ckpt_op *op, ckpt_s3_purpose purpose)
{
    ckpt_s3_bucket *bucket = ckpt_s3_find_bucket(s3, op->url);
    ckpt_s3_call *call = bucket ? malloc(sizeof *call) : NULL;

    if (!call) {
        (void)ckpt_no_memory(&op->error);
        ckpt_op_complete(op);
        return;
    }
    *call = (ckpt_s3_call){.s3 = s3, .bucket = bucket, .op = op, .purpose = purpose};
    call->request = plan_request(call);
    ckpt_s3_choose_checksums(call);
    if (ckpt_s3_hash_bytes(call, &op->error) == CKPT_OK)
        ckpt_http_submit(s3->client, &call->request);
    else
        finish(call);
}
