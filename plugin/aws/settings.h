/* The settings for reaching S3, resolved once from options, AWS's variables and profiles. */
#ifndef CKPT_AWS_SETTINGS_H
#define CKPT_AWS_SETTINGS_H

#include "aws/chain.h"
#include "aws/credentials.h"
#include "aws/endpoint.h"
#include "http/client.h"

/* Where a service that issues credentials is. */
typedef struct {
    ckpt_endpoint endpoint;
    const char *source;   /* Of a custom endpoint, else NULL. */
    const char *variable; /* The one that sets this service's endpoint alone. */
} ckpt_aws_service;

typedef struct {
    bool needs_sts; /* Set by a caller that asks STS even if the keys name no role. */
    ckpt_arena arena;
    ckpt_setting region; /* If unset, each bucket's region is learnt from replies. */
    ckpt_setting endpoint_url;
    ckpt_setting ca_bundle;
    ckpt_setting proxy; /* For S3, without its password. */
    ckpt_setting no_proxy;
    ckpt_endpoint endpoint;
    ckpt_aws_service sts;
    ckpt_aws_service sso;
    ckpt_aws_service sso_oidc;
    ckpt_http_route route;
    const ckpt_key_source *keys;
} ckpt_aws_settings;

/* The region to try first. `credentials` may be NULL. */
const char *ckpt_aws_region(const ckpt_aws_settings *settings, const ckpt_credentials *credentials);

/* `settings` must be zeroed but for `needs_sts`, and `options` must outlive it. Clear it even on
 * failure. */
ckpt_status ckpt_aws_settings_find(const ckpt_options *options, ckpt_aws_settings *settings,
                                   ckpt_error **error);
void ckpt_aws_settings_clear(ckpt_aws_settings *settings);

#endif
