/* A storage's log and counters, which the host can see. */
#ifndef CKPT_BASE_OBSERVER_H
#define CKPT_BASE_OBSERVER_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    ckpt_log_fn log;
    void *log_context;
    int64_t log_level;

    _Atomic uint64_t requests;
    _Atomic uint64_t bytes_sent;
    _Atomic uint64_t bytes_received;
    _Atomic uint64_t retries;
    _Atomic uint64_t throttles;
    _Atomic uint64_t hedges;
    _Atomic uint64_t commits;
    _Atomic uint64_t commit_time_us;
    _Atomic uint64_t peak_buffer_bytes;
    _Atomic uint64_t spilled_bytes;
    _Atomic uint64_t bytes_copied;
    _Atomic uint64_t held_back_bytes;
    _Atomic uint64_t passed_over;
    _Atomic uint64_t unchecked_bytes;
    _Atomic uint64_t failed_commits;
    _Atomic uint64_t last_commit_ms;
    _Atomic uint64_t last_save_us;
    _Atomic uint64_t last_restore_us;

    pthread_mutex_t fault_mutex;
    char last_fault[512];
    uint64_t last_fault_ms;
} ckpt_observer;

/* Logs a fault that is being retried, and keeps it to explain a call that times out waiting. */
void ckpt_observe_fault(ckpt_observer *observer, const ckpt_error *fault);

/* Appends the last such fault to `error`, unless it predates `since_ms` or is already there. */
void ckpt_observer_explain(ckpt_observer *observer, uint64_t since_ms, ckpt_error **error);

void ckpt_log(const ckpt_observer *observer, int32_t level, const char *format, ...) CKPT_PRINTF(3);
ckpt_counters ckpt_observer_counters(const ckpt_observer *observer);

#endif
