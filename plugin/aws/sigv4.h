/* AWS Signature Version 4. libcurl has a signer too, but 7.88's gets ordinary S3 requests wrong. */
#ifndef CKPT_AWS_SIGV4_H
#define CKPT_AWS_SIGV4_H

#include "aws/credentials.h"
#include "http/fields.h"

typedef struct {
    const char *method;
    const char *path;  /* As it is sent: percent-encoded once, and not normalized. */
    const char *query; /* As it is sent, from ckpt_fields_write_query(). */
    const char *payload_hash;
    const char *region;
    const char *service;
    int64_t time_s;
    const char *token_header; /* NULL for the usual one, x-amz-security-token. */
} ckpt_sigv4_request;

/*
 * Signs all of `headers`, which must include "host". Adds the date, session token and authorization
 * headers.
 */
ckpt_status ckpt_sigv4_sign(const ckpt_sigv4_request *request, const ckpt_credentials *credentials,
                            ckpt_fields *headers, ckpt_error **error);

/*
 * Call after a refusal. If the server's clock is far from ours plus *skew_ms, updates *skew_ms and
 * returns true. `server_time_ms` is 0 if unknown.
 */
bool ckpt_learn_skew(int64_t server_time_ms, int64_t *skew_ms);

/*
 * Whether `text` contains a signature or a piece of `token`, which may be NULL. Servers can quote
 * the request in an error message.
 */
bool ckpt_quotes_secret(const char *text, const char *token);

#endif
