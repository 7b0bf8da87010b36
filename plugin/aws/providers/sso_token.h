/* The token that `aws sso login` leaves in a file, which the AWS CLI and other processes share. */
#ifndef CKPT_AWS_PROVIDERS_SSO_TOKEN_H
#define CKPT_AWS_PROVIDERS_SSO_TOKEN_H

#include "aws/providers/source.h"

/* Appends an access token that has not expired, after refreshing it if that is due. Blocks. */
ckpt_status ckpt_sso_token_get(ckpt_provider *provider, const ckpt_sso_profile *sso,
                               ckpt_buffer *access_token, ckpt_error **error);

#endif
