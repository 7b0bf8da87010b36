/* STS: assuming a role, with other credentials or a web identity's token, and getting a session. */
#include "aws/providers/source.h"

#include "aws/sigv4.h"
#include "aws/xml.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "base/wait.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { STS_TIMEOUT_MS = 15000, MAX_TRIES = 4 };

typedef struct {
    ckpt_arena strings;
    ckpt_keys keys;
    const char *expiration;
    const char *code;
    const char *message;
} sts_reply;

static ckpt_status
visit(void *context, const char *path, const char *text, ckpt_error **error)
{
    sts_reply *reply = context;
    const struct {
        const char *ending;
        const char **field;
    } fields[] = {
        {"/Credentials/AccessKeyId", &reply->keys.access_key_id},
        {"/Credentials/SecretAccessKey", &reply->keys.secret_access_key},
        {"/Credentials/SessionToken", &reply->keys.session_token},
        {"/Credentials/Expiration", &reply->expiration},
        {"/Error/Code", &reply->code},
        {"/Error/Message", &reply->message},
    };

    for (size_t i = 0; i < CKPT_COUNT(fields); i++) {
        if (ckpt_ends_with(path, fields[i].ending))
            *fields[i].field = ckpt_arena_copy(&reply->strings, text);
    }
    return reply->strings.failed ? ckpt_no_memory(error) : CKPT_OK;
}

static void
write_form(const ckpt_key_source *source, const char *token, ckpt_buffer *body)
{
    ckpt_fields form = {0};
    char session[32];

    (void)snprintf(session, sizeof session, "ckpt-%" PRId64, ckpt_unix_time_us() / 1000);
    ckpt_fields_add(&form, "Action",
                    !source->role_arn ? "GetSessionToken"
                    : token           ? "AssumeRoleWithWebIdentity"
                                      : "AssumeRole");
    ckpt_fields_add(&form, "Version", "2011-06-15");
    ckpt_fields_add(&form, "RoleArn", source->role_arn);
    if (source->role_arn)
        ckpt_fields_add(&form, "RoleSessionName",
                        source->session_name ? source->session_name : session);
    ckpt_fields_add(&form, "DurationSeconds", source->duration_s);
    ckpt_fields_add(&form, "ExternalId", token ? NULL : source->external_id);
    ckpt_fields_add(&form, "WebIdentityToken", token);
    ckpt_fields_write_query(&form, body);
    ckpt_fields_clear(&form);
}

static ckpt_status
address_and_sign(const ckpt_aws_settings *settings, const ckpt_credentials *base, int64_t skew_ms,
                 ckpt_http_fetch *fetch, ckpt_error **error)
{
    const ckpt_endpoint *endpoint = &settings->sts.endpoint;
    char hash[CKPT_SHA256_HEX];
    char path[sizeof endpoint->path + 1];
    ckpt_buffer host = {0};
    ckpt_sigv4_request signing = {
        .method = fetch->method,
        .path = path,
        .query = "",
        .payload_hash = hash,
        .region = ckpt_aws_region(settings, base),
        .service = "sts",
        .time_s = (ckpt_unix_time_us() / 1000 + skew_ms) / 1000,
    };

    (void)snprintf(path, sizeof path, "%s/", endpoint->path);
    ckpt_endpoint_locate_sts(endpoint, signing.region, &host);
    ckpt_buffer_printf(&fetch->url, "http%s://%s%s", endpoint->secure ? "s" : "",
                       ckpt_buffer_text(&host), path);
    ckpt_fields_add(&fetch->headers, "host", host.data);
    ckpt_fields_add(&fetch->headers, "content-type", "application/x-www-form-urlencoded");
    fetch->url.failed |= host.failed;
    ckpt_buffer_free(&host);
    if (!base)
        return CKPT_OK;

    ckpt_status status = ckpt_sha256_hex(fetch->body.data, fetch->body.length, hash, error);
    return status == CKPT_OK ? ckpt_sigv4_sign(&signing, base, &fetch->headers, error) : status;
}

typedef struct {
    const char *code;
    bool may_pass;
    ckpt_status status;
    const char *advice;
} refusal_rule;

static refusal_rule
find_rule(const char *code)
{
    static const refusal_rule rules[] = {
        {"IDPCommunicationError", true, CKPT_UNREACHABLE, NULL},
        {"Throttling", true, CKPT_UNREACHABLE, NULL},

        /* STS also says this when it cannot fetch the provider's signing keys in time. */
        {"InvalidIdentityToken", true, CKPT_DENIED,
         "check that the token's issuer and audience match an identity provider of the account"},
        {"AccessDenied", false, CKPT_DENIED, "check the role's ARN and its trust policy"},
        {"ExpiredToken", false, CKPT_DENIED,
         "renew the token or keys that the role is assumed with"},
        {"InvalidClientTokenId", false, CKPT_DENIED,
         "check the access key id and session token that the role is assumed with, and the region"},
        {"SignatureDoesNotMatch", false, CKPT_DENIED,
         "check the secret access key that the role is assumed with"},
        {"RegionDisabled", false, CKPT_DENIED,
         "activate STS in this region, or name another region's STS in sts_endpoint"},
    };

    for (size_t i = 0; i < CKPT_COUNT(rules); i++) {
        if (ckpt_starts_with(code, rules[i].code))
            return rules[i];
    }
    return (refusal_rule){.status = CKPT_DENIED};
}

