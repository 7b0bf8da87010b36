#include "store/s3/s3.h"

#include "base/text.h"
#include "store/s3/call.h"

#include <stdlib.h>
#include <string.h>

static void
close_s3(void *state)
{
    ckpt_s3 *s3 = state;

    ckpt_credential_cache_free(s3->credential_cache);
    ckpt_http_client_free(s3->client);
    for (ckpt_s3_bucket *bucket; (bucket = s3->buckets);) {
        s3->buckets = bucket->next;
        free(bucket);
    }
    ckpt_aws_settings_clear(&s3->settings);
    pthread_mutex_destroy(&s3->mutex);
    free(s3);
}

static ckpt_status
open_s3(const ckpt_backend_services *services, void **state, ckpt_error **error)
{
    const ckpt_options *options = services->options;
    ckpt_observer *observer = services->observer;
    ckpt_s3 *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->options = options;
    made->observer = observer;
    made->pool = services->pool;
    pthread_mutex_init(&made->mutex, NULL);

    ckpt_status status = ckpt_aws_settings_find(options, &made->settings, error);
    if (status == CKPT_OK)
        status = ckpt_http_client_new(options, &made->settings.route, services->disk_workers,
                                      observer, &made->client, error);
    if (status == CKPT_OK)
        status = ckpt_credential_cache_new(options, &made->settings, made->client, observer,
                                           &made->credential_cache, error);
    if (status == CKPT_OK)
        *state = made;
    else
        close_s3(made);
    return status;
}

static void
end_call(ckpt_http_request *request, ckpt_error *error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    ckpt_op *op = call->op;

    op->error = error;
    op->in_doubt = request->in_doubt || op->may_be_damaged;

    /* A repair's conflict is not the caller's, who might settle it by finding the bytes its own. */
    if (error && op->may_be_damaged)
        ckpt_error_wrap(&op->error, error->status == CKPT_CONFLICT ? CKPT_REJECTED : error->status,
                        "the store did not confirm its checksum, and sending it again failed (try "
                        "the option upload_checksum=md5)");
    /* After a failure, what is still in the buffer never reached the consumer. */
    if (op->consume_blocks)
        op->received = call->staging.start;
    ckpt_pool_return_buffer(call->s3->pool, &call->staging.buffer);
    ckpt_buffer_free(&call->document);
    ckpt_credentials_release(call->credentials);
    free(call);
    ckpt_op_complete(op);
}

static const ckpt_http_handler handler = {
    ckpt_s3_prepare, ckpt_s3_send, ckpt_s3_receive, ckpt_s3_classify, end_call,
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
 * Race reads and whole state objects. Resend conditional PUTs and parts instead: stores lock the
 * key during a conditional PUT, and some lose a part when its duplicate is dropped. Never hedge any
 * other PUT, as the duplicate could overwrite a later write.
 */
static ckpt_http_hedging
hedging_of(const ckpt_options *options, const ckpt_op *op)
{
    bool conditional = (op->if_absent || op->if_match) && !options->single_writer;

    if (!options->hedge || pace_kind_of(op) == CKPT_PACE_NONE)
        return CKPT_HTTP_WAIT;
    if (!op->body || op->is_state)
        return CKPT_HTTP_RACE;
    return op->upload_id || conditional ? CKPT_HTTP_RESEND : CKPT_HTTP_WAIT;
}

static ckpt_http_request
plan_request(ckpt_s3 *s3, const ckpt_op *op)
{
    static const ckpt_http_class classes[] = {
        [CKPT_LANE_URGENT] = CKPT_HTTP_URGENT,
        [CKPT_LANE_SMALL] = CKPT_HTTP_SMALL,
        [CKPT_LANE_BULK] = CKPT_HTTP_BULK,
        [CKPT_LANE_DISK] = CKPT_HTTP_DISK,
    };
    ckpt_lane lane = ckpt_op_lane(op);
    bool copies = op->kind == CKPT_OP_COPY || op->kind == CKPT_OP_UPLOAD_COPY;
    bool conditional = op->if_absent || op->if_match;
    bool moves_state = lane == CKPT_LANE_BULK || lane == CKPT_LANE_DISK;

    return (ckpt_http_request){
        .handler = &handler,
        .cancelled = op->cancelled,
        .server_answered = &s3->answered,
        .deadline_ms = op->deadline_ms,
        .delay_ms = op->delay_ms,
        .bulk_bytes = !moves_state ? 0
                      : op->body   ? op->body->length
                                   : op->length,
        .class = classes[lane],
        .pace_kind = pace_kind_of(op),
        .hedging = hedging_of(s3->options, op),
        .single_attempt = op->single_attempt,
        .slow_server = copies || op->kind == CKPT_OP_UPLOAD_COMPLETE,
        .outlast_cancel = !conditional && (op->body || copies || op->kind == CKPT_OP_UPLOAD_BEGIN ||
                                           op->kind == CKPT_OP_UPLOAD_COMPLETE),
    };
}

static void
submit(void *state, ckpt_op *op)
{
    ckpt_s3 *s3 = state;

    /* S3 has no folders. */
    if (op->kind == CKPT_OP_REMOVE_FOLDERS) {
        ckpt_op_complete(op);
        return;
    }

    ckpt_s3_bucket *bucket = ckpt_s3_find_bucket(s3, op->url);
    ckpt_s3_call *call = bucket ? malloc(sizeof *call) : NULL;
    if (!call) {
        (void)ckpt_no_memory(&op->error);
        ckpt_op_complete(op);
        return;
    }
    *call = (ckpt_s3_call){.request = plan_request(s3, op), .s3 = s3, .bucket = bucket, .op = op};
    ckpt_s3_choose_checksums(call);
    if (ckpt_s3_hash_bytes(call, &op->error) == CKPT_OK)
        ckpt_http_submit(s3->client, &call->request);
    else
        end_call(&call->request, op->error);
}

/* Some servers that speak S3 ignore conditions, so `conditional_writes` is not promised. */
static ckpt_traits
traits(const char *url)
{
    (void)url;
    return (ckpt_traits){
        .remote = true, .keeps_labels = true, .batch_delete = true, .server_side_copy = true};
}

static int64_t
clock_skew_us(void *state, const char *url)
{
    (void)url;
    return ((ckpt_s3 *)state)->date_skew_us;
}

const ckpt_backend ckpt_s3_backend = {
    .schemes = (const char *const[]){"s3", "s3a", "s3p", NULL},
    .has_buckets = true,
    .open = open_s3,
    .submit = submit,
    .traits = traits,
    .can_batch = ckpt_s3_can_batch,
    .describe = ckpt_s3_describe,
    .clock_skew_us = clock_skew_us,
    .close = close_s3,
};
