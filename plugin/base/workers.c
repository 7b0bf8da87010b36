#include "base/workers.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/wait.h"

#include <stdlib.h>

struct ckpt_workers {
    size_t max_threads;

    ckpt_monitor monitor;
    TAILQ_HEAD(work_queue, ckpt_work) queue; /* By due time. */
    size_t queued;
    size_t busy;
    bool stopping;
    size_t thread_count;
    pthread_t threads[];
};

static void
dequeue(ckpt_workers *workers, ckpt_work *work)
{
    TAILQ_REMOVE(&workers->queue, work, link);
    work->queued = false;
    workers->queued--;
}

static void *
serve(void *argument)
{
    ckpt_workers *workers = argument;

    ckpt_lock(&workers->monitor);
    for (;;) {
        ckpt_work *work = TAILQ_FIRST(&workers->queue);

        if (work && work->due_ms <= ckpt_clock_ms()) {
            void (*run)(void *) = work->run;
            void *context = work->context;

            dequeue(workers, work);
            workers->busy++;
            ckpt_unlock(&workers->monitor);
            run(context);
            ckpt_lock(&workers->monitor);
            workers->busy--;
        } else if (workers->stopping) {
            break;
        } else {
            ckpt_wait(&workers->monitor, &(ckpt_deadline){.at_ms = work ? work->due_ms : 0}, NULL);
        }
    }
    ckpt_unlock(&workers->monitor);
    return NULL;
}

static ckpt_status
add_thread(ckpt_workers *workers, ckpt_error **error)
{
    ckpt_status status = ckpt_thread_start("ckpt-worker", serve, workers,
                                           &workers->threads[workers->thread_count], error);

    workers->thread_count += status == CKPT_OK;
    return status;
}

ckpt_status
ckpt_workers_new(size_t max_threads, ckpt_workers **workers, ckpt_error **error)
{
    ckpt_workers *made = calloc(1, sizeof *made + max_threads * sizeof made->threads[0]);

    if (!made)
        return ckpt_no_memory(error);
    made->max_threads = max_threads;
    ckpt_monitor_init(&made->monitor);
    TAILQ_INIT(&made->queue);

    /* With one thread from the start, posting can never fail. */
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

    if (workers->busy + ++workers->queued > workers->thread_count &&
        workers->thread_count < workers->max_threads && !workers->stopping)
        add_thread(workers, NULL);
    ckpt_notify(&workers->monitor);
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
