#include "aws/providers/provider.h"

static ckpt_status
get(ckpt_provider *provider, const ckpt_key_source *source, const ckpt_credentials *base,
    ckpt_credentials **credentials, ckpt_error **error)
{
    switch (source->kind) {
    case CKPT_KEYS_FIXED:
        return source->key_file.path
                   ? ckpt_provider_from_file(provider, source, credentials, error)
                   : ckpt_credentials_new(&source->keys, 0, NULL, credentials, error);
    case CKPT_KEYS_SSO:
        return ckpt_provider_from_sso(provider, source, credentials, error);
    case CKPT_KEYS_HOST:
        return ckpt_provider_from_host(provider->options, credentials, error);
    case CKPT_KEYS_PROCESS:
        return ckpt_provider_from_process(provider, source, credentials, error);
    case CKPT_KEYS_CONTAINER:
        return ckpt_provider_from_container(provider, source, credentials, error);
    case CKPT_KEYS_INSTANCE:
        return ckpt_provider_from_instance(provider, source, credentials, error);
    default:
        return ckpt_sts_assume_role(provider, source, base, credentials, error);
    }
}

ckpt_status
ckpt_provider_get(ckpt_provider *provider, // NOLINT(misc-no-recursion): chains are short
                  const ckpt_key_source *source, ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_credentials *base = NULL;

    if (source->kind == CKPT_KEYS_MISSING)
        return ckpt_fail(error, CKPT_DENIED, "%s, and AWS_EC2_METADATA_DISABLED is set",
                         source->passed_over);

    ckpt_status status =
        source->base ? ckpt_provider_get(provider, source->base, &base, error) : CKPT_OK;
    if (status == CKPT_OK && (status = get(provider, source, base, credentials, error)) != CKPT_OK)
        ckpt_error_wrap(error, status, "%s%sgetting credentials from %s",
                        source->passed_over ? source->passed_over : "",
                        source->passed_over ? "; " : "", source->description);
    ckpt_credentials_release(base);
    return status;
}

void
ckpt_provider_clear(ckpt_provider *provider)
{
    ckpt_credentials_release(provider->file_keys);
    cJSON_Delete(provider->sso_token);
}
