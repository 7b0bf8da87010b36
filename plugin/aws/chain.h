/*
 * Chooses the source of credentials, in the order of AWS's Java SDK. The first configured source is
 * used even if it later fails: falling back to the next would silently switch identity.
 */
#ifndef CKPT_AWS_CHAIN_H
#define CKPT_AWS_CHAIN_H

#include "aws/environment.h"

typedef enum {
    CKPT_KEYS_MISSING,
    CKPT_KEYS_ANONYMOUS,
    CKPT_KEYS_FIXED,        /* Uses `keys`. */
    CKPT_KEYS_HOST,         /* Uses the options' `host_keys` callback. */
    CKPT_KEYS_WEB_IDENTITY, /* Uses `token_file` and the role fields. */
    CKPT_KEYS_ROLE,         /* Uses `base` and the role fields. */
    CKPT_KEYS_PROCESS,      /* Uses `command`. */
    CKPT_KEYS_CONTAINER,    /* Uses `url`, and `token_file` or `token` if set. */
    CKPT_KEYS_INSTANCE,     /* Uses `url` and `timeout_ms`. */
} ckpt_key_source_kind;

typedef struct ckpt_key_source {
    ckpt_key_source_kind kind;
    const char *description; /* For messages. */
    const char *passed_over; /* For MISSING and INSTANCE: names the sources that were empty. */
    ckpt_keys keys;
    const char *command;
    const char *url;
    const char *token;
    const char *token_file;
    uint64_t timeout_ms;

    const char *role_arn;
    const char *session_name; /* This and the next two may be NULL. */
    const char *external_id;
    const char *duration_s;
    const struct ckpt_key_source *base;
} ckpt_key_source;

/*
 * *source is allocated in the environment's arena. If no source is configured, this succeeds with
 * CKPT_KEYS_MISSING. Sends no request.
 */
ckpt_status ckpt_chain_choose(ckpt_aws_environment *environment, const ckpt_key_source **source,
                              ckpt_error **error);

#endif
