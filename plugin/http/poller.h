/* libcurl's multi handle on epoll, so that a wake-up costs the same for any number of sockets. */
#ifndef CKPT_HTTP_POLLER_H
#define CKPT_HTTP_POLLER_H

#include "base/error.h"

#include <curl/curl.h>
#include <sys/epoll.h>

typedef struct {
    CURLM *multi;
    int epoll_fd;
    int wake_fd;
    uint64_t curl_due_ms; /* UINT64_MAX: libcurl has no timer set. */
    struct epoll_event events[64];
    int event_count;
} ckpt_poller;

/* Call ckpt_poller_close() even on failure. */
ckpt_status ckpt_poller_open(ckpt_poller *poller, size_t kept_connections, ckpt_error **error);

/* Blocks until a socket is ready, a wake-up, libcurl's timer or `until_ms`. */
void ckpt_poller_wait(ckpt_poller *poller, uint64_t until_ms);

/* Lets libcurl act on what the last wait found. False means that it ran out of memory: every
 * transfer has to be removed before the next call, or libcurl may crash. */
bool ckpt_poller_drive(ckpt_poller *poller);

/* May be called from any thread. */
void ckpt_poller_wake(ckpt_poller *poller);

/* Closes the connections, which may write to them: SIGPIPE must be blocked if there are any. */
void ckpt_poller_disconnect(ckpt_poller *poller);
void ckpt_poller_close(ckpt_poller *poller);

#endif
