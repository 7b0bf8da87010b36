/* Maps S3's error replies to statuses, and decides which are transient. */
#include "store/s3/call.h"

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
#define DAMAGED_ON_THE_WAY                                                                         \
    CKPT_HTTP_REFUSED, CKPT_REJECTED, "a proxy or the network changes what is sent"

/* A CKPT_HTTP_REFUSED is final after this many, which take a second or two. */
enum { MAX_REFUSALS = 6 };

/* The first match wins. A 404 is CKPT_NOT_FOUND only if S3's error code says what is missing. */
static const rule rules[] = {
    {"NoSuchKey", 0, CKPT_HTTP_FINAL, CKPT_NOT_FOUND, NULL},
    {"NoSuchUpload", 0, CKPT_HTTP_FINAL, CKPT_NOT_FOUND, NULL},
    {"NoSuchBucket", 0, CKPT_HTTP_FINAL, CKPT_REJECTED,
     "check the bucket's name and the endpoint, or create the bucket"},
    {"PreconditionFailed", 0, CKPT_HTTP_FINAL, CKPT_CONFLICT, NULL},
    {"SignatureDoesNotMatch", 0, CKPT_HTTP_FINAL, CKPT_DENIED,
     "check the secret access key, and that no proxy changes requests"},
    {"InvalidAccessKeyId", 0, CKPT_HTTP_FINAL, CKPT_DENIED,
     "check the access key id and the endpoint"},
    {"XAdminUserNotFound", 0, CKPT_HTTP_FINAL, CKPT_DENIED,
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
    {"ConditionalRequestConflict", 0, TRANSIENT},
    {"ConcurrentModification", 0, TRANSIENT},
    {"OperationAborted", 0, TRANSIENT},

    {"BadDigest", 0, DAMAGED_ON_THE_WAY},
    {"InvalidDigest", 0, DAMAGED_ON_THE_WAY},
    {"IncompleteBody", 0, DAMAGED_ON_THE_WAY},
    {"XAmzContentChecksumMismatch", 0, DAMAGED_ON_THE_WAY},
    {"XAmzContentSHA256Mismatch", 0, DAMAGED_ON_THE_WAY},

    {NULL, 301, CKPT_HTTP_FINAL, CKPT_REJECTED, "check the region and the endpoint"},
    {NULL, 302, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 303, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 307, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 308, CKPT_HTTP_FINAL, CKPT_REJECTED, NOT_FOLLOWED},
    {NULL, 407, CKPT_HTTP_FINAL, CKPT_DENIED, "check the proxy's user and password"},
    {NULL, 401, CKPT_HTTP_FINAL, CKPT_DENIED, "check the credentials"},
    {NULL, 403, CKPT_HTTP_FINAL, CKPT_DENIED, "check the credentials and their policy"},
    {NULL, 404, CKPT_HTTP_FINAL, CKPT_REJECTED, "check the endpoint"},
    {NULL, 405, CKPT_HTTP_FINAL, CKPT_REJECTED,
     "check the endpoint, and that no proxy blocks this method"},
    {NULL, 408, TRANSIENT},
    {NULL, 409, CKPT_HTTP_REFUSED, CKPT_REJECTED, NULL},
    {NULL, 412, CKPT_HTTP_FINAL, CKPT_CONFLICT, NULL},
    {NULL, 413, CKPT_HTTP_FINAL, CKPT_REJECTED,
     "a proxy limits the size of requests; raise its limit to 33 MiB, or above a larger part_size"},
    {NULL, 429, THROTTLE},
    {NULL, 501, CKPT_HTTP_FINAL, CKPT_UNSUPPORTED, NULL},
    {NULL, 503, THROTTLE},
    {NULL, 509, THROTTLE},
};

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

/* Reading past the end, or deleting or listing uploads of what is already gone, is a success. */
static bool
is_success_after_all(const ckpt_op *op, long http_status, ckpt_status status)
{
    bool removes = op->kind == CKPT_OP_DELETE || op->kind == CKPT_OP_UPLOAD_ABORT;
    bool past_the_end = op->kind == CKPT_OP_READ && http_status == 416;

    return past_the_end ||
           (status == CKPT_NOT_FOUND && (removes || op->kind == CKPT_OP_UPLOAD_LIST));
}

/* Whether a store might give this refusal for a header or an encoding that it does not know. */
static bool
may_be_about_a_feature(const ckpt_s3_call *call, long http_status, const char *code,
                       const rule *found)
{
    /* Ceph takes the word that announces a trailer for the body's hash. Real damage seldom recurs.
     */
    if (found->verdict == CKPT_HTTP_REFUSED && http_status == 400)
        return call->refusals >= 2 ||
               (call->uses_trailer && strcmp(code, "XAmzContentSHA256Mismatch") == 0);
    return found->verdict == CKPT_HTTP_FINAL &&
           (http_status == 400 || http_status == 411 || http_status == 415 || http_status == 501 ||
            strcmp(code, "SignatureDoesNotMatch") == 0);
}

/* A failed HEAD has no error code, and a cache may forward it as a GET, which breaks its signature.
 * So ask for the first byte instead, and for the whole object if it is too short to have one. */
static bool
try_next_stat_form(ckpt_s3_call *call, long http_status)
{
    if (call->op->kind != CKPT_OP_STAT || call->stat_form == CKPT_S3_STAT_BY_GET ||
        (call->stat_form == CKPT_S3_STAT_BY_RANGE && http_status != 416))
        return false;
    call->stat_form++;
    return true;
}

/* The rule for the reply, given what it answers. */
static rule
rule_for(const ckpt_s3_call *call, const ckpt_http_exchange *exchange, const char *code)
{
    const ckpt_op *op = call->op;
    long http_status = exchange->status;
    rule found = find_rule(code, http_status);

    /* A misrouted gateway also answers 404, and a HEAD reply has no error code to check. */
    if (strcmp(exchange->method, "HEAD") == 0 && http_status == 404 && call->bucket->exists &&
        ckpt_fields_get(&exchange->reply_headers, "x-amz-request-id"))
        return find_rule("NoSuchKey", 0);

    /* A 401 or 403 does not prove that the object is missing. */
    if (found.status == CKPT_NOT_FOUND && (http_status == 401 || http_status == 403))
        return find_rule("", http_status);
    if (found.status == CKPT_NOT_FOUND && op->kind == CKPT_OP_LIST)
        return find_rule("", 404);
    if (found.status == CKPT_CONFLICT && op->kind == CKPT_OP_READ)
        found.advice = "it was replaced while it was being read";

    /* On AWS, this upload can never complete. Its caller looks for the write that it met. */
    if (op->kind == CKPT_OP_UPLOAD_COMPLETE && strcmp(code, "ConditionalRequestConflict") == 0)
        return find_rule("", 412);

    /* An error that S3 meets after it has sent "200 OK" is worth a retry, whatever its code. */
    if (http_status == 200 && op->kind != CKPT_OP_DELETE && found.verdict == CKPT_HTTP_FINAL &&
        found.status != CKPT_CONFLICT && found.status != CKPT_NOT_FOUND)
        found.verdict = CKPT_HTTP_REFUSED;
    return found;
}

ckpt_http_verdict
ckpt_s3_classify_failure(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                         const ckpt_s3_document *document, ckpt_error **error)
{
    const char *code = document->code ? document->code : "";
    long http_status = exchange->status;
    rule found = rule_for(call, exchange, code);

    if (says_full(http_status, document)) {
        ckpt_s3_describe_failure(call, exchange, document, CKPT_REJECTED,
                                 "the store is full: free some space or raise its quota", error);
        ckpt_error_annotate(error, &(ckpt_error_details){.is_full = true});
        return CKPT_HTTP_FINAL;
    }
    if (ckpt_s3_correct(call, exchange, document))
        return CKPT_HTTP_AGAIN;
    if (may_be_about_a_feature(call, http_status, code, &found) && ckpt_s3_withhold_feature(call)) {
        ckpt_s3_choose_checksums(call);
        return CKPT_HTTP_AGAIN;
    }
    if (found.verdict == CKPT_HTTP_FINAL && found.status != CKPT_NOT_FOUND &&
        try_next_stat_form(call, http_status))
        return CKPT_HTTP_AGAIN;

    if (found.status == CKPT_NOT_FOUND || http_status == 416)
        call->bucket->exists = true;
    if (is_success_after_all(call->op, http_status, found.status))
        return CKPT_HTTP_FINAL;

    call->server_errors += http_status == 500;
    if (ckpt_s3_may_hide_an_abort(call, exchange, document)) {
        call->question = CKPT_S3_ASK_UPLOAD;
    } else {
        call->question = ckpt_s3_question_for(call, http_status, code, found.status);
        /* A question ends the request, yet the store may have acted before its error. */
        call->request.in_doubt |=
            found.verdict == CKPT_HTTP_RETRY || found.verdict == CKPT_HTTP_THROTTLED;
    }
    if (call->question != CKPT_S3_NO_QUESTION ||
        (found.verdict == CKPT_HTTP_REFUSED && ++call->refusals >= MAX_REFUSALS))
        found.verdict = CKPT_HTTP_FINAL;
    if (found.verdict == CKPT_HTTP_FINAL && found.status != CKPT_DENIED &&
        call->question == CKPT_S3_NO_QUESTION && ckpt_s3_lacks_operation(call, http_status, code))
        found.status = CKPT_UNSUPPORTED;
    ckpt_s3_describe_failure(call, exchange, document, found.status, found.advice, error);
    return found.verdict;
}
