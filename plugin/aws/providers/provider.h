/* Getting credentials from their source. All of this blocks. */
#ifndef CKPT_AWS_PROVIDERS_PROVIDER_H
#define CKPT_AWS_PROVIDERS_PROVIDER_H

#include "aws/credentials.h"
#include "aws/settings.h"
#include "http/fetch.h"

/* Ample for any token or reply. */
enum { CKPT_LARGEST_CREDENTIALS = 1 << 20 };

typedef struct {
    const ckpt_options *options;
    const ckpt_aws_settings *settings;
    ckpt_http_client *client;
    atomic_bool cancelled;
} ckpt_provider;

ckpt_status ckpt_provider_get(ckpt_provider *provider, const ckpt_key_source *source,
                              ckpt_credentials **credentials, ckpt_error **error);

/* The source's token, read afresh from its file if it has one, since that is rotated. */
ckpt_status ckpt_provider_read_token(const ckpt_key_source *source, ckpt_buffer *token,
                                     ckpt_error **error);

/* From sts.c. `base` is NULL for a web identity. */
ckpt_status ckpt_sts_assume_role(ckpt_provider *provider, const ckpt_key_source *source,
                                 const ckpt_credentials *base, ckpt_credentials **credentials,
                                 ckpt_error **error);

#endif
