#include "http/client.h"

#include "base/process.h"
#include "base/text.h"
#include "http/loop.h"

#include <stdlib.h>

/* A loop takes this many transfers before the next one is used. Light work thus stays on one thread
 * and its open connections. */
enum { BUSY_LOAD = 8 };

struct ckpt_http_client {
    const ckpt_options *options;
    const ckpt_http_route *route;
    ckpt_workers *workers;
    ckpt_observer *observer;
    size_t connections;
    size_t most; /* Loops start when they are needed. */

    pthread_mutex_t mutex; /* For starting one. */
    atomic_size_t count;
    ckpt_http_loop *loops[];
};

static size_t
share_of(const ckpt_http_client *client, size_t index)
{
    return (client->connections + index) / client->most;
}

static ckpt_status
start_loop(ckpt_http_client *client, size_t index, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    pthread_mutex_lock(&client->mutex);
    if (client->count == index) {
        status =
            ckpt_http_loop_new(client->options, client->route, client->workers, client->observer,
                               share_of(client, index), &client->loops[index], error);
        client->count += status == CKPT_OK;
    }
    pthread_mutex_unlock(&client->mutex);
    return status;
}

ckpt_status
ckpt_http_client_new(const ckpt_options *options, const ckpt_http_route *route,
                     ckpt_workers *workers, ckpt_observer *observer, ckpt_http_client **client,
                     ckpt_error **error)
{
    /* A connection takes up to four descriptors while its host name is looked up. */
    size_t connections = ckpt_descriptor_share(4, options->max_connections);
    size_t most = ckpt_min(options->io_threads, connections);
    ckpt_http_client *made = calloc(1, sizeof *made + most * sizeof(ckpt_http_loop *));

    if (!made)
        return ckpt_no_memory(error);
    *made = (ckpt_http_client){options, route, workers, observer, connections, .most = most};
    pthread_mutex_init(&made->mutex, NULL);

    ckpt_status status = start_loop(made, 0, error);
    if (status == CKPT_OK)
        *client = made;
    else
        ckpt_http_client_free(made);
    return status;
}

/* If another loop cannot be started, those that run do the work. */
static ckpt_http_loop *
choose_loop(ckpt_http_client *client, const ckpt_http_request *request)
{
    bool moves_state = request->class == CKPT_HTTP_BULK || request->class == CKPT_HTTP_DISK;
    ckpt_http_loop *idlest = client->loops[0];

    for (size_t i = 0; i < client->most; i++) {
        if (i == client->count && start_loop(client, i, NULL) != CKPT_OK)
            break;

        size_t load = ckpt_http_loop_load(client->loops[i]);
        if (load < ckpt_min(share_of(client, i), moves_state ? BUSY_LOAD : SIZE_MAX) ||
            request->class == CKPT_HTTP_URGENT)
            return client->loops[i];
        if (load < ckpt_http_loop_load(idlest))
            idlest = client->loops[i];
    }
    return idlest;
}

void
ckpt_http_submit(ckpt_http_client *client, ckpt_http_request *request)
{
    ckpt_http_loop_submit(choose_loop(client, request), request);
}

void
ckpt_http_client_free(ckpt_http_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < client->count; i++)
        ckpt_http_loop_free(client->loops[i]);
    pthread_mutex_destroy(&client->mutex);
    free(client);
}
