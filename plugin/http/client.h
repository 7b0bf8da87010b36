/*
 * The HTTP client: event loops, each on a thread of its own, that own the connections and carry a
 * request through as many attempts as its deadline allows. A handler builds and judges each
 * attempt. All of its functions for one request run on one loop's thread.
 */
#ifndef CKPT_HTTP_CLIENT_H
#define CKPT_HTTP_CLIENT_H

#include "base/observer.h"
#include "config/options.h"
#include "http/fields.h"
#include "http/pace.h"

#include <sys/queue.h>

typedef struct ckpt_http_client ckpt_http_client;
typedef struct ckpt_http_request ckpt_http_request;

/* How servers are reached. Any of it may be NULL. */
typedef struct {
    const char *ca_bundle;
    const char *proxies[2]; /* For http:// and https://. */
    const char *no_proxy;
} ckpt_http_route;

/* One attempt: what is sent, and what came back. */
typedef struct {
    const char *method;
    ckpt_buffer url;
    ckpt_fields headers;
    bool has_body;
    uint64_t body_length;
    bool postponed;       /* Nothing can be sent yet: prepare it again in a moment. */
    bool direct;          /* Never through a proxy. */
    bool secret_path;     /* Of the URL, only the host may be logged. */
    bool stream_reply;    /* A 2xx body goes to the handler's receive(), not to `reply`. */
    uint64_t reply_limit; /* The most bytes that `reply` may take. */

    long status;
    ckpt_fields reply_headers;
    ckpt_buffer reply;

    /* The handler's, zeroed at first. */
    _Alignas(max_align_t) char scratch[128];
} ckpt_http_exchange;

typedef enum {
    CKPT_HTTP_FINAL,     /* The request is over: a failure if the error is set. */
    CKPT_HTTP_AGAIN,     /* Not applied, and something was learnt: send it again at once. */
    CKPT_HTTP_RETRY,     /* A passing fault, which the error describes. */
    CKPT_HTTP_THROTTLED, /* Likewise, and the server wants a slower pace. */
} ckpt_http_verdict;

typedef struct {
    /* Fills in what is sent. */
    ckpt_status (*prepare)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                           ckpt_error **error);
    /* Gives the next `size` bytes of the body. */
    ckpt_status (*send)(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data,
                        size_t size, ckpt_error **error);
    ckpt_status (*receive)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                           const char *data, size_t size, ckpt_error **error);
    /* Judges a reply that arrived whole. */
    ckpt_http_verdict (*classify)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                                  ckpt_error **error);
    /* Called once, last. It takes over `error`, which is NULL after a success. */
    void (*done)(ckpt_http_request *request, ckpt_error *error);
} ckpt_http_handler;

/* What to do about an attempt that is far slower than its fellows. */
typedef enum {
    CKPT_HTTP_WAIT,
    CKPT_HTTP_RESEND, /* Abandon it, and send another. */
    CKPT_HTTP_RACE,   /* Send another beside it, so the handler sees two at once. */
} ckpt_http_hedging;

/* The submitter owns it. It starts zeroed. */
struct ckpt_http_request {
    const ckpt_http_handler *handler;
    const atomic_bool *cancelled; /* May be NULL. The loop looks at it every few milliseconds. */
    atomic_bool *server_answered; /* Until this is set, faults are taken for a wrong address. */
    uint64_t deadline_ms;         /* With 0, it ends after `timeout` without progress. */
    uint64_t delay_ms;            /* Before the first attempt. */
    uint64_t bulk_bytes;          /* State that it moves. Requests that move none go first. */
    ckpt_pace_kind pace_kind;
    ckpt_http_hedging hedging;
    bool jumps_queue;    /* Others wait for it, so it waits for no free connection. */
    bool single_attempt; /* End with CKPT_OUTCOME_UNKNOWN rather than send it twice. */
    bool slow_server;    /* The server may work in silence for long. */
    bool outlast_cancel; /* Once all is sent, a cancel waits a moment for the reply. */

    /* An attempt may have reached the server, and no reply told what became of it. */
    bool in_doubt;

    struct {
        TAILQ_ENTRY(ckpt_http_request) link;
        struct ckpt_http_attempt *attempt;
        struct ckpt_http_attempt *earlier_attempt; /* One that `attempt` races. */
        unsigned hedges;
        ckpt_error *last_fault;
        unsigned failures;
        bool connection_broke;
        uint64_t due_ms;
        uint64_t progress_ms; /* When an attempt last got further than all before it. */
        uint64_t max_moved;
        uint64_t cancelled_ms;
    } loop;
};

/* The time in a reply's header such as Date, or 0. */
int64_t ckpt_http_header_time_us(const ckpt_http_exchange *exchange, const char *name);

/* `options`, `route` and `observer` must outlive the client. */
ckpt_status ckpt_http_client_new(const ckpt_options *options, const ckpt_http_route *route,
                                 ckpt_observer *observer, ckpt_http_client **client,
                                 ckpt_error **error);

/* For any thread, the loop's included. */
void ckpt_http_submit(ckpt_http_client *client, ckpt_http_request *request);

/* No request may be unfinished. */
void ckpt_http_client_free(ckpt_http_client *client);

#endif
