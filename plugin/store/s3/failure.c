/* Maps S3's error replies to statuses, and decides which are transient. */
#include "store/s3/call.h"

#include "aws/sigv4.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    const char *code; /* NULL: the rule goes by HTTP status. */
    long http_status;
    ckpt_http_verdict verdict;
    ckpt_status status;
    const char *advice;
} rule;

#define NOT_FOLLOWED "credentials do not follow a redirect; check the endpoint"
#define TRANSIENT CKPT_HTTP_RETRY, CKPT_REJECTED, NULL
#define THROTTLE CKPT_HTTP_THROTTLED, CKPT_REJECTED, NULL

/* The first match wins. A 404 is CKPT_NOT_FOUND only if S3's error code says what is missing. */
static const rule rules[] = {
    {"NoSuchKey", 0, CKPT_HTTP_FINAL, CKPT_NOT_FOUND, NULL},
    {"NoSuchUpload", 0, CKPT_HTTP_FINAL, CKPT_NOT_FOUND, NULL},
    {"NoSuchBucket", 0, CKPT_HTTP_FINAL, CKPT_REJECTED,
     "check the bucket's name and the endpoint, or create the bucket"},
    {"PreconditionFailed", 0, CKPT_HTTP_FINAL, CKPT_CONFLICT, NULL},
    {"SignatureDoesNotMatch", 0, CKPT_HTTP_FINAL, CKPT_DENIED, "check the secret access key"},
    {"InvalidAccessKeyId", 0, CKPT_HTTP_FINAL, CKPT_DENIED,
     "check the access key id and the endpoint"},
    {"ExpiredToken", 0, CKPT_HTTP_FINAL, CKPT_DENIED, "renew the credentials"},
    {"InvalidToken", 0, CKPT_HTTP_FINAL, CKPT_DENIED, "check the session token"},
    {"RequestTimeTooSkewed", 0, CKPT_HTTP_FINAL, CKPT_DENIED, "set this machine's clock"},
    {"AccessDenied", 0, CKPT_HTTP_FINAL, CKPT_DENIED, "check the credentials and their policy"},
    {"AuthorizationHeaderMalformed", 0, CKPT_HTTP_FINAL, CKPT_REJECTED, "check the region"},
    {"InvalidObjectState", 0, CKPT_HTTP_FINAL, CKPT_REJECTED,
     "the object is in an archive, such as Glacier: restore it from there first"},
    {"NotImplemented", 0, CKPT_HTTP_FINAL, CKPT_UNSUPPORTED, NULL},

    {"SlowDown", 0, THROTTLE},
    {"Throttling", 0, THROTTLE},
    {"ThrottlingException", 0, THROTTLE},
    {"RequestLimitExceeded", 0, THROTTLE},
    {"RequestThrottled", 0, THROTTLE},
    {"TooManyRequestsException", 0, THROTTLE},
    {"BandwidthLimitExceeded", 0, THROTTLE},
    {"KMS.ThrottlingException", 0, THROTTLE},
    {"InternalError", 0, TRANSIENT},
    {"ServiceUnavailable", 0, THROTTLE},
    {"RequestTimeout", 0, TRANSIENT},
    {"RequestTimeoutException", 0, TRANSIENT},
    {"PriorRequestNotComplete", 0, TRANSIENT},

    /* The body was damaged on its way. */
    {"BadDigest", 0, TRANSIENT},
    {"InvalidDigest", 0, TRANSIENT},
    {"IncompleteBody", 0, TRANSIENT},
    {"XAmzContentChecksumMismatch", 0, TRANSIENT},
    {"XAmzContentSHA256Mismatch", 0, TRANSIENT},

    {NULL, 301, CKPT_HTTP_FINAL, CKPT_REJECTED, "check the region and the endpoint"},
    {NULL, 302, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 303, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 307, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 308, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 407, CKPT_HTTP_FINAL, CKPT_DENIED, "check the proxy's user and password"},
    {NULL, 401, CKPT_HTTP_FINAL, CKPT_DENIED, "check the credentials"},
    {NULL, 403, CKPT_HTTP_FINAL, CKPT_DENIED, "check the credentials and their policy"},
    {NULL, 404, CKPT_HTTP_FINAL, CKPT_REJECTED, "check the endpoint"},
    {NULL, 408, TRANSIENT},
    {NULL, 409, TRANSIENT},
    {NULL, 412, CKPT_HTTP_FINAL, CKPT_CONFLICT, NULL},
    {NULL, 429, THROTTLE},
    {NULL, 501, CKPT_HTTP_FINAL, CKPT_UNSUPPORTED, NULL},
    {NULL, 503, THROTTLE},
    {NULL, 509, THROTTLE},
};

static const rule store_is_full = {NULL, 0, CKPT_HTTP_FINAL, CKPT_REJECTED,
                                   "the store is full: free some space or raise its quota"};

/* Stores disagree on the HTTP status for this, and many use that of a refusal by policy. */
static bool
says_full(long http_status, const ckpt_s3_document *document)
{
    static const char *const codes[] = {
        "QuotaExceeded",        "InsufficientCapacity", "InsufficientStorage",
        "StorageLimitExceeded", "StorageQuotaExceeded", "XMinioAdminBucketQuotaExceeded",
        "XMinioStorageFull",
    };
    /* Garage and Backblaze B2 say AccessDenied, so only their messages tell. */
    static const char *const phrases[] = {"quota is reached", "storage cap exceeded"};

    for (size_t i = 0; document->code && i < CKPT_COUNT(codes); i++) {
        if (strcmp(document->code, codes[i]) == 0)
            return true;
    }
    for (size_t i = 0; http_status == 403 && document->message && i < CKPT_COUNT(phrases); i++) {
        if (strstr(document->message, phrases[i]))
            return true;
    }
    return http_status == 507;
}

