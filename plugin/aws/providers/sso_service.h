/* Requests to the two services of IAM Identity Center. They are unsigned, and answered in JSON. */
#ifndef CKPT_AWS_PROVIDERS_SSO_SERVICE_H
#define CKPT_AWS_PROVIDERS_SSO_SERVICE_H

#include "aws/providers/source.h"
#include "base/json.h"

typedef enum { CKPT_SSO_PORTAL, CKPT_SSO_OIDC } ckpt_sso_service;

/*
 * Sends `fetch`, whose method, headers and body are set, to `target` at the service. A refusal is
 * CKPT_DENIED, and leaves its HTTP status in `fetch`. The caller deletes *reply. Blocks.
 */
ckpt_status ckpt_sso_ask(ckpt_provider *provider, const ckpt_sso_profile *sso,
                         ckpt_sso_service service, const char *target, ckpt_http_fetch *fetch,
                         cJSON **reply, ckpt_error **error);

#endif
