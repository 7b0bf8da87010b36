#include "http/schedule.h"

#include "base/clock.h"
#include "http/watch.h"

/* A disk-bound attempt counts against the limit for other disk transfers, but not for the rest. */
static ckpt_http_request *
next_to_start(const ckpt_schedule *schedule)
{
    size_t limit = ckpt_pace_limit(&schedule->pace);
    ckpt_http_request *urgent = TAILQ_FIRST(&schedule->queues[CKPT_HTTP_URGENT]);
    ckpt_http_request *small = TAILQ_FIRST(&schedule->queues[CKPT_HTTP_SMALL]);
    ckpt_http_request *bulk = TAILQ_FIRST(&schedule->queues[CKPT_HTTP_BULK]);
    ckpt_http_request *disk = TAILQ_FIRST(&schedule->queues[CKPT_HTTP_DISK]);

    if (urgent || schedule->attempts - schedule->disk_bound_attempts >= limit)
        return urgent;
    if (small)
        return small;
    if (!disk || schedule->attempts + schedule->preparing >= limit)
        return bulk;
    return bulk && bulk->loop.due_ms <= disk->loop.due_ms ? bulk : disk;
}

static void
start_waiting_requests(ckpt_schedule *schedule)
{
    for (ckpt_http_request *request; (request = next_to_start(schedule));) {
        uint64_t now_ms = ckpt_clock_ms();

        /* Time spent behind other requests does not count against the option `timeout`. */
        if (request->loop.progress_ms)
            request->loop.progress_ms += now_ms - request->loop.due_ms;
        ckpt_request_dequeue(schedule, request);

        ckpt_error *error = ckpt_request_reason_to_end(schedule, request, now_ms);

        if (error)
            ckpt_request_finish(schedule, request, error);
        else
            ckpt_request_start(schedule, request);
    }

    /* At any other time, the queues may hold new requests for which there is room. */
    schedule->is_crowded = !TAILQ_EMPTY(&schedule->queues[CKPT_HTTP_SMALL]) ||
                           !TAILQ_EMPTY(&schedule->queues[CKPT_HTTP_BULK]) ||
                           !TAILQ_EMPTY(&schedule->queues[CKPT_HTTP_DISK]);
}

static void
conclude_ended_attempts(ckpt_schedule *schedule)
{
    int left;

    for (CURLMsg *message; (message = curl_multi_info_read(schedule->multi, &left));) {
        char *attempt = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        ckpt_request_conclude(schedule, (ckpt_http_attempt *)attempt, message->data.result);
    }
}

static void
take_back_offloaded(ckpt_schedule *schedule)
{
    for (ckpt_http_request *request; (request = ckpt_offloads_next(schedule->offloads));) {
        const ckpt_http_job *job = request->offload.job;
        ckpt_error *error = request->offload.error;

        request->offload.job = NULL;
        request->offload.error = NULL;
        if (request->loop.result) {
            ckpt_error_free(error);
            ckpt_request_finish(schedule, request, request->loop.result);
        } else if (error) {
            ckpt_request_abandon_all(schedule, request);
            ckpt_request_finish(schedule, request, error);
        } else {
            if (job->ended)
                job->ended(request);
            if (request->loop.queue == CKPT_ENDED) {
                ckpt_request_finish(schedule, request, NULL);
            } else if (request->loop.queue == CKPT_QUEUE_PREPARING) {
                ckpt_request_dequeue(schedule, request);
                request->loop.due_ms = ckpt_clock_ms();
                ckpt_request_move_to(schedule, request, (int)request->class, true);
            } else {
                ckpt_request_resume(schedule, request);
            }
        }
    }
}

static void
fail_active_for_lack_of_memory(ckpt_schedule *schedule)
{
    for (ckpt_http_request *request;
         (request = TAILQ_FIRST(&schedule->queues[CKPT_QUEUE_ACTIVE]));) {
        ckpt_error *error = NULL;

        (void)ckpt_no_memory(&error);
        ckpt_request_abandon_all(schedule, request);
        ckpt_request_finish(schedule, request, error);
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
    request->loop.queue = CKPT_UNQUEUED;
    request->offload.owner = schedule->offloads;
    ckpt_request_enqueue(schedule, request, request->delay_ms);
}

void
ckpt_schedule_run(ckpt_schedule *schedule)
{
    take_back_offloaded(schedule);

    bool curl_ran_out_of_memory = !ckpt_poller_drive(schedule->offloads->poller);
    conclude_ended_attempts(schedule);
    if (curl_ran_out_of_memory)
        fail_active_for_lack_of_memory(schedule);
    take_back_offloaded(schedule);
    ckpt_schedule_tick(schedule);
    start_waiting_requests(schedule);
}

void
ckpt_schedule_fail_at_exit(ckpt_schedule *schedule)
{
    for (int queue = 0; queue < CKPT_SCHEDULE_QUEUES; queue++) {
        for (ckpt_http_request *request; (request = TAILQ_FIRST(&schedule->queues[queue]));) {
            ckpt_error *error = NULL;

            request->in_doubt |= queue == CKPT_QUEUE_ACTIVE;
            ckpt_error_set(&error, CKPT_CANCELLED, "the process is exiting");
            ckpt_request_finish(schedule, request, error);
        }
    }
    take_back_offloaded(schedule);
}

void
ckpt_schedule_clear(ckpt_schedule *schedule)
{
    for (ckpt_http_attempt *attempt; (attempt = schedule->spare_attempts);) {
        schedule->spare_attempts = attempt->next_spare;
        ckpt_http_attempt_free(attempt);
    }
}
