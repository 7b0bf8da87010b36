/* The sources of credentials, one in each file of this folder, and what they share. All block. */
#ifndef CKPT_AWS_PROVIDERS_SOURCE_H
#define CKPT_AWS_PROVIDERS_SOURCE_H

#include "aws/credentials.h"
#include "aws/settings.h"
#include "base/digest.h"
#include "base/observer.h"
#include "http/fetch.h"

/* The size limit for a token or a reply; far above any real one. */
enum { CKPT_LARGEST_CREDENTIALS = 1 << 20 };

typedef struct {
    const ckpt_options *options;
    const ckpt_aws_settings *settings;
    ckpt_http_client *client;
    ckpt_observer *observer;
    atomic_bool cancelled;

    /* What the source at the base of the chain remembers from one renewal to the next. */
    ckpt_credentials *file_keys;
    _Atomic uint64_t key_file_version;
    cJSON *sso_token;
    char sso_file_hash[CKPT_SHA256_HEX];
} ckpt_provider;

ckpt_status ckpt_provider_from_host(const ckpt_options *options, ckpt_credentials **credentials,
                                    ckpt_error **error);
ckpt_status ckpt_provider_from_process(ckpt_provider *provider, const ckpt_key_source *source,
                                       ckpt_credentials **credentials, ckpt_error **error);
ckpt_status ckpt_provider_from_container(ckpt_provider *provider, const ckpt_key_source *source,
                                         ckpt_credentials **credentials, ckpt_error **error);
ckpt_status ckpt_provider_from_instance(ckpt_provider *provider, const ckpt_key_source *source,
                                        ckpt_credentials **credentials, ckpt_error **error);
ckpt_status ckpt_provider_from_sso(ckpt_provider *provider, const ckpt_key_source *source,
                                   ckpt_credentials **credentials, ckpt_error **error);

/* Gives the same object as before if the keys have not changed, or the file no longer has any. */
ckpt_status ckpt_provider_from_file(ckpt_provider *provider, const ckpt_key_source *source,
                                    ckpt_credentials **credentials, ckpt_error **error);

/* `base` is NULL for a web identity. */
ckpt_status ckpt_sts_assume_role(ckpt_provider *provider, const ckpt_key_source *source,
                                 const ckpt_credentials *base, ckpt_credentials **credentials,
                                 ckpt_error **error);

ckpt_status ckpt_sts_get_session(ckpt_provider *provider, const ckpt_credentials *base,
                                 ckpt_credentials **credentials, ckpt_error **error);

/* Gives the source's token. A token file is read each time, because it is rotated. */
ckpt_status ckpt_provider_read_token(const ckpt_key_source *source, ckpt_buffer *token,
                                     ckpt_error **error);

/* For a service that gave no answer of its kind: adds where a custom endpoint was set. */
void ckpt_provider_suspect_address(const ckpt_aws_service *service, ckpt_error **error);

/* Sends `fetch` to a service on this machine, never through a proxy. An HTTP status other than 200
 * is CKPT_DENIED. */
ckpt_status ckpt_provider_ask_local(ckpt_provider *provider, ckpt_http_fetch *fetch,
                                    uint64_t timeout_ms, ckpt_error **error);

#endif
