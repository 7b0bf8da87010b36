/* One small request, for a caller that blocks until its reply. */
#ifndef CKPT_HTTP_FETCH_H
#define CKPT_HTTP_FETCH_H

#include "http/client.h"

/* Zero-initialize. All but the URL's host may be secret, so it is never logged. */
typedef struct {
    const char *method;
    ckpt_buffer url;
    ckpt_fields headers;
    ckpt_buffer body;
    bool direct; /* Never through a proxy. */
    uint64_t timeout_ms;
    uint64_t reply_limit;

    long status;
    ckpt_buffer reply;
    int64_t server_time_ms; /* Unix time by the server's clock, else ours. Errs on the late side. */
} ckpt_http_fetch;

/*
 * Retries HTTP 408, 429 and 5xx. Any other status gives CKPT_OK, so check `fetch->status`. Blocks,
 * so never call it on an event loop.
 */
ckpt_status ckpt_http_fetch_run(ckpt_http_client *client, ckpt_http_fetch *fetch,
                                const atomic_bool *cancelled, ckpt_error **error);
/* Wipes `url`, `body` and `reply`, and frees everything. */
void ckpt_http_fetch_clear(ckpt_http_fetch *fetch);

#endif
