#include "http/lifecycle.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

/* Retry limits for a server that has never answered, so that a wrong address fails promptly. */
enum { FIRST_CONTACT_ATTEMPTS = 4, FIRST_CONTACT_MS = 1000 };

void
ckpt_request_move_to(ckpt_schedule *schedule, ckpt_http_request *request, int queue, bool at_front)
{
    CKPT_ASSERT(request->loop.queue == CKPT_UNQUEUED);
    request->loop.queue = queue;
    schedule->preparing += queue == CKPT_QUEUE_PREPARING;
    if (at_front)
        TAILQ_INSERT_HEAD(&schedule->queues[queue], request, loop.link);
    else
        TAILQ_INSERT_TAIL(&schedule->queues[queue], request, loop.link);
}

void
ckpt_request_dequeue(ckpt_schedule *schedule, ckpt_http_request *request)
{
    if (request->loop.queue >= CKPT_UNQUEUED)
        return;
    TAILQ_REMOVE(&schedule->queues[request->loop.queue], request, loop.link);
    schedule->preparing -= request->loop.queue == CKPT_QUEUE_PREPARING;
    request->loop.queue = CKPT_UNQUEUED;
}

void
ckpt_request_finish(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *error)
{
    ckpt_request_dequeue(schedule, request);
    request->loop.queue = CKPT_ENDED;
    request->loop.result = error;

    /* An offloaded job uses the submitter's memory, so `done` must wait until the job ends. */
    if (ckpt_http_is_offloaded(request))
        return;
    schedule->unfinished--;
    ckpt_error_clear(&request->loop.last_fault);
    request->handler->done(request, error);
}

void
ckpt_request_enqueue(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t delay_ms)
{
    request->loop.due_ms = ckpt_clock_ms() + delay_ms;

    /* Retries go to the front: they are the oldest work, and other work may be waiting for them. */
    ckpt_request_move_to(schedule, request, delay_ms ? CKPT_QUEUE_DELAYED : (int)request->class,
                         request->loop.failures > 0);
}

static void
recycle_attempt(ckpt_schedule *schedule, ckpt_http_attempt *attempt)
{
    ckpt_http_attempt_reset(attempt);
    attempt->next_spare = schedule->spare_attempts;
    schedule->spare_attempts = attempt;
}

/* Ending a request's only attempt also removes the request from its queue. */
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
    if (attempt->resolved_ms)
        schedule->lookup_ms = attempt->resolved_ms - attempt->started_ms;
    schedule->disk_bound_attempts -= attempt->is_disk_bound;
    recycle_attempt(schedule, attempt);
    schedule->attempts--;
    if (request->loop.attempt)
        request->loop.attempt->exchange.superseded = false;
    else
        ckpt_request_dequeue(schedule, request);
}

void
ckpt_request_abandon(ckpt_schedule *schedule, ckpt_http_attempt *attempt)
{
    attempt->request->in_doubt |= attempt->connected;
    end_attempt(schedule, attempt);
}

void
ckpt_request_abandon_all(ckpt_schedule *schedule, ckpt_http_request *request)
{
    while (request->loop.attempt)
        ckpt_request_abandon(schedule, request->loop.attempt);
}

void
ckpt_request_retry(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *fault)
{
    request->loop.failures++;
    if (!*request->server_answered && request->loop.failures >= FIRST_CONTACT_ATTEMPTS &&
        ckpt_clock_ms() - request->loop.progress_ms >= FIRST_CONTACT_MS) {
        ckpt_request_finish(schedule, request, fault);
        return;
    }

    schedule->observer->retries++;
    ckpt_observe_fault(schedule->observer, fault);
    if (request->single_attempt && request->in_doubt) {
        ckpt_error_wrap(&fault, CKPT_OUTCOME_UNKNOWN, "no answer");
        ckpt_request_finish(schedule, request, fault);
        return;
    }
    ckpt_error_free(request->loop.last_fault);
    request->loop.last_fault = fault;
    ckpt_request_enqueue(schedule, request, ckpt_backoff_ms(request->loop.failures));
}

