#include "base/workers.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wait.h"

#include <stdlib.h>

/* An extra thread takes work that has waited OVERDUE_MS, but only if the usual threads have started
 * nothing for BLOCKED_MS. While they merely have a backlog, more threads would just contend. */
enum { OVERDUE_MS = 20, BLOCKED_MS = 8 };

#define NEVER UINT64_MAX

struct ckpt_workers {
    size_t usual_threads;
    size_t max_threads;

    ckpt_monitor monitor;
    TAILQ_HEAD(work_queue, ckpt_work) queue; /* By due time. */
    size_t busy;
    size_t usual_busy;         /* Those of the busy threads that are not extra. */
    uint64_t usual_started_ms; /* When one of those last took work. */
    uint64_t alarm_ms;         /* An idle thread will wake by itself at this time. */
    bool stopping;
    size_t thread_count;
    pthread_t threads[];
};

static void *serve(void *argument);

static ckpt_status
add_thread(ckpt_workers *workers, ckpt_error **error)
{
    ckpt_status status = ckpt_thread_start("ckpt-worker", serve, workers,
                                           &workers->threads[workers->thread_count], error);

    workers->thread_count += status == CKPT_OK;
    return status;
}

/* When the first work in the queue may start. */
static uint64_t
next_start_ms(const ckpt_workers *workers)
{
    const ckpt_work *work = TAILQ_FIRST(&workers->queue);

    if (!work)
        return NEVER;
    if (workers->usual_busy < workers->usual_threads)
        return work->due_ms;
    return ckpt_max(work->due_ms + OVERDUE_MS, workers->usual_started_ms + BLOCKED_MS);
}

/* Wakes or starts one thread, unless an idle one will wake in time for the head of the queue. */
static void
wake_if_needed(ckpt_workers *workers)
{
    if (next_start_ms(workers) >= workers->alarm_ms)
        return;
    if (workers->busy < workers->thread_count)
        ckpt_notify_one(&workers->monitor);
    else if (workers->thread_count < workers->max_threads && !workers->stopping)
        add_thread(workers, NULL);
}

static void
dequeue(ckpt_workers *workers, ckpt_work *work)
{
    TAILQ_REMOVE(&workers->queue, work, link);
    work->queued = false;
}

static void
run_first(ckpt_workers *workers)
{
    ckpt_work *work = TAILQ_FIRST(&workers->queue);
    void (*run)(void *) = work->run;
    void *context = work->context;
    bool is_usual = workers->usual_busy < workers->usual_threads;

    dequeue(workers, work);
    workers->busy++;
    workers->usual_busy += is_usual;
    if (is_usual)
        workers->usual_started_ms = ckpt_clock_ms();
    wake_if_needed(workers);
    ckpt_unlock(&workers->monitor);
    run(context);
    ckpt_lock(&workers->monitor);
    workers->busy--;
    workers->usual_busy -= is_usual;
}

/* Only one idle thread needs a timed wait. The others sleep until they are notified. */
static void
idle_until(ckpt_workers *workers, uint64_t at_ms)
{
    bool sets_alarm = at_ms < workers->alarm_ms;

    if (sets_alarm)
        workers->alarm_ms = at_ms;
    ckpt_wait(&workers->monitor, &(ckpt_deadline){.at_ms = sets_alarm ? at_ms : 0}, NULL);
    if (sets_alarm && workers->alarm_ms == at_ms)
        workers->alarm_ms = NEVER;
}

static void *
serve(void *argument)
{
    ckpt_workers *workers = argument;

    ckpt_lock(&workers->monitor);
    for (;;) {
        uint64_t start_ms = next_start_ms(workers);

        if (start_ms <= ckpt_clock_ms())
            run_first(workers);
        else if (workers->stopping)
            break;
        else
            idle_until(workers, start_ms);
    }
    ckpt_unlock(&workers->monitor);
    return NULL;
}

ckpt_status
ckpt_workers_new(size_t usual_threads, size_t max_threads, ckpt_workers **workers,
                 ckpt_error **error)
{
    ckpt_workers *made = calloc(1, sizeof *made + max_threads * sizeof made->threads[0]);

    if (!made)
        return ckpt_no_memory(error);
    made->usual_threads = usual_threads;
    made->max_threads = max_threads;
    made->alarm_ms = NEVER;
    ckpt_monitor_init(&made->monitor);
    TAILQ_INIT(&made->queue);

    /* Start one thread now, so that ckpt_workers_post() can never fail. */
    ckpt_status status = add_thread(made, error);
    if (status == CKPT_OK)
        *workers = made;
    else
        ckpt_workers_free(made);
    return status;
}

void
ckpt_workers_post(ckpt_workers *workers, ckpt_work *work, uint64_t delay_ms)
{
    ckpt_lock(&workers->monitor);
    work->due_ms = ckpt_clock_ms() + delay_ms;
    work->queued = true;

    ckpt_work *before = TAILQ_LAST(&workers->queue, work_queue);
    while (before && before->due_ms > work->due_ms)
        before = TAILQ_PREV(before, work_queue, link);
    if (before)
        TAILQ_INSERT_AFTER(&workers->queue, before, work, link);
    else
        TAILQ_INSERT_HEAD(&workers->queue, work, link);
    wake_if_needed(workers);
    ckpt_unlock(&workers->monitor);
}

bool
ckpt_workers_withdraw(ckpt_workers *workers, ckpt_work *work)
{
    ckpt_lock(&workers->monitor);
    bool queued = work->queued;
    if (queued)
        dequeue(workers, work);
    ckpt_unlock(&workers->monitor);
    return queued;
}

void
ckpt_workers_free(ckpt_workers *workers)
{
    if (!workers)
        return;
    ckpt_lock(&workers->monitor);
    workers->stopping = true;
    ckpt_notify(&workers->monitor);
    ckpt_unlock(&workers->monitor);

    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    ckpt_monitor_destroy(&workers->monitor);
    free(workers);
}