/* Builds the error, omitting text with secrets: STS's signature errors quote the whole request. */
static ckpt_status
refusal(const ckpt_http_fetch *fetch, const sts_reply *reply, const char *secret, bool is_for_role,
        bool *again, ckpt_error **error)
{
    const char *code = reply->code && !ckpt_quotes_secret(reply->code, secret) ? reply->code : "";
    bool shown = reply->message && !ckpt_quotes_secret(reply->message, secret);
    refusal_rule rule = find_rule(code);

    if (!is_for_role)
        rule.advice = NULL;
    *again = rule.may_pass;
    return ckpt_fail(error, rule.status, "STS answered HTTP %ld %.80s \"%.400s\"%s%s",
                     fetch->status, code, shown ? reply->message : "", rule.advice ? "; " : "",
                     rule.advice ? rule.advice : "");
}

static ckpt_status
read_reply(const ckpt_http_fetch *fetch, const char *secret, const char *region, bool is_for_role,
           bool *again, ckpt_credentials **credentials, ckpt_error **error)
{
    sts_reply reply = {0};
    ckpt_status status =
        ckpt_xml_parse(ckpt_buffer_text(&fetch->reply), fetch->reply.length, visit, &reply, error);

    if (status != CKPT_NO_MEMORY && (status != CKPT_OK || fetch->status != 200))
        status = refusal(fetch, &reply, secret, is_for_role, again, error);
    if (status == CKPT_OK)
        status = ckpt_keys_set_expiry(&reply.keys, reply.expiration, error);
    if (status == CKPT_OK)
        status =
            ckpt_credentials_new(&reply.keys, fetch->server_time_ms, region, credentials, error);
    ckpt_arena_clear(&reply.strings);
    return status;
}

static ckpt_status
ask(ckpt_provider *provider, const ckpt_key_source *source, const ckpt_credentials *base,
    int64_t *skew_ms, bool *again, ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_http_fetch fetch = {"POST", .timeout_ms = STS_TIMEOUT_MS,
                             .reply_limit = CKPT_LARGEST_CREDENTIALS};
    ckpt_buffer token = {0};
    ckpt_status status = ckpt_provider_read_token(source, &token, error);

    write_form(source, base ? NULL : ckpt_buffer_text(&token), &fetch.body);
    if (status == CKPT_OK)
        status = address_and_sign(provider->settings, base, *skew_ms, &fetch, error);
    if (status == CKPT_OK)
        status = ckpt_http_fetch_run(provider->client, &fetch, &provider->cancelled, error);
    *again = false;
    if (status == CKPT_OK) {
        status =
            read_reply(&fetch, base ? base->session_token : token.data, base ? base->region : NULL,
                       source->role_arn != NULL, again, credentials, error);
        *again |= status == CKPT_DENIED && base && ckpt_learn_skew(fetch.server_time_ms, skew_ms);
    }

    /* STS wraps its errors in this element. A store that has no STS does not. */
    if (status != CKPT_OK && status != CKPT_NO_MEMORY && fetch.url.length > 0 &&
        !strstr(ckpt_buffer_text(&fetch.reply), "<ErrorResponse"))
        ckpt_provider_suspect_address(&provider->settings->sts, error);
    ckpt_http_fetch_clear(&fetch);
    ckpt_buffer_wipe(&token);
    return status;
}

static ckpt_status
ask_patiently(ckpt_provider *provider, const ckpt_key_source *source, const ckpt_credentials *base,
              ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    int64_t skew_ms = 0;
    bool again = true;

    for (unsigned tries = 0; again && tries < MAX_TRIES; tries++) {
        if (tries > 0)
            ckpt_sleep(ckpt_backoff_ms(tries + 2), &(ckpt_deadline){0}, NULL);
        ckpt_error_clear(error);
        status = ask(provider, source, base, &skew_ms, &again, credentials, error);
    }
    return status;
}

ckpt_status
ckpt_sts_assume_role(ckpt_provider *provider, const ckpt_key_source *source,
                     const ckpt_credentials *base, ckpt_credentials **credentials,
                     ckpt_error **error)
{
    return ask_patiently(provider, source, base, credentials, error);
}

ckpt_status
ckpt_sts_get_session(ckpt_provider *provider, const ckpt_credentials *base,
                     ckpt_credentials **credentials, ckpt_error **error)
{
    return ask_patiently(provider, &(ckpt_key_source){0}, base, credentials, error);
}
