#include "http/watch.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

enum { TICK_MS = 10, CANCEL_PATIENCE_MS = 1000, SLOW_LOOKUP_MS = 250, DISK_BOUND_MS = 100 };

static bool
is_cancelled(const ckpt_http_request *request)
{
    return request->cancelled && *request->cancelled;
}

static bool
is_fully_sent(const ckpt_http_attempt *attempt)
{
    return attempt && attempt->connected && attempt->body_left == 0;
}

ckpt_error *
ckpt_request_reason_to_end(const ckpt_schedule *schedule, ckpt_http_request *request,
                           uint64_t now_ms)
{
    bool awaits_connection = request->loop.queue <= CKPT_HTTP_URGENT;
    ckpt_error *error = NULL;

    if (is_cancelled(request)) {
        /* Wait briefly for a fully sent write, or it could land after the cancel's clean-up. */
        bool landing = request->outlast_cancel && (is_fully_sent(request->loop.attempt) ||
                                                   is_fully_sent(request->loop.earlier_attempt));
        if (request->loop.cancelled_ms == 0)
            request->loop.cancelled_ms = now_ms;
        if (!landing || now_ms - request->loop.cancelled_ms >= CANCEL_PATIENCE_MS)
            ckpt_error_set(&error, CKPT_CANCELLED, "cancelled");
    } else if (request->deadline_ms && now_ms >= request->deadline_ms) {
        ckpt_error_copy(request->loop.last_fault, &error);
        ckpt_error_wrap(&error, CKPT_TIMED_OUT, "not done by the deadline");
    } else if (!request->deadline_ms && !awaits_connection && request->loop.progress_ms &&
               now_ms >= request->loop.progress_ms + schedule->options->timeout_ms) {
        ckpt_error_copy(request->loop.last_fault, &error);
        ckpt_error_wrap(&error, CKPT_TIMED_OUT, "no progress in %" PRIu64 " ms (option timeout)%s",
                        schedule->options->timeout_ms,
                        ckpt_http_is_offloaded(request) ? ", waiting for a local file" : "");
    }
    return error;
}

/* Whether the attempt is overdue and unlikely to end soon: silent, or less than half done. */
static bool
is_slow(const ckpt_schedule *schedule, const ckpt_http_request *request, uint64_t now_ms)
{
    const ckpt_http_attempt *attempt = request->loop.attempt;
    uint64_t patience_ms = ckpt_pace_patience_since_ms(&schedule->pace, request->pace_kind,
                                                       request->bulk_bytes, attempt->started_ms);
    uint64_t age_ms =
        now_ms -
        ckpt_min(attempt->started_ms + ckpt_http_attempt_paused_ms(attempt, now_ms), now_ms);

    if (request->hedging == CKPT_HTTP_RESEND_UNSENT && is_fully_sent(attempt))
        return false;

    /* Each hedge waits twice as long as the last, in case the whole store has become slower. */
    if (age_ms >> ckpt_min(request->loop.hedges, 32) <= patience_ms)
        return false;
    return !attempt->connected || now_ms - attempt->moved_ms > patience_ms / 2 ||
           attempt->moved < request->bulk_bytes / 2;
}

static void
hedge(ckpt_schedule *schedule, ckpt_http_request *request)
{
    ckpt_error *error = NULL;

    schedule->observer->hedges++;
    request->loop.hedges++;
    if (request->loop.earlier_attempt)
        ckpt_request_abandon(schedule, request->loop.earlier_attempt);
    if (request->hedging == CKPT_HTTP_RACE && schedule->attempts < schedule->pace.most) {
        ckpt_request_launch(schedule, request, NULL);
        return;
    }
    ckpt_request_abandon_all(schedule, request);
    if (request->single_attempt && request->in_doubt) {
        ckpt_error_set(&error, CKPT_OUTCOME_UNKNOWN, "no answer");
        ckpt_request_finish(schedule, request, error);
    } else {
        ckpt_request_start(schedule, request);
    }
}

/*
 * Whether to restart because DNS is slow. That is safe for any request, as nothing has been sent. A
 * request restarts only once, since every look-up may be slow.
 */
