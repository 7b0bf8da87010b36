/* Starts test/harness/proxy.py between the plugin and the S3 server, and sends it commands. */
#ifndef TEST_SUPPORT_PROXY_H
#define TEST_SUPPORT_PROXY_H

#include "bytes.h"

typedef struct test_proxy {
    const char *url;
    int control; /* A socket: the proxy's standard input and output. */
} test_proxy;

/* It runs as the fixture's peer. Skips the test unless the server is plain HTTP on loopback. */
test_proxy start_proxy(fixture *f);

/* From now on pass nothing to the server, until `count` requests are waiting at the same time. */
void proxy_gather(const test_proxy *proxy, size_t count);
#define proxy_hold(proxy) proxy_gather(proxy, SIZE_MAX)

/* Returns once the store has acted on the held requests, so that later ones cannot overtake them.
 */
#define proxy_release(proxy) proxy_gather(proxy, 0)

/* The requests passed to the server since the last call, with their bodies, and then a NUL. */
bytes proxy_take_requests(fixture *f, const test_proxy *proxy);

/* Send one such request to the server again, as a late duplicate, and give the HTTP status. */
long proxy_replay(const test_proxy *proxy, bytes request);

#endif
