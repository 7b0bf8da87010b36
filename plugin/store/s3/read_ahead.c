/*
 * Supplies a body that is on a local disk to the event loop, which must not wait for that disk.
 *
 * A worker reads a piece into the call's buffer while the attempt is paused. That costs a copy, so
 * a file in the page cache is read straight into libcurl's buffer instead. Some file systems wait
 * even when asked not to, so the loop does that only while the call's previous read was quick.
 */
#include "store/s3/call.h"

#include "base/clock.h"
#include "base/fileio.h"

#include <string.h>

enum { QUICK_US = 2000, LOOP_DELAY_US = 50000 };

static ckpt_status
load(ckpt_http_request *request, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    ckpt_s3_staging *staging = &call->staging;
    uint64_t started_us = ckpt_clock_us();
    ckpt_status status = ckpt_body_load(call->op->body, staging->start, staging->buffer.data,
                                        staging->job_bytes, error);

    staging->is_quick = ckpt_clock_us() - started_us < QUICK_US;
    return status;
}

static void
note_loaded(ckpt_http_request *request)
{
    ckpt_s3_staging *staging = &((ckpt_s3_call *)request)->staging;

    staging->end = staging->start + staging->job_bytes;
}

static ckpt_status
start_loading(ckpt_s3_call *call, uint64_t position, ckpt_error **error)
{
    static const ckpt_http_job job = {.run = load, .ended = note_loaded};
    ckpt_s3_staging *staging = &call->staging;
    uint64_t left = call->op->body->length - position;

    /* Keep the first piece small: it only has to show whether reading the file is fast. */
    ckpt_pool_return_buffer(call->s3->pool, &staging->buffer);
    if (!ckpt_pool_take_buffer(call->s3->pool, position == 0 ? CKPT_CHUNK_BYTES : left,
                               &staging->buffer))
        return ckpt_no_memory(error);
    staging->start = staging->end = position;
    staging->loop_delays = call->s3->loop_delays;
    staging->job_bytes = ckpt_min(left, staging->buffer.size);
    ckpt_http_offload(&call->request, &job);
    return CKPT_OK;
}

static size_t
read_if_cached(ckpt_s3_call *call, uint64_t position, char *data, size_t size)
{
    const ckpt_body *body = call->op->body;
    ckpt_s3_staging *staging = &call->staging;

    if (!staging->is_quick || staging->loop_delays != call->s3->loop_delays ||
        !ckpt_body_is_file(body))
        return 0;

    uint64_t started_us = ckpt_clock_us();
    size_t count = ckpt_read_cached(body->fd, data, size, body->offset + position);
    uint64_t took_us = ckpt_clock_us() - started_us;

    /* The disk has turned slow: make the other calls stop reading on the loop too. */
    if (took_us >= LOOP_DELAY_US)
        call->s3->loop_delays++;
    staging->is_quick = took_us < QUICK_US;
    return count;
}

ckpt_status
ckpt_s3_read_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, char *data, size_t *size,
                  ckpt_error **error)
{
    ckpt_body_pass *pass = &ckpt_s3_attempt_of(exchange)->pass;
    ckpt_s3_staging *staging = &call->staging;
    uint64_t position = pass->position;

    if (!ckpt_body_is_on_disk(pass->body))
        return ckpt_body_read(pass, data, *size, error);

    if (ckpt_http_is_offloaded(&call->request)) {
        *size = 0;
        return CKPT_OK;
    }

    /* A call has one buffer. If two attempts race, only the later one uses it. */
    if (!exchange->superseded && position >= staging->start && position < staging->end) {
        *size = ckpt_min(*size, staging->end - position);
        memcpy(data, staging->buffer.data + (position - staging->start), *size);
        if (position + *size == staging->end) {
            staging->start = staging->end;
            ckpt_pool_return_buffer(call->s3->pool, &staging->buffer);
        }
    } else if ((*size = read_if_cached(call, position, data, *size)) == 0) {
        return exchange->superseded ? CKPT_OK : start_loading(call, position, error);
    }
    return ckpt_body_advance(pass, data, *size, error);
}