static bool
has_slow_lookup(const ckpt_schedule *schedule, const ckpt_http_request *request, uint64_t now_ms)
{
    const ckpt_http_attempt *attempt = request->loop.attempt;

    return attempt->can_abandon_lookup && !attempt->connected && !attempt->resolved_ms &&
           !request->loop.earlier_attempt && !request->loop.repeated_lookup &&
           now_ms >= attempt->started_ms + SLOW_LOOKUP_MS + 2 * schedule->lookup_ms;
}

/* Updates the attempt's progress and `is_disk_bound`. Returns when it last moved bytes. */
static uint64_t
watch_attempt(ckpt_schedule *schedule, ckpt_http_attempt *attempt, uint64_t now_ms)
{
    uint64_t paused_ms = ckpt_http_attempt_paused_ms(attempt, now_ms);

    schedule->disk_bound_attempts -= attempt->is_disk_bound;
    attempt->is_disk_bound =
        paused_ms >= DISK_BOUND_MS && attempt->started_ms + 2 * paused_ms > now_ms;
    schedule->disk_bound_attempts += attempt->is_disk_bound;
    ckpt_http_attempt_measure(attempt, now_ms);
    return attempt->moved_ms;
}

static void
watch_active(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t now_ms)
{
    /* A slow server gets half of `timeout`, which leaves time for another attempt. */
    uint64_t patience_ms = ckpt_max(schedule->options->stall_timeout_ms,
                                    request->slow_server ? schedule->options->timeout_ms / 2 : 0);
    uint64_t moved_ms = watch_attempt(schedule, request->loop.attempt, now_ms);

    if (request->loop.earlier_attempt)
        moved_ms =
            ckpt_max(moved_ms, watch_attempt(schedule, request->loop.earlier_attempt, now_ms));

    ckpt_error *error = ckpt_request_reason_to_end(schedule, request, now_ms);
    if (error) {
        ckpt_request_abandon_all(schedule, request);
        ckpt_request_finish(schedule, request, error);
    } else if (request->loop.attempt->paused_at_ms) {
        /* Paused with no job running: it was waiting for a racing attempt that has since failed. */
        if (!ckpt_http_is_offloaded(request))
            ckpt_request_resume(schedule, request);
    } else if (now_ms >= moved_ms + patience_ms) {
        ckpt_error_set(&error, CKPT_TIMED_OUT,
                       "the server was silent for %" PRIu64 " ms (option stall_timeout)",
                       patience_ms);
        ckpt_request_abandon_all(schedule, request);
        ckpt_request_retry(schedule, request, error);
    } else if (has_slow_lookup(schedule, request, now_ms)) {
        request->loop.repeated_lookup = true;
        ckpt_request_abandon_all(schedule, request);
        ckpt_request_start(schedule, request);
    } else if (request->hedging && !is_cancelled(request) && is_slow(schedule, request, now_ms) &&
               ckpt_pace_spend_hedge(&schedule->pace)) {
        hedge(schedule, request);
    }
}

static void
watch_waiting(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t now_ms)
{
    ckpt_error *error = ckpt_request_reason_to_end(schedule, request, now_ms);

    if (!error && (request->loop.queue != CKPT_QUEUE_DELAYED || now_ms < request->loop.due_ms))
        return;
    ckpt_request_dequeue(schedule, request);
    if (error)
        ckpt_request_finish(schedule, request, error);
    else
        ckpt_request_enqueue(schedule, request, 0);
}

void
ckpt_schedule_tick(ckpt_schedule *schedule)
{
    uint64_t now_ms = ckpt_clock_ms();

    if (now_ms < schedule->next_tick_ms)
        return;
    schedule->next_tick_ms = now_ms + TICK_MS;

    for (int queue = 0; queue < CKPT_SCHEDULE_QUEUES; queue++) {
        ckpt_http_request *next = TAILQ_FIRST(&schedule->queues[queue]);

        for (ckpt_http_request *request; (request = next);) {
            next = TAILQ_NEXT(request, loop.link);
            if (queue == CKPT_QUEUE_ACTIVE)
                watch_active(schedule, request, now_ms);
            else
                watch_waiting(schedule, request, now_ms);
        }
    }
}
