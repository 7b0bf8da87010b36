#include "http/fetch.h"

#include "base/clock.h"
#include "base/wait.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_http_request request; /* First member, so callbacks can cast the request to this. */
    ckpt_http_fetch *fetch;
    size_t sent;
    atomic_bool answered;

    ckpt_monitor monitor;
    bool ended;
    ckpt_error *error;
} blocking_request;

static ckpt_status
prepare(ckpt_http_request *request, ckpt_http_exchange *exchange, ckpt_error **error)
{
    blocking_request *job = (blocking_request *)request;
    const ckpt_http_fetch *fetch = job->fetch;

    if (fetch->url.failed || fetch->headers.failed || fetch->body.failed)
        return ckpt_no_memory(error);
    job->sent = 0;
    exchange->method = fetch->method;
    exchange->has_body = fetch->method[0] == 'P';
    exchange->body_length = fetch->body.length;
    exchange->reply_limit = fetch->reply_limit;
    exchange->direct = fetch->direct;
    exchange->secret_path = true;
    ckpt_buffer_add_text(&exchange->url, fetch->url.data);
    for (size_t i = 0; i < fetch->headers.list.count; i++)
        ckpt_fields_add(&exchange->headers, fetch->headers.list.items[i].name,
                        fetch->headers.list.items[i].value);
    return CKPT_OK;
}

static ckpt_status
send_body(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data, size_t *size,
          ckpt_error **error)
{
    blocking_request *job = (blocking_request *)request;

    (void)exchange, (void)error;
    memcpy(data, job->fetch->body.data + job->sent, *size);
    job->sent += *size;
    return CKPT_OK;
}

static ckpt_http_verdict
classify(ckpt_http_request *request, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_http_fetch *fetch = ((blocking_request *)request)->fetch;
    int64_t date_ms = ckpt_http_header_time_us(exchange, "date") / 1000;
    int64_t now_ms = ckpt_unix_time_us() / 1000;

    if (exchange->status >= 500 || exchange->status == 429 || exchange->status == 408) {
        ckpt_error_set(error, CKPT_UNREACHABLE, "it answered HTTP %ld", exchange->status);
        return CKPT_HTTP_RETRY;
    }

    /* Date has only whole seconds, so prefer our own clock when the two roughly agree. */
    fetch->server_time_ms = date_ms && llabs(now_ms - date_ms) > 2000 ? date_ms + 1000 : now_ms;
    fetch->status = exchange->status;
    fetch->reply = exchange->reply;
    exchange->reply = (ckpt_buffer){0};
    return CKPT_HTTP_FINAL;
}

static void
done(ckpt_http_request *request, ckpt_error *error)
{
    blocking_request *job = (blocking_request *)request;

    ckpt_lock(&job->monitor);
    job->error = error;
    job->ended = true;
    ckpt_notify(&job->monitor);
    ckpt_unlock(&job->monitor);
}

ckpt_status
ckpt_http_fetch_run(ckpt_http_client *client, ckpt_http_fetch *fetch, const atomic_bool *cancelled,
                    ckpt_error **error)
{
    static const ckpt_http_handler handler = {
        .prepare = prepare, .send = send_body, .classify = classify, .done = done};
    blocking_request job = {.fetch = fetch};

    job.request = (ckpt_http_request){
        .handler = &handler,
        .cancelled = cancelled,
        .server_answered = &job.answered,
        .deadline_ms = ckpt_clock_ms() + fetch->timeout_ms,
        .class = CKPT_HTTP_URGENT,
    };
    ckpt_monitor_init(&job.monitor);
    ckpt_http_submit(client, &job.request);
    ckpt_lock(&job.monitor);
    while (!job.ended)
        ckpt_wait(&job.monitor, NULL, NULL);
    ckpt_unlock(&job.monitor);
    ckpt_monitor_destroy(&job.monitor);

    ckpt_status status = ckpt_error_copy(job.error, error);
    ckpt_error_free(job.error);
    return status;
}

void
ckpt_http_fetch_clear(ckpt_http_fetch *fetch)
{
    ckpt_buffer_wipe(&fetch->url);
    ckpt_buffer_wipe(&fetch->body);
    ckpt_buffer_wipe(&fetch->reply);
    ckpt_fields_clear(&fetch->headers);
}