static rule
find_rule(const char *code, long http_status)
{
    for (size_t i = 0; i < CKPT_COUNT(rules); i++) {
        if (rules[i].code ? strcmp(rules[i].code, code) == 0 : rules[i].http_status == http_status)
            return rules[i];
    }
    return (rule){.verdict = http_status >= 500 ? CKPT_HTTP_RETRY : CKPT_HTTP_FINAL,
                  .status = CKPT_REJECTED};
}

/* Whether `text` is free of our secrets. Some stores quote the request that they refuse. */
static bool
can_show(const ckpt_http_exchange *exchange, const char *text)
{
    const char *token = ckpt_fields_get(&exchange->headers, "x-amz-security-token");
    const char *authorization = ckpt_fields_get(&exchange->headers, "authorization");
    const char *signature = authorization ? strrchr(authorization, '=') + 1 : NULL;

    return text && !ckpt_quotes_secret(text, token) && !ckpt_quotes_secret(text, signature);
}

static void
describe(const ckpt_http_exchange *exchange, const ckpt_s3_document *document, const rule *found,
         ckpt_error **error)
{
    const char *request_id = ckpt_fields_get(&exchange->reply_headers, "x-amz-request-id");
    char code[81] = "";
    char message[401] = "";
    ckpt_buffer text = {0};

    if (can_show(exchange, document->code))
        ckpt_text_copy(code, sizeof code, document->code);
    if (can_show(exchange, document->message))
        ckpt_text_copy(message, sizeof message, document->message);

    ckpt_buffer_printf(&text, "HTTP %ld", exchange->status);
    if (*code)
        ckpt_buffer_printf(&text, " %s", code);
    if (document->code && can_show(exchange, document->failed_key))
        ckpt_buffer_printf(&text, " for the key '%s'", document->failed_key);
    if (*message)
        ckpt_buffer_printf(&text, " \"%s\"", message);
    if (can_show(exchange, request_id))
        ckpt_buffer_printf(&text, " (request id %.80s)", request_id);
    if (found->advice)
        ckpt_buffer_printf(&text, "; %s", found->advice);
    ckpt_error_set(error, found->status, "%s", ckpt_buffer_text(&text));
    ckpt_error_annotate(error, &(ckpt_error_details){.http_status = (int32_t)exchange->status,
                                                     .s3_code = *code ? code : NULL,
                                                     .reason = *message ? message : NULL});
    ckpt_buffer_free(&text);
}

/* Reading past the end, or deleting or listing uploads of what is already gone, is a success. */
static bool
is_success_after_all(const ckpt_op *op, long http_status, ckpt_status status)
{
    bool removes = op->kind == CKPT_OP_DELETE || op->kind == CKPT_OP_UPLOAD_ABORT;
    bool past_the_end = op->kind == CKPT_OP_READ && http_status == 416;

    return past_the_end ||
           (status == CKPT_NOT_FOUND && (removes || op->kind == CKPT_OP_UPLOAD_LIST));
}

ckpt_http_verdict
ckpt_s3_classify_failure(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                         const ckpt_s3_document *document, ckpt_error **error)
{
    const ckpt_op *op = call->op;
    rule found = find_rule(document->code ? document->code : "", exchange->status);
    bool was_head = strcmp(exchange->method, "HEAD") == 0;

    if (says_full(exchange->status, document)) {
        describe(exchange, document, &store_is_full, error);
        ckpt_error_annotate(error, &(ckpt_error_details){.is_full = true});
        return CKPT_HTTP_FINAL;
    }

    /* A 401 or 403 does not prove that the object is missing. */
    if (found.status == CKPT_NOT_FOUND && (exchange->status == 401 || exchange->status == 403))
        found = find_rule("", exchange->status);

    if (ckpt_s3_correct(call, exchange, document))
        return CKPT_HTTP_AGAIN;
    if (found.verdict == CKPT_HTTP_FINAL &&
        ckpt_s3_recheck_refusal(call, document->code, found.status) == CKPT_HTTP_AGAIN)
        return CKPT_HTTP_AGAIN;

    /* A misrouted gateway also answers 404, and a HEAD reply has no error code to check. */
    bool is_from_s3 = ckpt_fields_get(&exchange->reply_headers, "x-amz-request-id") != NULL;

    if (was_head && exchange->status == 404 && is_from_s3 && call->bucket->exists) {
        found = find_rule("NoSuchKey", 0);
    } else if (op->kind == CKPT_OP_STAT && found.verdict == CKPT_HTTP_FINAL &&
               (was_head || exchange->status == 416) && call->stat_switches < 2) {
        /*
         * Retry a failed HEAD as a GET, for its error code. A 416 to that GET means an empty
         * object, which has no first byte, so go back to HEAD.
         */
        call->stat_switches++;
        return CKPT_HTTP_AGAIN;
    }

    if (found.status == CKPT_NOT_FOUND || exchange->status == 416)
        call->bucket->exists = true;
    if (is_success_after_all(op, exchange->status, found.status))
        return CKPT_HTTP_FINAL;
    if (found.status == CKPT_NOT_FOUND && op->kind == CKPT_OP_LIST)
        found = find_rule("", 404);
    if (found.status == CKPT_CONFLICT && op->kind == CKPT_OP_READ)
        found.advice = "it was replaced while it was being read";
    describe(exchange, document, &found, error);
    return found.verdict;
}
