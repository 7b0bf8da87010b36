#include "http/schedule.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

enum {
    TICK_MS = 10,
    CANCEL_PATIENCE_MS = 1000,

    /* What a server gets that has never answered, so that a wrong address fails promptly. */
    FIRST_CONTACT_ATTEMPTS = 4,
    FIRST_CONTACT_MS = 1000,
};

/* A request is in exactly one of the queues. */
enum { URGENT, BULK, RESTING, ACTIVE };

_Static_assert(ACTIVE + 1 == CKPT_SCHEDULE_QUEUES, "each needs its place");

static void
finish(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *error)
{
    schedule->unfinished--;
    ckpt_error_clear(&request->loop.last_fault);
    request->handler->done(request, error);
}

static void
enqueue(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t delay_ms)
{
    int queue = delay_ms ? RESTING : request->bulk_bytes ? BULK : URGENT;

    request->loop.due_ms = ckpt_clock_ms() + delay_ms;

    /* A retry is the oldest work there is, and others may be waiting for it. */
    if (request->loop.failures > 0 || request->jumps_queue)
        TAILQ_INSERT_HEAD(&schedule->queues[queue], request, loop.link);
    else
        TAILQ_INSERT_TAIL(&schedule->queues[queue], request, loop.link);
}

static void
shelve(ckpt_schedule *schedule, ckpt_http_attempt *attempt)
{
    ckpt_http_attempt_reset(attempt);
    attempt->next_spare = schedule->spare_attempts;
    schedule->spare_attempts = attempt;
}

static void
measure(ckpt_http_attempt *attempt, uint64_t now_ms)
{
    ckpt_http_request *request = attempt->request;

    ckpt_http_attempt_measure(attempt, now_ms);
    if (attempt->moved > request->loop.max_moved) {
        request->loop.max_moved = attempt->moved;
        request->loop.progress_ms = now_ms;
    }
}

/* If that was its last attempt, the request is then in no queue. */
static void
end_attempt(ckpt_schedule *schedule, ckpt_http_attempt *attempt)
{
    ckpt_http_request *request = attempt->request;
    const char *url = attempt->exchange.url.data;

    ckpt_log(schedule->observer, CKPT_LOG_TRACE,
             "%s %.*s: status %ld, %" PRIu64 " bytes, %" PRIu64 " ms", attempt->exchange.method,
             attempt->exchange.secret_path ? ckpt_http_origin_length(url) : INT_MAX, url,
             attempt->exchange.status, attempt->moved, ckpt_clock_ms() - attempt->started_ms);
    curl_multi_remove_handle(schedule->multi, attempt->curl);
    if (attempt == request->loop.attempt)
        request->loop.attempt = request->loop.earlier_attempt;
    request->loop.earlier_attempt = NULL;
    shelve(schedule, attempt);
    schedule->attempts--;
    if (!request->loop.attempt)
        TAILQ_REMOVE(&schedule->queues[ACTIVE], request, loop.link);
}

static void
abandon(ckpt_schedule *schedule, ckpt_http_attempt *attempt)
{
    attempt->request->in_doubt |= attempt->connected;
    end_attempt(schedule, attempt);
}

static void
abandon_all(ckpt_schedule *schedule, ckpt_http_request *request)
{
    while (request->loop.attempt)
        abandon(schedule, request->loop.attempt);
}

static void
retry(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *fault)
{
    request->loop.failures++;
    if (!*request->server_answered && request->loop.failures >= FIRST_CONTACT_ATTEMPTS &&
        ckpt_clock_ms() - request->loop.progress_ms >= FIRST_CONTACT_MS) {
        finish(schedule, request, fault);
        return;
    }

    schedule->observer->retries++;
    ckpt_observe_fault(schedule->observer, fault);
    if (request->single_attempt && request->in_doubt) {
        ckpt_error_wrap(&fault, CKPT_OUTCOME_UNKNOWN, "no answer");
        finish(schedule, request, fault);
        return;
    }
    ckpt_error_free(request->loop.last_fault);
    request->loop.last_fault = fault;
    enqueue(schedule, request, ckpt_backoff_ms(request->loop.failures));
}

/* Gives the request one more attempt, unless it fails or is not ready for one. */
static ckpt_status
launch(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error **error)
{
    ckpt_http_attempt *attempt = schedule->spare_attempts;

    if (attempt)
        schedule->spare_attempts = attempt->next_spare;
    else if (!(attempt = ckpt_http_attempt_new()))
        return ckpt_no_memory(error);

    ckpt_status status =
        ckpt_http_attempt_prepare(attempt, request, schedule->options, schedule->route, error);
    if (status == CKPT_OK && !attempt->exchange.postponed &&
        curl_multi_add_handle(schedule->multi, attempt->curl) != CURLM_OK)
        status = ckpt_no_memory(error);
    if (status != CKPT_OK || attempt->exchange.postponed) {
        shelve(schedule, attempt);
        return status;
    }
    request->loop.earlier_attempt = request->loop.attempt;
    request->loop.attempt = attempt;
    schedule->attempts++;
    schedule->observer->requests++;
    return CKPT_OK;
}

