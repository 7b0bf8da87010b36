/* Loopback ports that serve nothing. The test holds each, so no other program can take it. */
#ifndef TEST_SUPPORT_ENDPOINT_H
#define TEST_SUPPORT_ENDPOINT_H

#include "fixture.h"

/* A PUT to SeaweedFS makes the bucket, unless its name has a prefix that S3 reserves. */
#define MISSING_BUCKET "xn--no-such-bucket"

typedef struct endpoint {
    const char *url;
    int socket;
} endpoint;

/* Refuses every connection. */
endpoint closed_endpoint(fixture *f);

/* Accepts connections and never answers. Its socket polls as readable once a client has
 * connected. */
endpoint silent_endpoint(fixture *f);

typedef struct failing_store {
    const char *root;
    ckpt_storage *storage;
    ckpt_status status;
} failing_store;

/* S3 storages with a closed endpoint, a wrong secret and a missing bucket, each with the status
 * that its calls must give. This skips the test on a store that takes any secret. */
enum { FAILING_STORES = 3 };
const failing_store *failing_stores(fixture *f);

#endif