ckpt_status
ckpt_request_launch(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error **error)
{
    ckpt_http_attempt *attempt = schedule->spare_attempts;

    if (attempt)
        schedule->spare_attempts = attempt->next_spare;
    else if (!(attempt = ckpt_http_attempt_new()))
        return ckpt_no_memory(error);

    ckpt_status status = ckpt_http_attempt_prepare(attempt, request, schedule->options,
                                                   schedule->route, schedule->trust, error);
    if (status == CKPT_OK && !attempt->exchange.postponed &&
        curl_multi_add_handle(schedule->multi, attempt->curl) != CURLM_OK)
        status = ckpt_no_memory(error);
    if (status != CKPT_OK || attempt->exchange.postponed) {
        recycle_attempt(schedule, attempt);
        return status;
    }
    if (request->loop.attempt)
        request->loop.attempt->exchange.superseded = true;
    request->loop.earlier_attempt = request->loop.attempt;
    request->loop.attempt = attempt;
    schedule->attempts++;
    schedule->observer->requests++;
    return CKPT_OK;
}

void
ckpt_request_start(ckpt_schedule *schedule, ckpt_http_request *request)
{
    ckpt_error *error = NULL;

    if (request->loop.progress_ms == 0)
        request->loop.progress_ms = ckpt_clock_ms();
    if (ckpt_request_launch(schedule, request, &error) != CKPT_OK)
        ckpt_request_finish(schedule, request, error);
    else if (request->loop.attempt)
        ckpt_request_move_to(schedule, request, CKPT_QUEUE_ACTIVE, false);
    else if (ckpt_http_is_offloaded(request))
        ckpt_request_move_to(schedule, request, CKPT_QUEUE_PREPARING, false);
    else
        ckpt_request_enqueue(schedule, request, 1);
}

static void
note_pace(ckpt_schedule *schedule, const ckpt_http_attempt *attempt, ckpt_http_verdict verdict,
          bool succeeded)
{
    const ckpt_http_request *request = attempt->request;
    bool crowded = schedule->is_crowded;

    /* More connections cannot help a transfer that mostly waits for a disk. */
    uint64_t now_ms = ckpt_clock_ms();
    uint64_t paused_ms = ckpt_http_attempt_paused_ms(attempt, now_ms);
    if (4 * paused_ms > now_ms - attempt->started_ms)
        crowded = false;
    if (verdict == CKPT_HTTP_THROTTLED) {
        schedule->observer->throttles++;
        ckpt_pace_note_throttle(&schedule->pace, attempt->started_ms, now_ms);
    } else if (verdict == CKPT_HTTP_FINAL && (succeeded || request->bulk_bytes == 0)) {
        ckpt_pace_note_success(&schedule->pace, request->pace_kind, request->bulk_bytes,
                               attempt->started_ms + paused_ms, now_ms, crowded);
    }
}

void
ckpt_request_conclude(ckpt_schedule *schedule, ckpt_http_attempt *attempt, CURLcode result)
{
    ckpt_http_request *request = attempt->request;
    ckpt_error *error = NULL;

    ckpt_http_attempt_measure(attempt, ckpt_clock_ms());
    ckpt_http_verdict verdict = ckpt_http_attempt_classify(attempt, result, &error);
    if (ckpt_trust_can_widen(schedule->route, attempt->trust, result)) {
        schedule->trust = (ckpt_trust)ckpt_max(schedule->trust, attempt->trust + 1);
        verdict = CKPT_HTTP_AGAIN;
    }
    note_pace(schedule, attempt, verdict, error == NULL);
    end_attempt(schedule, attempt);

    if (verdict == CKPT_HTTP_FINAL) {
        ckpt_request_abandon_all(schedule, request);
        ckpt_request_finish(schedule, request, error);
    } else if (verdict == CKPT_HTTP_AGAIN) {
        ckpt_request_abandon_all(schedule, request);
        ckpt_error_free(error);
        request->loop.due_ms = ckpt_clock_ms();
        ckpt_request_move_to(schedule, request, (int)request->class, true);
    } else if (request->loop.attempt) {
        ckpt_error_free(error);
    } else {
        ckpt_request_retry(schedule, request, error);
    }
}

void
ckpt_request_resume(ckpt_schedule *schedule, ckpt_http_request *request)
{
    ckpt_http_attempt *both[] = {request->loop.attempt, request->loop.earlier_attempt};

    for (size_t i = 0; i < CKPT_COUNT(both) && both[i]; i++) {
        CURLcode result = ckpt_http_attempt_resume(both[i]);

        if (result != CURLE_OK) {
            ckpt_request_conclude(schedule, both[i], result);
            return;
        }
    }
}
