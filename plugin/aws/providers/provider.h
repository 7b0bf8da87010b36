/* Getting credentials from the source that aws/chain.c chose, through any chain of roles. */
#ifndef CKPT_AWS_PROVIDERS_PROVIDER_H
#define CKPT_AWS_PROVIDERS_PROVIDER_H

#include "aws/providers/source.h"

/* Blocks. */
ckpt_status ckpt_provider_get(ckpt_provider *provider, const ckpt_key_source *source,
                              ckpt_credentials **credentials, ckpt_error **error);
void ckpt_provider_clear(ckpt_provider *provider);

#endif
