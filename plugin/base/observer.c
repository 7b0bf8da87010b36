#include "base/observer.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

#include <string.h>

void
ckpt_log(const ckpt_observer *observer, int32_t level, const char *format, ...)
{
    char line[2048];

    /* Once exit has begun, the host may have freed what its log callback uses. */
    if (!observer->log || level > observer->log_level || ckpt_process_exiting())
        return;
    CKPT_FORMAT_INTO(line, format);
    ckpt_text_make_printable(line);
    observer->log(observer->log_context, level, line);
}

void
ckpt_observe_fault(ckpt_observer *observer, const ckpt_error *fault)
{
    ckpt_log(observer, CKPT_LOG_INFO, "will retry: %s", fault->message);
    pthread_mutex_lock(&observer->fault_mutex);
    ckpt_text_copy(observer->last_fault, sizeof observer->last_fault, fault->message);
    observer->last_fault_ms = ckpt_clock_ms();
    pthread_mutex_unlock(&observer->fault_mutex);
}

void
ckpt_observer_explain(ckpt_observer *observer, uint64_t since_ms, ckpt_error **error)
{
    pthread_mutex_lock(&observer->fault_mutex);
    if (observer->last_fault_ms >= since_ms && !strstr((*error)->message, observer->last_fault))
        ckpt_error_append(error, "; the last fault was: %s", observer->last_fault);
    pthread_mutex_unlock(&observer->fault_mutex);
}

ckpt_counters
ckpt_observer_counters(const ckpt_observer *observer)
{
    return (ckpt_counters){
        .size = sizeof(ckpt_counters),
        .requests = observer->requests,
        .bytes_sent = observer->bytes_sent,
        .bytes_received = observer->bytes_received,
        .retries = observer->retries,
        .throttles = observer->throttles,
        .hedges = observer->hedges,
        .commits = observer->commits,
        .commit_time_us = observer->commit_time_us,
        .peak_buffer_bytes = observer->peak_buffer_bytes,
        .spilled_bytes = observer->spilled_bytes,
        .bytes_copied = observer->bytes_copied,
        .held_back_bytes = observer->held_back_bytes,
        .passed_over = observer->passed_over,
        .unchecked_bytes = observer->unchecked_bytes,
        .failed_commits = observer->failed_commits,
        .last_commit_ms = observer->last_commit_ms,
        .last_save_us = observer->last_save_us,
        .last_restore_us = observer->last_restore_us,
    };
}
