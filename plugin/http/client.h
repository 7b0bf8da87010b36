/*
 * The HTTP client. Each event loop has a thread, owns some connections, and carries a request
 * through as many attempts as its deadline allows. The request's handler builds each attempt and
 * classifies its reply. A handler runs on the loop, so it must never wait: it hands disk work to a
 * worker with ckpt_http_offload(), and its attempt is paused meanwhile.
 */
#ifndef CKPT_HTTP_CLIENT_H
#define CKPT_HTTP_CLIENT_H

#include "base/observer.h"
#include "base/workers.h"
#include "config/options.h"
#include "http/request.h"

typedef struct ckpt_http_client ckpt_http_client;

/* The first four arguments must outlive the client. `workers` run what handlers offload. */
ckpt_status ckpt_http_client_new(const ckpt_options *options, const ckpt_http_route *route,
                                 ckpt_workers *workers, ckpt_observer *observer,
                                 ckpt_http_client **client, ckpt_error **error);

/* May be called from any thread, including a loop's. */
void ckpt_http_submit(ckpt_http_client *client, ckpt_http_request *request);

/* Every request must have ended. */
void ckpt_http_client_free(ckpt_http_client *client);

#endif
