/* The message for an error reply: what the store said, and what to do about it. */
#include "store/s3/call.h"

#include "aws/sigv4.h"
#include "base/text.h"

#include <string.h>

#define NOT_AUTHORIZED "not authorized to perform: "

/* Whether `text` is free of our secrets. Some stores quote the request that they refuse. */
static bool
can_show(const ckpt_http_exchange *exchange, const char *text)
{
    const char *token = ckpt_fields_get(&exchange->headers, "x-amz-security-token");
    const char *session = ckpt_fields_get(&exchange->headers, CKPT_S3_SESSION_HEADER);
    const char *authorization = ckpt_fields_get(&exchange->headers, "authorization");
    const char *signature = authorization ? strrchr(authorization, '=') + 1 : NULL;

    return text && !ckpt_quotes_secret(text, token ? token : session) &&
           !ckpt_quotes_secret(text, signature);
}

/* For a 501, or a 400 that names the header: the first thing sent that not every store has. */
static const char *
advise_on_feature(const ckpt_http_exchange *exchange)
{
    static const char *const features[][2] = {
        {"x-amz-acl", "the store may not support the option acl"},
        {"x-amz-storage-class", "the store may not support the option storage_class"},
        {"x-amz-server-side-encryption", "the store may not support the option sse"},
        {"if-none-match", "this store refuses conditional writes; " CKPT_SINGLE_WRITER_ADVICE},
        {"if-match", "this store refuses conditional writes; " CKPT_SINGLE_WRITER_ADVICE},
    };
    const char *first = NULL;

    for (size_t i = 0; exchange->has_body && i < CKPT_COUNT(features); i++) {
        if (!ckpt_fields_get(&exchange->headers, features[i][0]))
            continue;
        if (strcasestr(ckpt_buffer_text(&exchange->reply), features[i][0]))
            return features[i][1];
        first = first ? first : features[i][1];
    }
    return exchange->status == 501 || strstr(ckpt_buffer_text(&exchange->reply), "NotImplemented")
               ? first
               : NULL;
}

/* One permission covers all of a directory bucket. A message may name another, such as KMS's. */
static bool
lacks_session_permission(const ckpt_s3_call *call, const ckpt_s3_document *document)
{
    return ckpt_s3_is_directory(call) && document->code &&
           strcmp(document->code, "AccessDenied") == 0 &&
           !(document->message && strstr(document->message, NOT_AUTHORIZED));
}

static bool
wants_tls(const ckpt_http_exchange *exchange, const char *code)
{
    const char *location = ckpt_fields_get(&exchange->reply_headers, "location");

    if (*code || !ckpt_starts_with(ckpt_buffer_text(&exchange->url), "http:"))
        return false;
    return exchange->status == 400 ? strstr(ckpt_buffer_text(&exchange->reply), "HTTPS") != NULL
                                   : location && ckpt_starts_with(location, "https:");
}

/* Advice that the request, or earlier replies, make surer than the code's usual one. May be NULL.
 */
static const char *
advise(const ckpt_s3_call *call, const ckpt_http_exchange *exchange,
       const ckpt_s3_document *document, ckpt_status *status)
{
    const char *code = document->code ? document->code : "";
    const char *message = document->message ? document->message : "";

    /* Garage and MinIO also use AccessDenied for this, so only their messages tell. */
    bool blames_signature = strcmp(code, "SignatureDoesNotMatch") == 0 ||
                            strstr(message, "Invalid signature") ||
                            strstr(message, "which were not signed");
    const char *advice =
        exchange->status == 400 || exchange->status == 501 ? advise_on_feature(exchange) : NULL;

    if (advice) {
        *status = CKPT_UNSUPPORTED;
    } else if (blames_signature && call->credentials &&
               call->bucket->accepted_keys == (uintptr_t)call->credentials) {
        *status = CKPT_REJECTED;
        advice =
            ckpt_fields_get(&exchange->headers, "range")
                ? "the store accepts other requests that are signed alike, so a proxy or cache "
                  "changes this one; have it pass the Range and If-Match headers on"
                : "the store accepts other requests that are signed alike, so a proxy or cache "
                  "changes this one; have it pass the method, path, query and headers on";
    } else if (exchange->status == 403 && !*code && exchange->reply.length > 0) {
        *status = CKPT_REJECTED;
        advice = "this is no reply of S3's, so a proxy or firewall blocks the request";
    } else if (wants_tls(exchange, code)) {
        advice = "the server speaks only TLS, so write the endpoint with https://";
    } else if (lacks_session_permission(call, document) && strcmp(exchange->method, "GET") != 0) {
        /* A session is read-only without notice, if the policy allows no more. */
        advice = "to change a directory bucket, allow " CKPT_S3_SESSION_PERMISSION
                 " for ReadWrite sessions";
    }
    return advice;
}

void
ckpt_s3_describe_failure(const ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                         const ckpt_s3_document *document, ckpt_status status, const char *advice,
                         ckpt_error **error)
{
    const char *request_id = ckpt_fields_get(&exchange->reply_headers, "x-amz-request-id");
    const char *better_advice = advise(call, exchange, document, &status);
    char code[81] = "";
    char message[401] = "";
    ckpt_buffer text = {0};

    if (can_show(exchange, document->code))
        ckpt_text_copy(code, sizeof code, document->code);
    if (can_show(exchange, document->message))
        ckpt_text_copy(message, sizeof message, document->message);

    /* Ceph and rclone give most errors no message. */
    const char *reason = *message ? message : code;

    ckpt_buffer_printf(&text, "HTTP %ld", exchange->status);
    if (*code)
        ckpt_buffer_printf(&text, " %s", code);
    if (document->code && can_show(exchange, document->failed_key))
        ckpt_buffer_printf(&text, " for the key '%s'", document->failed_key);
    if (*message)
        ckpt_buffer_printf(&text, " \"%s\"", message);
    if (can_show(exchange, request_id))
        ckpt_buffer_printf(&text, " (request id %.80s)", request_id);
    if (better_advice || advice)
        ckpt_buffer_printf(&text, "; %s", better_advice ? better_advice : advice);
    ckpt_error_set(error, status, "%s", ckpt_buffer_text(&text));
    ckpt_error_annotate(error, &(ckpt_error_details){.http_status = (int32_t)exchange->status,
                                                     .s3_code = *code ? code : NULL,
                                                     .reason = *reason ? reason : NULL});
    if (lacks_session_permission(call, document))
        ckpt_error_annotate(
            error, &(ckpt_error_details){.reason = NOT_AUTHORIZED CKPT_S3_SESSION_PERMISSION});
    ckpt_buffer_free(&text);
}
