/*
 * Delivers a read whose consumer writes to a local disk, which the event loop must not wait for.
 *
 * The call's buffer is a ring. The loop fills it while a job passes whole blocks to the consumer,
 * which keeps the writes aligned to pages, as libcurl's pieces are not. The attempt is paused once
 * the ring lacks room for another read of the socket. A full ring must be rare: libcurl then copies
 * the rest of its read to new memory, which costs as much as the write.
 */
#include "store/s3/call.h"

#include <string.h>

static ckpt_status
consume(ckpt_http_request *request, ckpt_error **error)
{
    const ckpt_s3_call *call = (ckpt_s3_call *)request;
    const ckpt_s3_staging *ring = &call->staging;
    ckpt_status status = CKPT_OK;

    for (uint64_t done = 0, size; status == CKPT_OK && done < ring->job_bytes; done += size) {
        size_t at = (ring->start + done) % ring->buffer.size;

        size = ckpt_min(ring->job_bytes - done, ring->buffer.size - at);
        status = call->op->consume(call->op->context, ring->start + done, ring->buffer.data + at,
                                   size, error);
    }
    return status;
}

static void note_consumed(ckpt_http_request *request);

/* A job that has not begun can still grow. */
static void
hand_over_if_ready(ckpt_s3_call *call)
{
    static const ckpt_http_job job = {consume, note_consumed, true};
    const ckpt_op *op = call->op;
    ckpt_s3_staging *ring = &call->staging;
    uint64_t waiting = ring->end - ring->start;
    uint64_t block = ckpt_min(ring->buffer.size / 2, CKPT_HTTP_RECEIVE_BYTES);
    bool has_all = op->offset + ring->end >= ckpt_min(op->offset + op->length, op->object.size);

    if (ckpt_http_is_offloaded(&call->request) && !call->request.offload.is_held)
        return;
    ring->job_bytes = has_all ? waiting : waiting - waiting % block;
    if (ring->job_bytes > 0 && !ckpt_http_is_offloaded(&call->request))
        ckpt_http_offload(&call->request, &job);
}

static void
note_consumed(ckpt_http_request *request)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;

    call->staging.start += call->staging.job_bytes;
    hand_over_if_ready(call);
}

ckpt_status
ckpt_s3_write_behind(ckpt_s3_call *call, ckpt_http_exchange *exchange, const char *data,
                     size_t size, ckpt_error **error)
{
    ckpt_s3_staging *ring = &call->staging;

    if (!ring->buffer.data &&
        !ckpt_pool_take_buffer(call->s3->pool, call->op->length, &ring->buffer))
        return ckpt_no_memory(error);

    size_t room = ring->buffer.size - (ring->end - ring->start);
    size_t at = ring->end % ring->buffer.size;
    size_t before_wrap = ckpt_min(size, ring->buffer.size - at);

    /* `size` is at most CURL_MAX_WRITE_SIZE, under half of any ring. So if it does not fit, a job
     * is draining the ring, and its end will resume the attempt. */
    exchange->deferred = size > room;
    if (exchange->deferred)
        return CKPT_OK;
    memcpy(ring->buffer.data + at, data, before_wrap);
    memcpy(ring->buffer.data, data + before_wrap, size - before_wrap);
    ring->end += size;
    hand_over_if_ready(call);
    exchange->congested = ckpt_http_is_offloaded(&call->request) &&
                          room - size < CKPT_HTTP_RECEIVE_BYTES && ring->end < call->op->length;
    return CKPT_OK;
}
