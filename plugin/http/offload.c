#include "http/offload.h"

#include "base/assert.h"

void
ckpt_offloads_init(ckpt_offloads *offloads, ckpt_workers *workers, ckpt_poller *poller)
{
    offloads->workers = workers;
    offloads->poller = poller;
    pthread_mutex_init(&offloads->mutex, NULL);
    STAILQ_INIT(&offloads->quick);
    STAILQ_INIT(&offloads->returned);
}

static void
run_and_return(ckpt_http_request *request, bool wakes)
{
    ckpt_offloads *offloads = request->offload.owner;

    request->offload.job->run(request, &request->offload.error);

    /* Wake under the lock: once the loop has the request back, the loop may be freed. */
    pthread_mutex_lock(&offloads->mutex);
    if (wakes && STAILQ_EMPTY(&offloads->returned))
        ckpt_poller_wake(offloads->poller);
    STAILQ_INSERT_TAIL(&offloads->returned, request, offload.link);
    pthread_mutex_unlock(&offloads->mutex);
}

static void
run_job(void *request)
{
    run_and_return(request, true);
}

void
ckpt_offloads_run(ckpt_http_request *request)
{
    run_and_return(request, false);
}

ckpt_http_request *
ckpt_offloads_take_quick(ckpt_offloads *offloads)
{
    ckpt_http_request *request = STAILQ_FIRST(&offloads->quick);

    if (request) {
        STAILQ_REMOVE_HEAD(&offloads->quick, offload.link);
        request->offload.is_held = false;
    }
    return request;
}

void
ckpt_offloads_post_quick(ckpt_offloads *offloads)
{
    for (ckpt_http_request *request; (request = ckpt_offloads_take_quick(offloads));)
        ckpt_workers_post(offloads->workers, &request->offload.work, 0);
}

void
ckpt_http_offload(ckpt_http_request *request, const ckpt_http_job *job)
{
    CKPT_ASSERT(!ckpt_http_is_offloaded(request));
    request->offload.job = job;
    request->offload.work = (ckpt_work){.run = run_job, .context = request};
    request->offload.is_held = job->is_quick && request->offload.owner->holds_quick;
    if (request->offload.is_held)
        STAILQ_INSERT_TAIL(&request->offload.owner->quick, request, offload.link);
    else
        ckpt_workers_post(request->offload.owner->workers, &request->offload.work, 0);
}

ckpt_http_request *
ckpt_offloads_next(ckpt_offloads *offloads)
{
    pthread_mutex_lock(&offloads->mutex);
    ckpt_http_request *request = STAILQ_FIRST(&offloads->returned);
    if (request)
        STAILQ_REMOVE_HEAD(&offloads->returned, offload.link);
    pthread_mutex_unlock(&offloads->mutex);
    return request;
}

void
ckpt_offloads_destroy(ckpt_offloads *offloads)
{
    pthread_mutex_destroy(&offloads->mutex);
}
