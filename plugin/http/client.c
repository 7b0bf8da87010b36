#include "http/client.h"

#include "base/process.h"
#include "base/text.h"
#include "http/loop.h"

#include <stdlib.h>

struct ckpt_http_client {
    size_t count;
    ckpt_http_loop *loops[];
};

ckpt_status
ckpt_http_client_new(const ckpt_options *options, const ckpt_http_route *route,
                     ckpt_workers *workers, ckpt_observer *observer, ckpt_http_client **client,
                     ckpt_error **error)
{
    /* A connection takes up to four descriptors while its host name is looked up. */
    size_t connections = ckpt_descriptor_share(4, options->max_connections);
    size_t count = ckpt_min(options->io_threads, connections);
    ckpt_http_client *made = calloc(1, sizeof *made + count * sizeof(ckpt_http_loop *));
    ckpt_status status = CKPT_OK;

    if (!made)
        return ckpt_no_memory(error);
    while (status == CKPT_OK && made->count < count) {
        size_t share = (connections + made->count) / count;

        status = ckpt_http_loop_new(options, route, workers, observer, share,
                                    &made->loops[made->count], error);
        made->count += status == CKPT_OK;
    }
    if (status == CKPT_OK)
        *client = made;
    else
        ckpt_http_client_free(made);
    return status;
}

void
ckpt_http_submit(ckpt_http_client *client, ckpt_http_request *request)
{
    ckpt_http_loop *idlest = client->loops[0];

    for (size_t i = 1; i < client->count; i++) {
        if (ckpt_http_loop_load(client->loops[i]) < ckpt_http_loop_load(idlest))
            idlest = client->loops[i];
    }
    ckpt_http_loop_submit(idlest, request);
}

void
ckpt_http_client_free(ckpt_http_client *client)
{
    for (size_t i = 0; client && i < client->count; i++)
        ckpt_http_loop_free(client->loops[i]);
    free(client);
}
