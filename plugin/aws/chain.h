/*
 * Chooses the source of credentials, in the order of the AWS CLI. The first configured source is
 * used even if it later fails: falling back to the next would silently switch identity.
 */
#ifndef CKPT_AWS_CHAIN_H
#define CKPT_AWS_CHAIN_H

#include "aws/environment.h"
#include "aws/key_file.h"

typedef enum {
    CKPT_KEYS_MISSING,
    CKPT_KEYS_ANONYMOUS,
    CKPT_KEYS_FIXED,        /* Uses `keys`, and `key_file` if that has a path. */
    CKPT_KEYS_HOST,         /* Uses the options' `host_keys` callback. */
    CKPT_KEYS_WEB_IDENTITY, /* Uses `token_file` and the role fields. */
    CKPT_KEYS_ROLE,         /* Uses `base` and the role fields. */
    CKPT_KEYS_SSO,          /* Uses `sso`. */
    CKPT_KEYS_PROCESS,      /* Uses `command`. */
    CKPT_KEYS_CONTAINER,    /* Uses `url`, and `token_file` or `token` if set. */
    CKPT_KEYS_INSTANCE,     /* Uses `url` and `timeout_ms`. */
} ckpt_key_source_kind;

typedef struct {
    const char *account_id;
    const char *role_name;
    const char *region;
    const char *login;  /* The session's name, or else the start URL. It names the token's file. */
    const char *folder; /* Of that file. */
    const char *advice; /* How to sign in again. */
    bool can_refresh;
} ckpt_sso_profile;

typedef struct ckpt_key_source {
    ckpt_key_source_kind kind;
    const char *description; /* For messages. */
    const char *passed_over; /* For MISSING and INSTANCE: names the sources that were empty. */
    ckpt_keys keys;
    ckpt_key_file key_file;
    ckpt_sso_profile sso;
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
