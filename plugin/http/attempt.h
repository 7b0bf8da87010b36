/* One attempt at a request, on a libcurl handle that later attempts reuse. */
#ifndef CKPT_HTTP_ATTEMPT_H
#define CKPT_HTTP_ATTEMPT_H

#include "config/options.h"
#include "http/trust.h"

typedef struct ckpt_http_attempt {
    CURL *curl;
    struct ckpt_http_attempt *next_spare;

    ckpt_http_request *request;
    ckpt_http_exchange exchange;
    struct curl_slist *header_lines;
    uint64_t body_left;
    size_t read_bytes;  /* How much of its current read libcurl has handed over, */
    uintptr_t read_end; /* and where that ends. */
    ckpt_trust trust;
    bool has_proxy;          /* A proxy is set, though no_proxy may still bypass it. */
    bool connected;          /* From here on the server may have seen the request. */
    ckpt_error *refusal;     /* A failure on our side, which a retry would not fix. */
    bool can_abandon_lookup; /* Removing it does not wait for getaddrinfo(). */
    uint64_t started_ms;
    uint64_t resolved_ms;   /* When the DNS look-up ended; 0 if it has opened no socket. */
    uint64_t paused_at_ms;  /* 0 unless it is paused, waiting for the handler's job. */
    uint64_t paused_for_ms; /* In all, not counting the current pause. */
    bool is_disk_bound;     /* It has spent most of its time paused. */
    uint64_t moved;         /* Bytes sent and received, as of `moved_ms`. */
    uint64_t moved_ms;
    char curl_message[CURL_ERROR_SIZE];
} ckpt_http_attempt;

/* Returns NULL when out of memory. */
ckpt_http_attempt *ckpt_http_attempt_new(void);

/* Has the request's handler build the attempt, and sets up the libcurl handle for it. */
ckpt_status ckpt_http_attempt_prepare(ckpt_http_attempt *attempt, ckpt_http_request *request,
                                      const ckpt_options *options, const ckpt_http_route *route,
                                      ckpt_trust trust, ckpt_error **error);

/* The length of "scheme://host:port" at the start of `url`. */
int ckpt_http_origin_length(const char *url);

/* Ends a pause, if any. The handler may run, and pause it again. After a failure, libcurl has
 * dropped bytes, so the caller must end the attempt. */
CURLcode ckpt_http_attempt_resume(ckpt_http_attempt *attempt);

/* How long it has been paused, in all. */
uint64_t ckpt_http_attempt_paused_ms(const ckpt_http_attempt *attempt, uint64_t now_ms);

/* Brings `moved`, `moved_ms` and the request's `progress_ms` up to date. */
void ckpt_http_attempt_measure(ckpt_http_attempt *attempt, uint64_t now_ms);

/* Classifies an attempt that libcurl has ended with `result`. */
ckpt_http_verdict ckpt_http_attempt_classify(ckpt_http_attempt *attempt, CURLcode result,
                                             ckpt_error **error);

/* Makes the attempt ready for another request. Calls nothing in libcurl that could use TLS. */
void ckpt_http_attempt_reset(ckpt_http_attempt *attempt);
void ckpt_http_attempt_free(ckpt_http_attempt *attempt);

#endif
