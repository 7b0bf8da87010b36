/*
 * A directory bucket is reached with the keys of a session, which last five minutes. The first call
 * to find them half spent starts one renewal, and calls keep using the old keys meanwhile.
 */
#include "store/s3/call.h"

#include "base/clock.h"
#include "base/text.h"

#include <string.h>

enum {
    USUAL_LIFE_MS = 5 * 60 * 1000,
    SHORTEST_LIFE_MS = 1000,
    FAILURE_KEPT_MS = 500, /* Long enough for every waiting call to see the failure. */
    MAX_REPLY_BYTES = 64 * 1024,
};

/* Copies are signed with the usual credentials, since they may span two buckets. */
bool
ckpt_s3_uses_session(const ckpt_s3_call *call)
{
    return ckpt_s3_is_directory(call) && call->purpose < CKPT_S3_FOR_SESSION && !call->op->source &&
           call->s3->settings.keys->kind != CKPT_KEYS_ANONYMOUS;
}

static void
adopt(ckpt_s3_session *session, ckpt_credentials *keys)
{
    uint64_t life_ms = keys->lifetime_ms < SHORTEST_LIFE_MS
                           ? SHORTEST_LIFE_MS
                           : ckpt_min((uint64_t)keys->lifetime_ms, USUAL_LIFE_MS);

    ckpt_credentials_release(session->keys);
    session->keys = keys;
    session->renew_at_ms = ckpt_clock_ms() + life_ms / 2;
    session->usable_until_ms = ckpt_clock_ms() + life_ms - life_ms / 8;
}

static bool
is_forbidden(const ckpt_error *error)
{
    return error && error->details.s3_code && strcmp(error->details.s3_code, "AccessDenied") == 0;
}

static void
note_failure(ckpt_s3_session *session, ckpt_error *failure)
{
    /* CKPT_NOT_FOUND or CKPT_DAMAGED would be taken for news of the caller's object. */
    ckpt_status status = failure->status;
    ckpt_error_wrap(&failure,
                    status == CKPT_NOT_FOUND || status == CKPT_DAMAGED || status == CKPT_CONFLICT
                        ? CKPT_REJECTED
                        : status,
                    "opening a session (" CKPT_S3_SESSION_PERMISSION ")");
    session->failure = failure;
    session->renew_at_ms = ckpt_clock_ms() + FAILURE_KEPT_MS;
}

static void
renewal_ended(ckpt_op *op)
{
    ckpt_s3_session *session = op->context;
    ckpt_s3 *s3 = session->s3;
    ckpt_credentials *keys = NULL;

    if (is_forbidden(op->error) && !session->asks_read_only) {
        session->asks_read_only = true;
        ckpt_op_clear(op);
        s3->start(s3, op, CKPT_S3_FOR_READ_ONLY_SESSION);
        return;
    }

    /* The session keeps the region of an instance's credentials, for its calls to sign with. */
    ckpt_credentials *usual = ckpt_credential_cache_peek(s3->credential_cache);
    if (!op->error)
        ckpt_s3_session_parse(&op->data, (ckpt_unix_time_us() + s3->date_skew_us) / 1000,
                              usual ? usual->region : NULL, &keys, &op->error);
    ckpt_credentials_release(usual);
    if (op->data.data)
        explicit_bzero(op->data.data, op->data.length);

    ckpt_lock(&s3->sessions);
    if (keys)
        adopt(session, keys);
    else
        note_failure(session, op->error);
    op->error = NULL;
    ckpt_op_clear(op);
    session->is_renewing = false;
    ckpt_notify(&s3->sessions);
    ckpt_unlock(&s3->sessions);
}

static void
start_renewal(ckpt_s3 *s3, ckpt_s3_bucket *bucket)
{
    ckpt_s3_session *session = &bucket->session;

    (void)snprintf(session->url, sizeof session->url, "s3://%s", bucket->name);
    session->s3 = s3;
    session->asks_read_only = false;
    session->op = (ckpt_op){
        .kind = CKPT_OP_FETCH,
        .url = session->url,
        .length = MAX_REPLY_BYTES,
        .urgent = true,
        .cancelled = &s3->is_closing,
        .done = renewal_ended,
        .context = session,
    };
    s3->start(s3, &session->op, CKPT_S3_FOR_SESSION);
}

ckpt_status
ckpt_s3_session_get(ckpt_s3_call *call, ckpt_error **error)
{
    ckpt_s3_session *session = &call->bucket->session;
    uint64_t now_ms = ckpt_clock_ms();
    ckpt_status status = CKPT_OK;

    ckpt_lock(&call->s3->sessions);
    bool is_due = !session->is_renewing && now_ms >= session->renew_at_ms;
    if (is_due) {
        session->is_renewing = true;
        ckpt_error_clear(&session->failure);
    }
    if (now_ms < session->usable_until_ms)
        call->credentials = ckpt_credentials_retain(session->keys);
    else
        status = ckpt_error_copy(session->failure, error);
    ckpt_unlock(&call->s3->sessions);
    if (is_due)
        start_renewal(call->s3, call->bucket);
    return status;
}

void
ckpt_s3_session_reject(const ckpt_s3_call *call)
{
    ckpt_s3_session *session = &call->bucket->session;

    ckpt_lock(&call->s3->sessions);
    if (call->credentials == session->keys && session->usable_until_ms > 0)
        session->renew_at_ms = session->usable_until_ms = 0;
    ckpt_unlock(&call->s3->sessions);
}

void
ckpt_s3_sessions_close(ckpt_s3 *s3)
{
    s3->is_closing = true;
    ckpt_lock(&s3->sessions);
    for (ckpt_s3_bucket *bucket = s3->buckets; bucket; bucket = bucket->next) {
        while (bucket->session.is_renewing)
            ckpt_wait(&s3->sessions, NULL, NULL);
        ckpt_credentials_release(bucket->session.keys);
        ckpt_error_free(bucket->session.failure);
    }
    ckpt_unlock(&s3->sessions);
}
