/* A role's credentials from the portal of IAM Identity Center, for the token of a sign-in. */
#include "aws/providers/source.h"

#include "aws/providers/sso_service.h"
#include "aws/providers/sso_token.h"

static ckpt_status
take_credentials(const cJSON *reply, int64_t now_ms, ckpt_credentials **credentials,
                 ckpt_error **error)
{
    const cJSON *role = cJSON_GetObjectItemCaseSensitive(reply, "roleCredentials");
    ckpt_keys keys = {
        .access_key_id = ckpt_json_text(role, "accessKeyId"),
        .secret_access_key = ckpt_json_text(role, "secretAccessKey"),
        .session_token = ckpt_json_text(role, "sessionToken"),
    };
    ckpt_status status = ckpt_keys_set_expiry_from_json(&keys, role, "expiration", error);

    return status == CKPT_OK ? ckpt_credentials_new(&keys, now_ms, NULL, credentials, error)
                             : status;
}

static ckpt_status
ask_portal(ckpt_provider *provider, const ckpt_sso_profile *sso, const char *token,
           ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_http_fetch fetch = {.method = "GET"};
    ckpt_buffer target = {0};
    cJSON *reply = NULL;

    ckpt_buffer_add_text(&target, "/federation/credentials?account_id=");
    ckpt_percent_encode(&target, sso->account_id, "");
    ckpt_buffer_add_text(&target, "&role_name=");
    ckpt_percent_encode(&target, sso->role_name, "");
    ckpt_fields_add(&fetch.headers, "x-amz-sso_bearer_token", token);

    ckpt_status status = ckpt_buffer_check(&target, error);
    if (status == CKPT_OK)
        status = ckpt_sso_ask(provider, sso, CKPT_SSO_PORTAL, target.data, &fetch, &reply, error);
    if (status == CKPT_OK)
        status = take_credentials(reply, fetch.server_time_ms, credentials, error);
    else if (fetch.status == 401)
        ckpt_error_append(error, "; the SSO session has ended; %s", sso->advice);
    else if (reply)
        ckpt_error_append(error, "; check sso_account_id and sso_role_name, and that this role is "
                                 "assigned to you");
    cJSON_Delete(reply);
    ckpt_http_fetch_clear(&fetch);
    ckpt_buffer_free(&target);
    return status;
}

ckpt_status
ckpt_provider_from_sso(ckpt_provider *provider, const ckpt_key_source *source,
                       ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_buffer token = {0};
    ckpt_status status = ckpt_sso_token_get(provider, &source->sso, &token, error);

    if (status == CKPT_OK)
        status = ask_portal(provider, &source->sso, token.data, credentials, error);
    ckpt_buffer_wipe(&token);
    return status;
}
