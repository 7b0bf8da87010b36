/* A few threads, started as they are needed, for work that blocks or is due later. */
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

ckpt_status ckpt_workers_new(size_t max_threads, ckpt_workers **workers, ckpt_error **error);
void ckpt_workers_post(ckpt_workers *workers, ckpt_work *work, uint64_t delay_ms);

/* True if the work was still queued, and so will not run. */
bool ckpt_workers_withdraw(ckpt_workers *workers, ckpt_work *work);

/* Waits for the work that is due. */
void ckpt_workers_free(ckpt_workers *workers);

#endif
