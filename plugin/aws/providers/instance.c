/* Credentials from EC2's instance metadata service, version 2. */
#include "aws/providers/source.h"

#define ROLES_PATH "meta-data/iam/security-credentials/"

/* Sends one metadata request. With a NULL `token`, it is the PUT that obtains a token. */
static ckpt_status
ask_instance(ckpt_provider *provider, const ckpt_key_source *source, const char *token,
             const char *path, const char *name, ckpt_http_fetch *fetch, ckpt_error **error)
{
    fetch->method = token ? "GET" : "PUT";
    ckpt_buffer_printf(&fetch->url, "%s/latest/%s", source->url, path);
    ckpt_percent_encode(&fetch->url, name, "+=,@");
    ckpt_fields_add(&fetch->headers, "x-aws-ec2-metadata-token", token);
    ckpt_fields_add(&fetch->headers, "x-aws-ec2-metadata-token-ttl-seconds", token ? NULL : "300");
    return ckpt_provider_ask_local(provider, fetch, source->timeout_ms, error);
}

ckpt_status
ckpt_provider_from_instance(ckpt_provider *provider, const ckpt_key_source *source,
                            ckpt_credentials **credentials, ckpt_error **error)
{
    enum { TOKEN, ROLE, KEYS, REGION, FETCH_COUNT };
    ckpt_http_fetch fetches[FETCH_COUNT] = {0};
    ckpt_status status =
        ask_instance(provider, source, NULL, "api/token", "", &fetches[TOKEN], error);
    const char *token = ckpt_buffer_text(&fetches[TOKEN].reply);
    const char *region = NULL;

    if (status == CKPT_TIMED_OUT)
        ckpt_error_wrap(error, status,
                        "no token came; in a container on EC2, raise the instance's metadata hop "
                        "limit to 2");
    else if (status == CKPT_DENIED)
        ckpt_error_wrap(error, status,
                        "it gave no token, so it is turned off or lacks IMDSv2, which ckpt needs");
    if (status == CKPT_OK)
        status = ask_instance(provider, source, token, ROLES_PATH, "", &fetches[ROLE], error);
    if (fetches[ROLE].status == 404)
        status = ckpt_fail(error, CKPT_DENIED, "the instance has no role");
    if (status == CKPT_OK)
        status = ask_instance(provider, source, token, ROLES_PATH,
                              ckpt_buffer_text(&fetches[ROLE].reply), &fetches[KEYS], error);

    /*
     * Get the region too: a private subnet reaches only its own region's S3, so it cannot rely on a
     * redirect from another.
     */
    if (status == CKPT_OK && !provider->settings->region.value &&
        ask_instance(provider, source, token, "meta-data/placement/region", "", &fetches[REGION],
                     NULL) == CKPT_OK &&
        ckpt_is_region(ckpt_buffer_text(&fetches[REGION].reply)))
        region = fetches[REGION].reply.data;
    if (status == CKPT_OK)
        status = ckpt_credentials_from_json(
            ckpt_buffer_text(&fetches[KEYS].reply), fetches[KEYS].reply.length,
            fetches[KEYS].server_time_ms, region, credentials, error);
    for (int i = 0; i < FETCH_COUNT; i++)
        ckpt_http_fetch_clear(&fetches[i]);
    return status;
}
