/* Runs requests' blocking jobs on worker threads, and returns the requests to their loop. */
#ifndef CKPT_HTTP_OFFLOAD_H
#define CKPT_HTTP_OFFLOAD_H

#include "http/poller.h"
#include "http/request.h"

#include <pthread.h>

typedef struct ckpt_offloads {
    ckpt_workers *workers;
    ckpt_poller *poller;
    bool holds_quick;                       /* Keep quick jobs for the loop's thread, */
    STAILQ_HEAD(, ckpt_http_request) quick; /* in here. */

    pthread_mutex_t mutex;
    STAILQ_HEAD(, ckpt_http_request) returned;
} ckpt_offloads;

void ckpt_offloads_init(ckpt_offloads *offloads, ckpt_workers *workers, ckpt_poller *poller);

/* The next of the quick jobs, or NULL. The caller must run it. */
ckpt_http_request *ckpt_offloads_take_quick(ckpt_offloads *offloads);

/* Runs a quick job on this thread, and does not wake the loop. */
void ckpt_offloads_run(ckpt_http_request *request);

/* Hands the quick jobs that are held to the workers. */
void ckpt_offloads_post_quick(ckpt_offloads *offloads);

/* For the loop: the next request whose job has run, or NULL. */
ckpt_http_request *ckpt_offloads_next(ckpt_offloads *offloads);

void ckpt_offloads_destroy(ckpt_offloads *offloads);

#endif
