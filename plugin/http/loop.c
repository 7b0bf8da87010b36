#include "http/loop.h"

#include "base/process.h"
#include "http/poller.h"
#include "http/schedule.h"

#include <stdlib.h>

struct ckpt_http_loop {
    ckpt_poller poller;
    ckpt_offloads offloads;
    ckpt_schedule schedule;
    pthread_t thread;

    pthread_mutex_t mutex;
    ckpt_request_queue submitted;
    bool stopping;
};

/* Returns whether the loop is being freed. */
static bool
accept_submissions(ckpt_http_loop *loop)
{
    pthread_mutex_lock(&loop->mutex);
    for (ckpt_http_request *request; (request = TAILQ_FIRST(&loop->submitted));) {
        TAILQ_REMOVE(&loop->submitted, request, loop.link);
        ckpt_schedule_add(&loop->schedule, request);
    }
    bool stopping = loop->stopping;
    pthread_mutex_unlock(&loop->mutex);
    return stopping;
}

static void
disconnect(ckpt_http_loop *loop)
{
    if (!ckpt_process_enter())
        return;
    ckpt_schedule_clear(&loop->schedule);
    ckpt_poller_disconnect(&loop->poller);
    ckpt_process_leave();
}

static void *
run_loop(void *argument)
{
    ckpt_http_loop *loop = argument;

    while (!accept_submissions(loop)) {
        if (ckpt_process_enter()) {
            ckpt_schedule_run(&loop->schedule, !ckpt_poller_drive(&loop->poller));
            ckpt_process_leave();
        } else {
            /* libcurl can no longer be called, so its timer must not wake us. */
            loop->poller.curl_due_ms = UINT64_MAX;
            ckpt_schedule_fail_at_exit(&loop->schedule);
        }
        ckpt_poller_wait(&loop->poller,
                         loop->schedule.unfinished ? loop->schedule.next_tick_ms : UINT64_MAX);
    }
    disconnect(loop);
    return NULL;
}

static void
destroy(ckpt_http_loop *loop)
{
    ckpt_offloads_destroy(&loop->offloads);
    ckpt_poller_close(&loop->poller);
    pthread_mutex_destroy(&loop->mutex);
    free(loop);
}

ckpt_status
ckpt_http_loop_new(const ckpt_options *options, const ckpt_http_route *route, ckpt_workers *workers,
                   ckpt_observer *observer, size_t connections, ckpt_http_loop **loop,
                   ckpt_error **error)
{
    ckpt_http_loop *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    pthread_mutex_init(&made->mutex, NULL);
    TAILQ_INIT(&made->submitted);

    ckpt_status status = ckpt_poller_open(&made->poller, connections, error);

    ckpt_offloads_init(&made->offloads, workers, &made->poller);
    made->schedule =
        (ckpt_schedule){options, route, observer, &made->offloads, .multi = made->poller.multi};
    ckpt_schedule_init(&made->schedule, connections);
    if (status == CKPT_OK)
        status = ckpt_thread_start("ckpt-http", run_loop, made, &made->thread, error);
    if (status == CKPT_OK) {
        *loop = made;
    } else {
        disconnect(made);
        destroy(made);
    }
    return status;
}

void
ckpt_http_loop_submit(ckpt_http_loop *loop, ckpt_http_request *request)
{
    loop->schedule.unfinished++;
    pthread_mutex_lock(&loop->mutex);
    if (TAILQ_EMPTY(&loop->submitted))
        ckpt_poller_wake(&loop->poller);
    TAILQ_INSERT_TAIL(&loop->submitted, request, loop.link);
    pthread_mutex_unlock(&loop->mutex);
}

size_t
ckpt_http_loop_load(const ckpt_http_loop *loop)
{
    return loop->schedule.unfinished;
}

void
ckpt_http_loop_free(ckpt_http_loop *loop)
{
    if (!loop)
        return;
    pthread_mutex_lock(&loop->mutex);
    loop->stopping = true;
    ckpt_poller_wake(&loop->poller);
    pthread_mutex_unlock(&loop->mutex);
    pthread_join(loop->thread, NULL);
    destroy(loop);
}