static void
start(ckpt_schedule *schedule, ckpt_http_request *request)
{
    ckpt_error *error = NULL;

    if (request->loop.progress_ms == 0)
        request->loop.progress_ms = ckpt_clock_ms();
    if (launch(schedule, request, &error) != CKPT_OK)
        finish(schedule, request, error);
    else if (request->loop.attempt)
        TAILQ_INSERT_TAIL(&schedule->queues[ACTIVE], request, loop.link);
    else
        enqueue(schedule, request, 1);
}

static bool
is_cancelled(const ckpt_http_request *request)
{
    return request->cancelled && *request->cancelled;
}

/* Why the request must end now, or NULL. */
static ckpt_error *
reason_to_end(const ckpt_schedule *schedule, ckpt_http_request *request, uint64_t now_ms)
{
    const ckpt_http_attempt *attempt = request->loop.attempt;
    ckpt_error *error = NULL;

    if (is_cancelled(request)) {
        /* Otherwise the write could land after the clean-up that follows the cancel. */
        bool landing =
            request->outlast_cancel && attempt && attempt->connected && attempt->body_left == 0;
        if (request->loop.cancelled_ms == 0)
            request->loop.cancelled_ms = now_ms;
        if (!landing || now_ms - request->loop.cancelled_ms >= CANCEL_PATIENCE_MS)
            ckpt_error_set(&error, CKPT_CANCELLED, "cancelled");
    } else if (request->deadline_ms && now_ms >= request->deadline_ms) {
        ckpt_error_copy(request->loop.last_fault, &error);
        ckpt_error_wrap(&error, CKPT_TIMED_OUT, "not done by the deadline");
    } else if (!request->deadline_ms && request->loop.progress_ms &&
               now_ms >= request->loop.progress_ms + schedule->options->timeout_ms) {
        ckpt_error_copy(request->loop.last_fault, &error);
        ckpt_error_wrap(&error, CKPT_TIMED_OUT, "no progress in %" PRIu64 " ms (option timeout)",
                        schedule->options->timeout_ms);
    }
    return error;
}

static void
start_waiting_requests(ckpt_schedule *schedule)
{
    size_t most = ckpt_pace_limit(&schedule->pace);

    for (int queue = URGENT; queue <= BULK; queue++) {
        ckpt_http_request *request;

        while ((request = TAILQ_FIRST(&schedule->queues[queue])) &&
               (schedule->attempts < most || request->jumps_queue)) {
            ckpt_error *error = reason_to_end(schedule, request, ckpt_clock_ms());

            TAILQ_REMOVE(&schedule->queues[queue], request, loop.link);
            if (error)
                finish(schedule, request, error);
            else
                start(schedule, request);
        }
    }
}

static void
note_pace(ckpt_schedule *schedule, const ckpt_http_attempt *attempt, ckpt_http_verdict verdict,
          bool succeeded)
{
    const ckpt_http_request *request = attempt->request;
    bool crowded = !TAILQ_EMPTY(&schedule->queues[URGENT]) || !TAILQ_EMPTY(&schedule->queues[BULK]);

    if (verdict == CKPT_HTTP_THROTTLED) {
        schedule->observer->throttles++;
        ckpt_pace_note_throttle(&schedule->pace, attempt->started_ms, ckpt_clock_ms());
    } else if (verdict == CKPT_HTTP_FINAL && (succeeded || request->bulk_bytes == 0)) {
        ckpt_pace_note_success(&schedule->pace, request->pace_kind, request->bulk_bytes,
                               attempt->started_ms, ckpt_clock_ms(), crowded);
    }
}

static void
conclude(ckpt_schedule *schedule, ckpt_http_attempt *attempt, CURLcode result)
{
    ckpt_http_request *request = attempt->request;
    ckpt_error *error = NULL;

    measure(attempt, ckpt_clock_ms());
    ckpt_http_verdict verdict = ckpt_http_attempt_classify(attempt, result, &error);
    note_pace(schedule, attempt, verdict, error == NULL);
    end_attempt(schedule, attempt);

    if (verdict == CKPT_HTTP_FINAL) {
        abandon_all(schedule, request);
        finish(schedule, request, error);
    } else if (verdict == CKPT_HTTP_AGAIN) {
        abandon_all(schedule, request);
        ckpt_error_free(error);
        enqueue(schedule, request, 0);
    } else if (request->loop.attempt) {
        ckpt_error_free(error);
    } else {
        retry(schedule, request, error);
    }
}

static void
conclude_ended_attempts(ckpt_schedule *schedule)
{
    int left;

    for (CURLMsg *message; (message = curl_multi_info_read(schedule->multi, &left));) {
        char *attempt = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        conclude(schedule, (ckpt_http_attempt *)attempt, message->data.result);
    }
}

static void
fail_active_for_lack_of_memory(ckpt_schedule *schedule)
{
    for (ckpt_http_request *request; (request = TAILQ_FIRST(&schedule->queues[ACTIVE]));) {
        ckpt_error *error = NULL;

        (void)ckpt_no_memory(&error);
        abandon_all(schedule, request);
        finish(schedule, request, error);
    }
}

