#include "aws/providers/provider.h"

#include "base/clock.h"
#include "base/command.h"
#include "base/fileio.h"
#include "base/process.h"

#include <string.h>

enum { PROCESS_TIMEOUT_MS = 60000, CONTAINER_TIMEOUT_MS = 10000 };

#define ROLES_PATH "meta-data/iam/security-credentials/"

static void
trim_end(ckpt_buffer *text)
{
    while (text->length > 0 && strchr(" \t\r\n", text->data[text->length - 1]))
        text->data[--text->length] = '\0';
}

ckpt_status
ckpt_provider_read_token(const ckpt_key_source *source, ckpt_buffer *token, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (source->token_file)
        status = ckpt_read_whole(source->token_file, CKPT_LARGEST_CREDENTIALS, token, error);
    else if (source->token)
        ckpt_buffer_add_text(token, source->token);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "the token file %s", source->token_file);
    trim_end(token);
    if (source->token_file && token->length == 0)
        return ckpt_fail(error, CKPT_DENIED, "the token file %s is empty", source->token_file);
    return ckpt_buffer_check(token, error);
}

static ckpt_status
from_host(const ckpt_options *options, ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_keys keys = {.size = sizeof keys};

    /* During exit, whatever the callback needs may be gone. */
    if (ckpt_process_exiting())
        return ckpt_fail(error, CKPT_CANCELLED, "the process is exiting");

    int number = options->host_keys(options->host_keys_context, &keys);
    return number
               ? ckpt_fail_errno(error, number, "it failed")
               : ckpt_credentials_new(&keys, ckpt_unix_time_us() / 1000, NULL, credentials, error);
}

static ckpt_status
from_process(ckpt_provider *provider, const ckpt_key_source *source, ckpt_credentials **credentials,
             ckpt_error **error)
{
    ckpt_buffer output = {0};
    ckpt_status status =
        ckpt_command_run(source->command, PROCESS_TIMEOUT_MS, CKPT_LARGEST_CREDENTIALS,
                         &provider->cancelled, &output, error);

    if (status == CKPT_OK)
        status = ckpt_credentials_from_json(ckpt_buffer_text(&output), output.length,
                                            ckpt_unix_time_us() / 1000, NULL, credentials, error);
    ckpt_buffer_wipe(&output);
    return status;
}

/* A request to a service on this machine, which no proxy can stand in for. It takes over `fetch`'s
 * earlier contents. A status other than 200 is CKPT_DENIED. */
static ckpt_status
ask_local(ckpt_provider *provider, ckpt_http_fetch *fetch, uint64_t timeout_ms, ckpt_error **error)
{
    fetch->direct = true;
    fetch->timeout_ms = timeout_ms;
    fetch->reply_limit = CKPT_LARGEST_CREDENTIALS;

    ckpt_status status = ckpt_http_fetch_run(provider->client, fetch, &provider->cancelled, error);
    if (status == CKPT_OK && fetch->status != 200)
        return ckpt_fail(error, CKPT_DENIED, "it answered HTTP %ld", fetch->status);
    trim_end(&fetch->reply);
    return status;
}

static ckpt_status
from_container(ckpt_provider *provider, const ckpt_key_source *source,
               ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_http_fetch fetch = {.method = "GET"};
    ckpt_buffer token = {0};
    ckpt_status status = ckpt_provider_read_token(source, &token, error);

    ckpt_buffer_add_text(&fetch.url, source->url);
    ckpt_fields_add(&fetch.headers, "authorization", token.length ? token.data : NULL);
    if (status == CKPT_OK)
        status = ask_local(provider, &fetch, CONTAINER_TIMEOUT_MS, error);
    if (status == CKPT_OK)
        status = ckpt_credentials_from_json(ckpt_buffer_text(&fetch.reply), fetch.reply.length,
                                            fetch.server_time_ms, NULL, credentials, error);
    ckpt_http_fetch_clear(&fetch);
    ckpt_buffer_wipe(&token);
    return status;
}

/* With no token, asks for one. */
static ckpt_status
ask_instance(ckpt_provider *provider, const ckpt_key_source *source, const char *token,
             const char *path, const char *name, ckpt_http_fetch *fetch, ckpt_error **error)
{
    fetch->method = token ? "GET" : "PUT";
    ckpt_buffer_printf(&fetch->url, "%s/latest/%s", source->url, path);
    ckpt_percent_encode(&fetch->url, name, "+=,@");
    ckpt_fields_add(&fetch->headers, "x-aws-ec2-metadata-token", token);
    ckpt_fields_add(&fetch->headers, "x-aws-ec2-metadata-token-ttl-seconds", token ? NULL : "300");
    return ask_local(provider, fetch, source->timeout_ms, error);
}

static ckpt_status
from_instance(ckpt_provider *provider, const ckpt_key_source *source,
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
    if (status == CKPT_OK)
        status = ask_instance(provider, source, token, ROLES_PATH, "", &fetches[ROLE], error);
    if (fetches[ROLE].status == 404)
        status = ckpt_fail(error, CKPT_DENIED, "the instance has no role");
    if (status == CKPT_OK)
        status = ask_instance(provider, source, token, ROLES_PATH,
                              ckpt_buffer_text(&fetches[ROLE].reply), &fetches[KEYS], error);

    /* A private subnet reaches no S3 but its own region's, not even to be told of another. */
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

static ckpt_status
get(ckpt_provider *provider, const ckpt_key_source *source, const ckpt_credentials *base,
    ckpt_credentials **credentials, ckpt_error **error)
{
    switch (source->kind) {
    case CKPT_KEYS_FIXED:
        return ckpt_credentials_new(&source->keys, 0, NULL, credentials, error);
    case CKPT_KEYS_HOST:
        return from_host(provider->options, credentials, error);
    case CKPT_KEYS_PROCESS:
        return from_process(provider, source, credentials, error);
    case CKPT_KEYS_CONTAINER:
        return from_container(provider, source, credentials, error);
    case CKPT_KEYS_INSTANCE:
        return from_instance(provider, source, credentials, error);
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
