/* Corrects a wrong region, a wrong clock or expired credentials, as shown by S3's refusal. */
#include "store/s3/call.h"

#include "aws/sigv4.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/skew.h"

#include <inttypes.h>
#include <string.h>

/* Per request, so that a store that contradicts itself cannot cause an endless loop. */
enum { MAX_CORRECTIONS = 4 };

/* Takes only the region from a redirect: a reply must not choose where signed requests go. */
static bool
find_region(const ckpt_http_exchange *exchange, const ckpt_s3_document *document,
            char region[CKPT_REGION_SIZE])
{
    const char *header = ckpt_fields_get(&exchange->reply_headers, "x-amz-bucket-region");
    const char *location = ckpt_fields_get(&exchange->reply_headers, "location");
    const char *named = header ? header : document->region;
    const char *start = location ? strstr(location, "://") : NULL;
    char host[256];

    if (named && ckpt_is_region(named))
        return ckpt_text_copy(region, CKPT_REGION_SIZE, named);
    if (!start)
        return false;
    start += strlen("://");
    ckpt_text_copy(host, ckpt_min(strcspn(start, ":/?") + 1, sizeof host), start);
    return ckpt_region_in_host(host, region);
}

static bool
correct_region(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
               const ckpt_s3_document *document)
{
    char region[CKPT_REGION_SIZE];

    if ((exchange->status / 100 != 3 && exchange->status != 400) ||
        !find_region(exchange, document, region) || strcmp(region, call->region) == 0)
        return false;
    pthread_mutex_lock(&call->s3->mutex);
    bool is_new = strcmp(call->bucket->region, region) != 0;
    memcpy(call->bucket->region, region, sizeof region);
    pthread_mutex_unlock(&call->s3->mutex);
    if (is_new)
        ckpt_log(call->s3->observer, CKPT_LOG_INFO, "the bucket %s is in %s, not %s",
                 call->bucket->name, region, call->region);
    return true;
}

static bool
correct_clock(ckpt_s3_call *call, const ckpt_http_exchange *exchange)
{
    if ((exchange->status != 400 && exchange->status != 403) ||
        !ckpt_learn_skew(ckpt_http_header_time_us(exchange, "date") / 1000, &call->skew_ms))
        return false;
    if (atomic_exchange(&call->s3->skew_ms, call->skew_ms) == 0)
        ckpt_log(call->s3->observer, CKPT_LOG_WARNING,
                 "the store's clock differs from this machine's by %" PRId64 " s",
                 call->skew_ms / 1000);
    return true;
}

void
ckpt_s3_read_date(ckpt_s3 *s3, ckpt_http_exchange *exchange)
{
    const ckpt_clock_reading reading = {
        .before_us = ckpt_s3_attempt_of(exchange)->sent_us,
        .store_us = ckpt_http_header_time_us(exchange, "date"),
        .after_us = ckpt_unix_time_us(),
        .resolution_us = 1000000,
    };

    /* A refusal may come from a gateway, which has a clock of its own. */
    if (reading.store_us != 0 && exchange->status / 100 == 2)
        s3->date_skew_us = ckpt_skew_revise(s3->date_skew_us, &reading);
}

static bool
renew_expired_keys(ckpt_s3_call *call, const char *code)
{
    static const char *const codes[] = {"ExpiredToken",         "InvalidToken",
                                        "TokenRefreshRequired", "InvalidAccessKeyId",
                                        "InvalidTokenId",       "SignatureDoesNotMatch"};

    for (size_t i = 0; code && !call->has_renewed_keys && i < CKPT_COUNT(codes); i++) {
        if (strcmp(code, codes[i]) == 0) {
            call->has_renewed_keys = true;
            return ckpt_credential_cache_reject(call->s3->credential_cache, call->credentials);
        }
    }
    return false;
}

/* A session that has ended early can be refused with any code that credentials can. */
static bool
renew_session(ckpt_s3_call *call, const ckpt_http_exchange *exchange, const char *code)
{
    if (call->has_renewed_keys || !code || (exchange->status != 403 && !strstr(code, "Token")))
        return false;
    call->has_renewed_keys = true;
    ckpt_s3_session_reject(call);
    return true;
}

/* Some stores refuse stale keys with a plain AccessDenied, and a reply to HEAD has no code. */
static bool
take_rotated_keys(ckpt_s3_call *call, long http_status)
{
    return (http_status == 400 || http_status == 401 || http_status == 403) && call->credentials &&
           ckpt_credential_cache_reject_if_rotated(call->s3->credential_cache, call->credentials);
}

bool
ckpt_s3_correct(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                const ckpt_s3_document *document)
{
    bool learnt = call->corrections < MAX_CORRECTIONS &&
                  (correct_region(call, exchange, document) || correct_clock(call, exchange) ||
                   (ckpt_s3_uses_session(call) ? renew_session(call, exchange, document->code)
                                               : take_rotated_keys(call, exchange->status) ||
                                                     renew_expired_keys(call, document->code)));

    call->corrections += learnt;
    return learnt;
}
