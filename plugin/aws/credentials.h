/* One set of AWS credentials: immutable and reference-counted. */
#ifndef CKPT_AWS_CREDENTIALS_H
#define CKPT_AWS_CREDENTIALS_H

#include "base/json.h"

#include <stdatomic.h>

typedef struct {
    const char *access_key_id; /* NULL: requests go unsigned. */
    const char *secret_access_key;
    const char *session_token; /* May be NULL. */
    const char *region;        /* The EC2 instance's region, if they came from one; else NULL. */
    int64_t lifetime_ms;       /* Time to expiry when they were obtained; INT64_MAX for never. */
    atomic_size_t references;
} ckpt_credentials;

/*
 * Copies and trims `keys`, which must have an id and a secret, and be safe to put in a header.
 * `now_ms` is Unix time by the issuer's clock. `region` may be NULL.
 */
ckpt_status ckpt_credentials_new(const ckpt_keys *keys, int64_t now_ms, const char *region,
                                 ckpt_credentials **credentials, ckpt_error **error);

/* Reads the JSON that the container and instance services and a credential process give. */
ckpt_status ckpt_credentials_from_json(const char *text, size_t length, int64_t now_ms,
                                       const char *region, ckpt_credentials **credentials,
                                       ckpt_error **error);

/* Reads `text`, which may be NULL, into keys->expires_ms. */
ckpt_status ckpt_keys_set_expiry(ckpt_keys *keys, const char *text, ckpt_error **error);

/* The same for a member that may be absent or null, or a number of seconds or milliseconds. */
ckpt_status ckpt_keys_set_expiry_from_json(ckpt_keys *keys, const cJSON *object, const char *name,
                                           ckpt_error **error);

ckpt_credentials *ckpt_credentials_retain(ckpt_credentials *credentials);
void ckpt_credentials_release(ckpt_credentials *credentials);

#endif
