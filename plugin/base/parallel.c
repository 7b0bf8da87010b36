#include "base/parallel.h"

#include "base/process.h"
#include "base/text.h"

#include <stdatomic.h>

typedef struct {
    size_t count;
    ckpt_step_fn step;
    void *context;
    ckpt_error **error; /* Written only by the thread that sets `status`. */
    atomic_size_t next;
    _Atomic ckpt_status status;
} shared_work;

static void *
take_steps(void *context)
{
    shared_work *work = context;

    for (size_t index; work->status == CKPT_OK && (index = work->next++) < work->count;) {
        ckpt_error *failure = NULL;
        ckpt_status status = work->step(work->context, index, &failure);
        ckpt_status none = CKPT_OK;

        if (status != CKPT_OK && atomic_compare_exchange_strong(&work->status, &none, status))
            ckpt_error_copy(failure, work->error);
        ckpt_error_free(failure);
    }
    return NULL;
}

ckpt_status
ckpt_parallel(size_t count, size_t width, ckpt_step_fn step, void *context, ckpt_error **error)
{
    shared_work work = {count, step, context, .error = error};
    pthread_t threads[CKPT_PARALLEL_MAX - 1];
    size_t started = 0;

    /* If a thread cannot be started, those that run do the work. */
    while (started + 1 < ckpt_min(ckpt_min(count, width), CKPT_PARALLEL_MAX) &&
           ckpt_thread_start("ckpt-step", take_steps, &work, &threads[started], NULL) == CKPT_OK)
        started++;
    take_steps(&work);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return work.status;
}
