#include "aws/providers/sso_service.h"

#include <string.h>

enum { SSO_TIMEOUT_MS = 10000 };

static void
add_host(const ckpt_endpoint *endpoint, const char *region, const char *name, ckpt_buffer *url)
{
    ckpt_buffer host = {0};

    /* AWS names these hosts as it does those of STS, in each partition and variant. */
    ckpt_endpoint_locate_sts(endpoint, region, &host);
    if (host.failed)
        url->failed = true;
    else if (endpoint->custom)
        ckpt_buffer_add_text(url, host.data);
    else
        ckpt_buffer_printf(url, "%s%s", name, host.data + strlen("sts"));
    ckpt_buffer_free(&host);
}

/* Only known codes are shown, since any other text of a reply may quote a token. */
static const char *
known_code(const cJSON *reply)
{
    static const char *const codes[] = {" invalid_grant",      " invalid_client",  " expired_token",
                                        " access_denied",      " invalid_request", " slow_down",
                                        " unauthorized_client"};
    const char *code = ckpt_json_text(reply, "error");

    for (size_t i = 0; code && i < CKPT_COUNT(codes); i++) {
        if (strcmp(code, codes[i] + 1) == 0)
            return codes[i];
    }
    return "";
}

static ckpt_status
read_reply(const ckpt_http_fetch *fetch, cJSON **reply, ckpt_error **error)
{
    ckpt_status status =
        ckpt_json_parse(ckpt_buffer_text(&fetch->reply), fetch->reply.length, reply, error);

    if (status != CKPT_NO_MEMORY && (status != CKPT_OK || fetch->status != 200))
        return ckpt_fail(error, CKPT_DENIED, "it answered HTTP %ld%s", fetch->status,
                         status == CKPT_OK ? known_code(*reply) : ", not in JSON");
    return status;
}

ckpt_status
ckpt_sso_ask(ckpt_provider *provider, const ckpt_sso_profile *sso, ckpt_sso_service service,
             const char *target, ckpt_http_fetch *fetch, cJSON **reply, ckpt_error **error)
{
    bool is_portal = service == CKPT_SSO_PORTAL;
    const ckpt_aws_service *address =
        is_portal ? &provider->settings->sso : &provider->settings->sso_oidc;
    const ckpt_endpoint *endpoint = &address->endpoint;

    ckpt_buffer_add_text(&fetch->url, endpoint->secure ? "https://" : "http://");
    add_host(endpoint, sso->region, is_portal ? "portal.sso" : "oidc", &fetch->url);

    int origin_length = (int)fetch->url.length;
    ckpt_buffer_printf(&fetch->url, "%s%s", endpoint->path, target);
    fetch->timeout_ms = SSO_TIMEOUT_MS;
    fetch->reply_limit = CKPT_LARGEST_CREDENTIALS;

    ckpt_status status = ckpt_http_fetch_run(provider->client, fetch, &provider->cancelled, error);
    if (status == CKPT_OK)
        status = read_reply(fetch, reply, error);
    if (status == CKPT_OK || status == CKPT_NO_MEMORY)
        return status;
    ckpt_error_wrap(error, status, "%.*s", origin_length, ckpt_buffer_text(&fetch->url));
    if (!*reply)
        ckpt_provider_suspect_address(address, error);
    return status;
}
