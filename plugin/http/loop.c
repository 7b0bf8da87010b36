/*
 * An event loop must not wait for a disk. But most writes only reach the page cache, and handing
 * each to a worker costs more than the write. So the loop's thread runs such quick jobs itself,
 * between two turns, and a *relief* thread takes over the loop if one of them lasts too long.
 */
#include "http/loop.h"

#include "base/clock.h"
#include "base/process.h"
#include "http/poller.h"
#include "http/schedule.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    RELIEF_MS = 10,
    SLOW_JOB_US = 2000,
    SLOW_JOB_PENALTY =
        50, /* A job that waited sends quick jobs to workers for this many times as long. */
};

struct ckpt_http_loop {
    ckpt_poller poller;
    ckpt_offloads offloads;
    ckpt_schedule schedule;
    pthread_t thread;

    pthread_mutex_t turn; /* Whoever runs the loop holds it. */
    ckpt_workers *relief; /* NULL until the first quick job. */
    ckpt_work relieving;
    atomic_bool is_away;    /* The loop's own thread is in a job. */
    uint64_t slow_until_us; /* Only that thread uses it. */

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

static void
take_turn(ckpt_http_loop *loop)
{
    if (ckpt_process_enter()) {
        ckpt_schedule_run(&loop->schedule);
        ckpt_process_leave();
    } else {
        /* libcurl can no longer be called, so its timer must not wake us. */
        loop->poller.curl_due_ms = UINT64_MAX;
        ckpt_schedule_fail_at_exit(&loop->schedule);
    }
    loop->poller.event_count = 0;
}

static void
await_events(ckpt_http_loop *loop)
{
    ckpt_poller_wait(&loop->poller,
                     loop->schedule.unfinished ? loop->schedule.next_tick_ms : UINT64_MAX);
}

static void
relieve(void *argument)
{
    ckpt_http_loop *loop = argument;

    /* If the lock is taken, the loop's thread is back. It will ask for relief again if need be. */
    if (pthread_mutex_trylock(&loop->turn) != 0)
        return;
    loop->offloads.holds_quick = false;
    ckpt_offloads_post_quick(&loop->offloads);
    while (loop->is_away) {
        accept_submissions(loop);
        take_turn(loop);
        if (loop->is_away)
            await_events(loop);
    }
    pthread_mutex_unlock(&loop->turn);
}

static long
count_waits(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void
run_quick_job(ckpt_http_loop *loop, ckpt_http_request *request)
{
    uint64_t started_us = ckpt_clock_us();
    long waits = count_waits();

    loop->is_away = true;
    pthread_mutex_unlock(&loop->turn);
    ckpt_workers_post(loop->relief, &loop->relieving, RELIEF_MS);
    ckpt_offloads_run(request);
    loop->is_away = false;

    /* Losing the CPU to another process is no sign of a slow disk. */
    uint64_t took_us = ckpt_clock_us() - started_us;
    if (took_us > SLOW_JOB_US && count_waits() != waits)
        loop->slow_until_us = started_us + took_us * SLOW_JOB_PENALTY;

    ckpt_workers_withdraw(loop->relief, &loop->relieving);
    if (pthread_mutex_trylock(&loop->turn) != 0) {
        ckpt_poller_wake(&loop->poller);
        pthread_mutex_lock(&loop->turn);
    }
}

/* Returns whether it ran any. */
static bool
run_quick_jobs(ckpt_http_loop *loop)
{
    ckpt_offloads *offloads = &loop->offloads;
    bool has_run = false;

    if (!loop->relief && !STAILQ_EMPTY(&offloads->quick))
        ckpt_workers_new(1, 1, &loop->relief, NULL);
    for (ckpt_http_request *request; loop->relief && ckpt_clock_us() >= loop->slow_until_us &&
                                     (request = ckpt_offloads_take_quick(offloads));
         has_run = true)
        run_quick_job(loop, request);
    ckpt_offloads_post_quick(offloads);
    return has_run;
}

static void *
run_loop(void *argument)
{
    ckpt_http_loop *loop = argument;

    pthread_mutex_lock(&loop->turn);
    while (!accept_submissions(loop)) {
        loop->offloads.holds_quick = true;
        take_turn(loop);

        /* The next turn takes those jobs back, and must not sleep first. */
        if (run_quick_jobs(loop))
            ckpt_poller_wait(&loop->poller, 0);
        else
            await_events(loop);
    }
    disconnect(loop);
    pthread_mutex_unlock(&loop->turn);
    return NULL;
}

static void
destroy(ckpt_http_loop *loop)
{
    ckpt_workers_free(loop->relief);
    pthread_mutex_destroy(&loop->turn);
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
    pthread_mutex_init(&made->turn, NULL);
    made->relieving = (ckpt_work){.run = relieve, .context = made};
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
