/* Runs requests' blocking jobs on worker threads, and returns the requests to their loop. */
#ifndef CKPT_HTTP_OFFLOAD_H
#define CKPT_HTTP_OFFLOAD_H

#include "http/poller.h"
#include "http/request.h"

#include <pthread.h>

typedef struct ckpt_offloads {
    ckpt_workers *workers;
    ckpt_poller *poller;
    pthread_mutex_t mutex;
    STAILQ_HEAD(, ckpt_http_request) returned;
} ckpt_offloads;

void ckpt_offloads_init(ckpt_offloads *offloads, ckpt_workers *workers, ckpt_poller *poller);

/* For the loop: the next request whose job has run, or NULL. */
ckpt_http_request *ckpt_offloads_next(ckpt_offloads *offloads);

void ckpt_offloads_destroy(ckpt_offloads *offloads);

#endif