/* Overdue, and not about to end either: it is silent, or it trickles. */
static bool
is_slow(const ckpt_schedule *schedule, const ckpt_http_request *request, uint64_t now_ms)
{
    const ckpt_http_attempt *attempt = request->loop.attempt;
    uint64_t patience_ms =
        ckpt_pace_patience_ms(&schedule->pace, request->pace_kind, request->bulk_bytes);
    uint64_t age_ms = now_ms - ckpt_min(attempt->started_ms, now_ms);

    /* Should the store have become slower for all, each hedge waits longer than the last. */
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
        abandon(schedule, request->loop.earlier_attempt);
    if (request->hedging == CKPT_HTTP_RACE && schedule->attempts < schedule->pace.most) {
        launch(schedule, request, NULL);
        return;
    }
    abandon_all(schedule, request);
    if (request->single_attempt && request->in_doubt) {
        ckpt_error_set(&error, CKPT_OUTCOME_UNKNOWN, "no answer");
        finish(schedule, request, error);
    } else {
        start(schedule, request);
    }
}

static void
watch_active(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t now_ms)
{
    /* Half, to leave time for another attempt. */
    uint64_t patience_ms = ckpt_max(schedule->options->stall_timeout_ms,
                                    request->slow_server ? schedule->options->timeout_ms / 2 : 0);
    const ckpt_http_attempt *earlier = request->loop.earlier_attempt;

    measure(request->loop.attempt, now_ms);
    if (earlier)
        measure(request->loop.earlier_attempt, now_ms);

    uint64_t moved_ms = ckpt_max(request->loop.attempt->moved_ms, earlier ? earlier->moved_ms : 0);
    ckpt_error *error = reason_to_end(schedule, request, now_ms);
    if (error) {
        abandon_all(schedule, request);
        finish(schedule, request, error);
    } else if (now_ms >= moved_ms + patience_ms) {
        ckpt_error_set(&error, CKPT_TIMED_OUT,
                       "the server was silent for %" PRIu64 " ms (option stall_timeout)",
                       patience_ms);
        abandon_all(schedule, request);
        retry(schedule, request, error);
    } else if (request->hedging && !is_cancelled(request) && is_slow(schedule, request, now_ms) &&
               ckpt_pace_spend_hedge(&schedule->pace)) {
        hedge(schedule, request);
    }
}

static void
watch_waiting(ckpt_schedule *schedule, int queue, ckpt_http_request *request, uint64_t now_ms)
{
    ckpt_error *error = reason_to_end(schedule, request, now_ms);

    if (!error && (queue != RESTING || now_ms < request->loop.due_ms))
        return;
    TAILQ_REMOVE(&schedule->queues[queue], request, loop.link);
    if (error)
        finish(schedule, request, error);
    else
        enqueue(schedule, request, 0);
}

static void
tick(ckpt_schedule *schedule)
{
    uint64_t now_ms = ckpt_clock_ms();

    if (now_ms < schedule->next_tick_ms)
        return;
    schedule->next_tick_ms = now_ms + TICK_MS;

    for (int queue = 0; queue < CKPT_SCHEDULE_QUEUES; queue++) {
        ckpt_http_request *next = TAILQ_FIRST(&schedule->queues[queue]);

        for (ckpt_http_request *request; (request = next);) {
            next = TAILQ_NEXT(request, loop.link);
            if (queue == ACTIVE)
                watch_active(schedule, request, now_ms);
            else
                watch_waiting(schedule, queue, request, now_ms);
        }
    }
}

void
ckpt_schedule_init(ckpt_schedule *schedule, size_t connections)
{
    ckpt_pace_init(&schedule->pace, connections);
    for (int queue = 0; queue < CKPT_SCHEDULE_QUEUES; queue++)
        TAILQ_INIT(&schedule->queues[queue]);
}

void
ckpt_schedule_add(ckpt_schedule *schedule, ckpt_http_request *request)
{
    enqueue(schedule, request, request->delay_ms);
}

void
ckpt_schedule_run(ckpt_schedule *schedule, bool curl_ran_out_of_memory)
{
    conclude_ended_attempts(schedule);
    if (curl_ran_out_of_memory)
        fail_active_for_lack_of_memory(schedule);
    tick(schedule);
    start_waiting_requests(schedule);
}

void
ckpt_schedule_fail_at_exit(ckpt_schedule *schedule)
{
    for (int queue = 0; queue < CKPT_SCHEDULE_QUEUES; queue++) {
        for (ckpt_http_request *request; (request = TAILQ_FIRST(&schedule->queues[queue]));) {
            ckpt_error *error = NULL;

            TAILQ_REMOVE(&schedule->queues[queue], request, loop.link);
            request->in_doubt |= queue == ACTIVE;
            ckpt_error_set(&error, CKPT_CANCELLED, "the process is exiting");
            finish(schedule, request, error);
        }
    }
}

void
ckpt_schedule_clear(ckpt_schedule *schedule)
{
    for (ckpt_http_attempt *attempt; (attempt = schedule->spare_attempts);) {
        schedule->spare_attempts = attempt->next_spare;
        ckpt_http_attempt_free(attempt);
    }
}
