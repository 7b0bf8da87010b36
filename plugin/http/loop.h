/* One event loop: a thread that drives its connections and its schedule of requests. */
#ifndef CKPT_HTTP_LOOP_H
#define CKPT_HTTP_LOOP_H

#include "base/observer.h"
#include "config/options.h"
#include "http/request.h"

typedef struct ckpt_http_loop ckpt_http_loop;

ckpt_status ckpt_http_loop_new(const ckpt_options *options, const ckpt_http_route *route,
                               ckpt_workers *workers, ckpt_observer *observer, size_t connections,
                               ckpt_http_loop **loop, ckpt_error **error);

/* These two are for any thread. The load is the number of unfinished requests. */
void ckpt_http_loop_submit(ckpt_http_loop *loop, ckpt_http_request *request);
size_t ckpt_http_loop_load(const ckpt_http_loop *loop);

void ckpt_http_loop_free(ckpt_http_loop *loop);

#endif
