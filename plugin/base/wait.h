/* Waiting, bounded by a deadline and a cancel token. */
#ifndef CKPT_BASE_WAIT_H
#define CKPT_BASE_WAIT_H

#include "base/error.h"

#include <pthread.h>

typedef struct {
    uint64_t at_ms; /* On ckpt_clock_ms(). With 0, only each request's own time-out applies. */
    ckpt_cancel *cancel;
} ckpt_deadline;

/* From now. A `timeout_ms` of 0 sets no time. */
ckpt_deadline ckpt_deadline_after(uint64_t timeout_ms, ckpt_cancel *cancel);

/* CKPT_OK, CKPT_CANCELLED or CKPT_TIMED_OUT. */
ckpt_status ckpt_deadline_check(const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Keeps only the cancel token. Use it to wait for operations that enforce the deadline themselves,
 * because their time-out errors say what delayed them.
 */
static inline ckpt_deadline
ckpt_deadline_untimed(const ckpt_deadline *deadline)
{
    ckpt_deadline untimed = *deadline;

    untimed.at_ms = 0;
    return untimed;
}

/* A copy of `deadline` that ends at `at_ms` at the latest. */
ckpt_deadline ckpt_deadline_by(const ckpt_deadline *deadline, uint64_t at_ms);

/* Sleeps for `duration_ms`, unless the deadline ends that early. */
ckpt_status ckpt_sleep(uint64_t duration_ms, const ckpt_deadline *deadline, ckpt_error **error);

/* A mutex with one condition variable. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    uint64_t changes;
} ckpt_monitor;

void ckpt_monitor_init(ckpt_monitor *monitor);
void ckpt_monitor_destroy(ckpt_monitor *monitor);
void ckpt_lock(ckpt_monitor *monitor);
void ckpt_unlock(ckpt_monitor *monitor);

/* Call with the lock held. The first wakes every waiter, the second at least one. */
void ckpt_notify(ckpt_monitor *monitor);
void ckpt_notify_one(ckpt_monitor *monitor);

/* With the lock held: waits for a notification. A NULL deadline never ends the wait. */
ckpt_status ckpt_wait(ckpt_monitor *monitor, const ckpt_deadline *deadline, ckpt_error **error);

ckpt_cancel *ckpt_cancel_new(void);
void ckpt_cancel_trigger(ckpt_cancel *cancel);
void ckpt_cancel_free(ckpt_cancel *cancel);

#endif
