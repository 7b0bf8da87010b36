#include "base/wait.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

typedef struct waiter {
    ckpt_monitor *monitor;
    LIST_ENTRY(waiter) link;
} waiter;

struct ckpt_cancel {
    pthread_mutex_t mutex; /* Lock order: take this before any monitor. */
    LIST_HEAD(, waiter) waiters;
    atomic_bool triggered;
    pid_t process;
};

ckpt_deadline
ckpt_deadline_after(uint64_t timeout_ms, ckpt_cancel *cancel)
{
    return (ckpt_deadline){
        .at_ms = timeout_ms ? ckpt_clock_ms() + ckpt_min(timeout_ms, INT64_MAX / 2000) : 0,
        .cancel = cancel,
    };
}

ckpt_status
ckpt_deadline_check(const ckpt_deadline *deadline, ckpt_error **error)
{
    if (deadline && deadline->cancel && deadline->cancel->triggered)
        return ckpt_fail(error, CKPT_CANCELLED, "cancelled");
    if (deadline && deadline->at_ms && ckpt_clock_ms() >= deadline->at_ms)
        return ckpt_fail(error, CKPT_TIMED_OUT, "the call's deadline passed");
    return CKPT_OK;
}

ckpt_deadline
ckpt_deadline_by(const ckpt_deadline *deadline, uint64_t at_ms)
{
    return (ckpt_deadline){deadline->at_ms ? ckpt_min(deadline->at_ms, at_ms) : at_ms,
                           deadline->cancel};
}

ckpt_status
ckpt_sleep(uint64_t duration_ms, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_deadline until = ckpt_deadline_by(deadline, ckpt_clock_ms() + duration_ms);
    ckpt_monitor monitor;

    ckpt_monitor_init(&monitor);
    ckpt_lock(&monitor);
    ckpt_wait(&monitor, &until, NULL);
    ckpt_unlock(&monitor);
    ckpt_monitor_destroy(&monitor);
    return ckpt_deadline_check(deadline, error);
}

void
ckpt_monitor_init(ckpt_monitor *monitor)
{
    pthread_condattr_t attributes;

    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->condition, &attributes);
    pthread_condattr_destroy(&attributes);
    monitor->changes = 0;
}

void
ckpt_monitor_destroy(ckpt_monitor *monitor)
{
    pthread_cond_destroy(&monitor->condition);
    pthread_mutex_destroy(&monitor->mutex);
}

void
ckpt_lock(ckpt_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

void
ckpt_unlock(ckpt_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void
ckpt_notify(ckpt_monitor *monitor)
{
    monitor->changes++;
    pthread_cond_broadcast(&monitor->condition);
}

void
ckpt_notify_one(ckpt_monitor *monitor)
{
    monitor->changes++;
    pthread_cond_signal(&monitor->condition);
}

static void
wait_until(ckpt_monitor *monitor, uint64_t at_ms)
{
    struct timespec until;

    if (at_ms == 0) {
        pthread_cond_wait(&monitor->condition, &monitor->mutex);
        return;
    }
    uint64_t left_ms = ckpt_min(at_ms - ckpt_min(at_ms, ckpt_clock_ms()), INT32_MAX);
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t nanoseconds = (uint64_t)until.tv_nsec + left_ms * 1000000;
    until.tv_sec += (time_t)(nanoseconds / 1000000000);
    until.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &until);
}

/* Registers or unregisters with the cancel token. Drops the monitor meanwhile, for lock order. */
static void
set_listening(ckpt_cancel *cancel, waiter *self, bool listening)
{
    ckpt_unlock(self->monitor);
    pthread_mutex_lock(&cancel->mutex);
    if (listening)
        LIST_INSERT_HEAD(&cancel->waiters, self, link);
    else
        LIST_REMOVE(self, link);
    pthread_mutex_unlock(&cancel->mutex);
    ckpt_lock(self->monitor);
}

ckpt_status
ckpt_wait(ckpt_monitor *monitor, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_cancel *cancel = deadline ? deadline->cancel : NULL;
    waiter self = {.monitor = monitor};
    uint64_t seen = monitor->changes;
    ckpt_status status;

    if (cancel && cancel->process != getpid())
        return ckpt_fail(error, CKPT_INVALID, "the cancel token was made before a fork");
    if (cancel)
        set_listening(cancel, &self, true);
    while ((status = ckpt_deadline_check(deadline, error)) == CKPT_OK && monitor->changes == seen)
        wait_until(monitor, deadline ? deadline->at_ms : 0);
    if (cancel)
        set_listening(cancel, &self, false);
    return status;
}

ckpt_cancel *
ckpt_cancel_new(void)
{
    ckpt_cancel *cancel = calloc(1, sizeof *cancel);

    if (cancel) {
        pthread_mutex_init(&cancel->mutex, NULL);
        cancel->process = getpid();
    }
    return cancel;
}

void
ckpt_cancel_trigger(ckpt_cancel *cancel)
{
    waiter *each;

    if (!cancel || cancel->process != getpid())
        return;
    pthread_mutex_lock(&cancel->mutex);
    cancel->triggered = true;
    LIST_FOREACH (each, &cancel->waiters, link) {
        ckpt_lock(each->monitor);
        pthread_cond_broadcast(&each->monitor->condition);
        ckpt_unlock(each->monitor);
    }
    pthread_mutex_unlock(&cancel->mutex);
}

void
ckpt_cancel_free(ckpt_cancel *cancel)
{
    if (!cancel || cancel->process != getpid())
        return;
    /* Wait for a running ckpt_cancel_trigger(): the call that it cancelled may return first. */
    pthread_mutex_lock(&cancel->mutex);
    pthread_mutex_unlock(&cancel->mutex);
    pthread_mutex_destroy(&cancel->mutex);
    free(cancel);
}
