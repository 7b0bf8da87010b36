#include "aws/providers/source.h"

#include "base/fileio.h"
#include "base/text.h"

#include <string.h>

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

void
ckpt_provider_suspect_address(const ckpt_aws_service *service, ckpt_error **error)
{
    if (!service->source)
        return;
    ckpt_error_append(error, "; check the endpoint from %s", service->source);

    /* An endpoint that was meant for S3 applies to every service. */
    if (strcmp(service->source, service->variable) != 0 &&
        !ckpt_starts_with(service->source, "option "))
        ckpt_error_append(error, ", or override it with %s", service->variable);
}

ckpt_status
ckpt_provider_ask_local(ckpt_provider *provider, ckpt_http_fetch *fetch, uint64_t timeout_ms,
                        ckpt_error **error)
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
