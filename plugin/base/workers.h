/* A pool of threads, started as they are needed, for work that blocks or is due later. */
#ifndef CKPT_BASE_WORKERS_H
#define CKPT_BASE_WORKERS_H

#include "base/error.h"

#include <sys/queue.h>

typedef struct ckpt_workers ckpt_workers;

/* The poster owns it, and may free or post it again as soon as `run` has been entered. */
typedef struct ckpt_work {
    void (*run)(void *context);
    void *context;

    uint64_t due_ms;
    bool queued;
    TAILQ_ENTRY(ckpt_work) link;
} ckpt_work;

/*
 * Up to `usual_threads` run at once. Extra threads, up to `max_threads`, take only work that a
 * blocked thread has kept waiting, so that one slow disk cannot hold up other work.
 */
ckpt_status ckpt_workers_new(size_t usual_threads, size_t max_threads, ckpt_workers **workers,
                             ckpt_error **error);

/* Cannot fail. Work starts in the order in which it is due. */
void ckpt_workers_post(ckpt_workers *workers, ckpt_work *work, uint64_t delay_ms);

/* True if the work was still queued, and so will not run. */
bool ckpt_workers_withdraw(ckpt_workers *workers, ckpt_work *work);

/* Waits for the work that is due, and drops the rest. */
void ckpt_workers_free(ckpt_workers *workers);

#endif
