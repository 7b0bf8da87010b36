/* An HTTP request, and the handler callbacks that build its attempts and classify replies. */
#ifndef CKPT_HTTP_REQUEST_H
#define CKPT_HTTP_REQUEST_H

#include "base/workers.h"
#include "http/fields.h"
#include "http/pace.h"

#include <stdatomic.h>

/* The most that libcurl asks of a handler at once, and the most that it reads from a socket. */
enum { CKPT_HTTP_SEND_BYTES = 256 * 1024, CKPT_HTTP_RECEIVE_BYTES = 128 * 1024 };

typedef struct ckpt_http_request ckpt_http_request;

/* The proxies and CA bundle for reaching servers. Any field may be NULL. */
typedef struct {
    const char *ca_bundle;
    const char *proxies[2]; /* For http:// and https://. */
    const char *no_proxy;
} ckpt_http_route;

/* One attempt: what is sent, and what came back. */
typedef struct {
    /* Set by the handler's prepare(). */
    const char *method;
    ckpt_buffer url;
    ckpt_fields headers;
    bool has_body;
    uint64_t body_length;
    uint64_t resumed_at;  /* The bytes of the reply that earlier attempts have delivered. */
    bool postponed;       /* Cannot send yet: call prepare() again soon, or after its job. */
    bool direct;          /* Never through a proxy. */
    bool secret_path;     /* Only the URL's host may be logged. */
    bool stream_reply;    /* A 2xx body goes to the handler's receive(), not to `reply`. */
    uint64_t reply_limit; /* The most bytes that `reply` may take. */

    /* Set by the handler's receive(), and cleared when its offloaded job ends. */
    bool deferred;  /* The handler took none of these bytes: deliver them again. */
    bool congested; /* The handler took them, but reading from the socket must pause. */

    bool is_satisfied; /* Set by receive(): drop the rest of the reply, and classify it. */

    /* Set by the loop. */
    bool superseded; /* A later attempt races this one. */
    long status;
    ckpt_fields reply_headers;
    ckpt_buffer reply;

    /* For the handler's own state. Starts zeroed. */
    _Alignas(max_align_t) char scratch[128];
} ckpt_http_exchange;

typedef enum {
    CKPT_HTTP_FINAL,     /* The request is over. It failed if the error is set. */
    CKPT_HTTP_AGAIN,     /* The server did not apply it. Send a corrected one at once. */
    CKPT_HTTP_RETRY,     /* A transient fault, which the error describes. */
    CKPT_HTTP_THROTTLED, /* Likewise, and the server wants fewer requests. */
    CKPT_HTTP_REFUSED,   /* As CKPT_HTTP_RETRY, but the server surely did not apply it. */
} ckpt_http_verdict;

typedef struct {
    /* Fills in what is sent. */
    ckpt_status (*prepare)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                           ckpt_error **error);
    /* Supplies up to *size bytes of the body, and sets *size. Setting 0 pauses the attempt. */
    ckpt_status (*send)(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data,
                        size_t *size, ckpt_error **error);
    ckpt_status (*receive)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                           const char *data, size_t size, ckpt_error **error);
    /* Classifies a reply that arrived in full. */
    ckpt_http_verdict (*classify)(ckpt_http_request *request, ckpt_http_exchange *exchange,
                                  ckpt_error **error);
    /* Called once, last, with no job running. Takes ownership of `error`; NULL means success. */
    void (*done)(ckpt_http_request *request, ckpt_error *error);
} ckpt_http_handler;

/* Waiting requests are queued by class, so that none waits behind a slower class. */
typedef enum {
    CKPT_HTTP_SMALL,  /* It gets the next free connection. */
    CKPT_HTTP_BULK,   /* It moves state. */
    CKPT_HTTP_DISK,   /* It moves state from or to a local disk, which may be slow. */
    CKPT_HTTP_URGENT, /* It starts at once, on an extra connection if need be. */
} ckpt_http_class;

/* How to hedge an attempt that is far slower than similar requests. */
typedef enum {
    CKPT_HTTP_WAIT,
    CKPT_HTTP_RESEND,        /* Abandon it, and send another. */
    CKPT_HTTP_RESEND_UNSENT, /* Likewise, but only while the server cannot have its whole body. */
    CKPT_HTTP_RACE,          /* Send another beside it, so the handler sees two at once. */
} ckpt_http_hedging;

/* Blocking work that a handler offloads to a worker thread. */
typedef struct {
    /* Runs on a worker, concurrently with the handler on the loop. A failure ends the request. */
    ckpt_status (*run)(ckpt_http_request *request, ckpt_error **error);
    /* Optional. Runs on the loop afterwards, unless the request failed. May offload again. */
    void (*ended)(ckpt_http_request *request);
    bool is_quick; /* It seldom waits, so the loop's own thread may run it; see loop.c. */
} ckpt_http_job;

/* One request, across all its attempts. The submitter zero-initializes and owns it. */
struct ckpt_http_request {
    const ckpt_http_handler *handler;
    const atomic_bool *cancelled; /* May be NULL. The loop polls it every few milliseconds. */
    atomic_bool *server_answered; /* While false, the address may be wrong, so retries are few. */
    uint64_t deadline_ms;         /* With 0, it ends after `timeout` without progress. */
    uint64_t delay_ms;            /* Before the first attempt. */
    uint64_t bulk_bytes;          /* The bytes of state that it moves. */
    ckpt_http_class class;
    ckpt_pace_kind pace_kind;
    ckpt_http_hedging hedging;
    bool single_attempt; /* End with CKPT_OUTCOME_UNKNOWN rather than send it twice. */
    bool slow_server;    /* The server may be silent for long while it works. */
    bool outlast_cancel; /* If fully sent, a cancel waits briefly for the reply. */

    /* An attempt may have reached the server, and no reply told whether it was applied. */
    bool in_doubt;

    /* Private to http/. */
    struct {
        int queue;
        TAILQ_ENTRY(ckpt_http_request) link;
        struct ckpt_http_attempt *attempt;
        struct ckpt_http_attempt *earlier_attempt; /* The older attempt in a race. */
        unsigned hedges;
        ckpt_error *last_fault;
        unsigned failures;
        bool connection_broke;
        bool repeated_lookup;
        uint64_t due_ms;
        uint64_t progress_ms; /* When an attempt last moved more bytes than any before. */
        uint64_t max_moved;
        uint64_t cancelled_ms;
        ckpt_error *result; /* Kept here if it ends while a job is under way. */
    } loop;
    struct {
        struct ckpt_offloads *owner;
        const ckpt_http_job *job; /* NULL unless one is under way. */

        bool is_held; /* It is quick, and has not begun: it waits for the end of the turn. */
        ckpt_work work;
        ckpt_error *error;
        STAILQ_ENTRY(ckpt_http_request) link;
    } offload;
};

/* Called by handlers. A request has one job at a time; its paused attempts resume afterwards. */
void ckpt_http_offload(ckpt_http_request *request, const ckpt_http_job *job);

static inline bool
ckpt_http_is_offloaded(const ckpt_http_request *request)
{
    return request->offload.job != NULL;
}

/* The Unix time in a reply header such as Date, or 0 if it is missing or malformed. */
int64_t ckpt_http_header_time_us(const ckpt_http_exchange *exchange, const char *name);

#endif
