/* Credentials from the agent of ECS or of EKS Pod Identity. */
#include "aws/providers/source.h"

enum { CONTAINER_TIMEOUT_MS = 10000 };

ckpt_status
ckpt_provider_from_container(ckpt_provider *provider, const ckpt_key_source *source,
                             ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_http_fetch fetch = {.method = "GET"};
    ckpt_buffer token = {0};
    ckpt_status status = ckpt_provider_read_token(source, &token, error);

    ckpt_buffer_add_text(&fetch.url, source->url);
    ckpt_fields_add(&fetch.headers, "authorization", token.length ? token.data : NULL);
    if (status == CKPT_OK)
        status = ckpt_provider_ask_local(provider, &fetch, CONTAINER_TIMEOUT_MS, error);
    if (fetch.status == 401 || fetch.status == 403)
        ckpt_error_append(error, "; check that the task or pod has a role, and the token in "
                                 "AWS_CONTAINER_AUTHORIZATION_TOKEN or its _FILE");
    if (status == CKPT_OK)
        status = ckpt_credentials_from_json(ckpt_buffer_text(&fetch.reply), fetch.reply.length,
                                            fetch.server_time_ms, NULL, credentials, error);
    ckpt_http_fetch_clear(&fetch);
    ckpt_buffer_wipe(&token);
    return status;
}
