/* A request's state transitions on its loop. schedule.c and watch.c decide when they happen. */
#ifndef CKPT_HTTP_LIFECYCLE_H
#define CKPT_HTTP_LIFECYCLE_H

#include "base/observer.h"
#include "http/attempt.h"
#include "http/offload.h"

/* A request waits for a connection in the queue of its class. These are its other states. */
enum {
    CKPT_QUEUE_DELAYED = CKPT_HTTP_URGENT + 1, /* Waiting for its delay or back-off to pass. */
    CKPT_QUEUE_PREPARING, /* It waits for a job that its handler's prepare() has offloaded. */
    CKPT_QUEUE_ACTIVE,    /* It has one attempt, or two. */
    CKPT_SCHEDULE_QUEUES,
    CKPT_UNQUEUED = CKPT_SCHEDULE_QUEUES,
    CKPT_ENDED, /* Finished, but `done` is waiting for its offloaded job. */
};

typedef TAILQ_HEAD(ckpt_request_queue, ckpt_http_request) ckpt_request_queue;

typedef struct {
    const ckpt_options *options;
    const ckpt_http_route *route;
    ckpt_observer *observer;
    ckpt_offloads *offloads;
    CURLM *multi;
    atomic_size_t unfinished; /* Incremented by submitters, on their own threads. */

    ckpt_request_queue queues[CKPT_SCHEDULE_QUEUES];
    ckpt_pace pace;
    bool is_crowded; /* The limit kept requests waiting in the last turn. */
    size_t attempts;
    size_t disk_bound_attempts;
    size_t preparing; /* Requests whose job has to end before they can be sent. */
    ckpt_trust trust;
    uint64_t lookup_ms; /* How long the last look-up of a host name took. */
    ckpt_http_attempt *spare_attempts;
    uint64_t next_tick_ms; /* When ckpt_schedule_tick() is next due, if requests are unfinished. */
} ckpt_schedule;

/* Puts a request that is in no queue into `queue`. */
void ckpt_request_move_to(ckpt_schedule *schedule, ckpt_http_request *request, int queue,
                          bool at_front);

/* Takes it out of its queue, if it is in one. */
void ckpt_request_dequeue(ckpt_schedule *schedule, ckpt_http_request *request);

/* Queues the request to wait for a connection, after `delay_ms`. */
void ckpt_request_enqueue(ckpt_schedule *schedule, ckpt_http_request *request, uint64_t delay_ms);

/* Begins the first attempt of a request that is in no queue. It may end or be requeued instead. */
void ckpt_request_start(ckpt_schedule *schedule, ckpt_http_request *request);

/* Starts one more attempt, unless preparing it fails or the handler postpones it. */
ckpt_status ckpt_request_launch(ckpt_schedule *schedule, ckpt_http_request *request,
                                ckpt_error **error);

/* Acts on an attempt that libcurl has ended with `result`. The request may be gone afterwards. */
void ckpt_request_conclude(ckpt_schedule *schedule, ckpt_http_attempt *attempt, CURLcode result);

/* Unpauses its attempts. The request may be gone afterwards. */
void ckpt_request_resume(ckpt_schedule *schedule, ckpt_http_request *request);

/* Drops attempts without waiting for a reply. A request with no attempt left is in no queue. */
void ckpt_request_abandon(ckpt_schedule *schedule, ckpt_http_attempt *attempt);
void ckpt_request_abandon_all(ckpt_schedule *schedule, ckpt_http_request *request);

/* Requeues the request, or ends it if it must not be resent. Takes ownership of `fault`. */
void ckpt_request_retry(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *fault);

/* Ends the request, taking ownership of `error`. If a job is running, call again once it ends. */
void ckpt_request_finish(ckpt_schedule *schedule, ckpt_http_request *request, ckpt_error *error);

#endif
