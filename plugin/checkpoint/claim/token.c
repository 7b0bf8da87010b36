#include "checkpoint/claim/token.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "store/batch.h"

#include <string.h>

#define TOKEN_MEMBER "\"token\":\""

enum { VARYING_DIGITS = 4, FIXED_DIGITS = CKPT_WRITER_DIGITS - VARYING_DIGITS };

bool
ckpt_same_writer(const char *text, const char *other_token)
{
    return strlen(text) >= CKPT_WRITER_DIGITS &&
           strncmp(text, other_token, CKPT_WRITER_DIGITS) == 0;
}

ckpt_status
ckpt_token_for_copy(const char *mark, const char *found, ckpt_token *token, ckpt_error **error)
{
    enum { MARK_DIGITS = CKPT_WRITER_DIGITS / 2 };
    uint64_t attempts;

    /* A short writer would match every other writer's token. */
    if (strspn(mark, "0123456789abcdef") < MARK_DIGITS)
        return ckpt_fail(error, CKPT_DAMAGED, "the source's manifest has a malformed SHA-256");

    if (strlen(found) > CKPT_WRITER_DIGITS && strncmp(found, mark, MARK_DIGITS) == 0 &&
        ckpt_parse_u64(found + CKPT_WRITER_DIGITS + 1, &attempts)) {
        memcpy(token->writer, found, CKPT_WRITER_DIGITS);
        token->attempts = (unsigned)attempts;
        ckpt_text_copy(token->superseded, sizeof token->superseded, found);
        return CKPT_OK;
    }
    memcpy(token->writer, mark, MARK_DIGITS);
    return ckpt_random_hex(token->writer + MARK_DIGITS, CKPT_WRITER_DIGITS - MARK_DIGITS, error);
}

static ckpt_status
attempt(ckpt_store *store, const ckpt_token_object *object, const char *etag, ckpt_token *token,
        const ckpt_deadline *deadline, ckpt_error **error)
{
    char text[CKPT_TOKEN_SIZE];
    ckpt_buffer bytes = {0};

    /* Another attempt would replace the token that later checks compare with. */
    CKPT_ASSERT(token->landed[0] == '\0');
    if (token->varies_writer && token->attempts > 0)
        (void)snprintf(token->writer + FIXED_DIGITS, VARYING_DIGITS + 1, "%04x",
                       token->attempts & 0xffff);
    (void)snprintf(text, sizeof text, "%s-%u", token->writer, ++token->attempts);
    ckpt_status status = object->render(object->subject, text, &bytes, error);
    ckpt_body body = ckpt_body_of(bytes.data, bytes.length);
    ckpt_op op = {
        .kind = CKPT_OP_PUT,
        .url = object->url,
        .body = &body,
        .if_absent = !*etag,
        .if_match = *etag ? etag : NULL,
        .single_attempt = true,
    };

    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    if (status == CKPT_OK) {
        memcpy(token->landed, text, sizeof text);
        memcpy(token->etag, op.object.etag, CKPT_ETAG_SIZE);
    }
    ckpt_op_clear(&op);
    ckpt_buffer_free(&bytes);
    return status;
}

/* Fetches the object to see who wrote it. If we did, sets token->landed. Otherwise, on success,
 * `etag` is the ETag that the next attempt must replace, or empty if there is no object. */
static ckpt_status
read_existing(ckpt_store *store, const ckpt_token_object *object, char etag[CKPT_ETAG_SIZE],
              ckpt_token *token, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op op = {.kind = CKPT_OP_FETCH, .url = object->url, .length = object->size_limit};
    ckpt_status status = ckpt_store_run(store, &op, deadline, error);
    char member[sizeof TOKEN_MEMBER + CKPT_WRITER_DIGITS];

    /* Look for the whole member: a revoked claim names its former holder in another. */
    (void)snprintf(member, sizeof member, TOKEN_MEMBER "%.*s",
                   token->varies_writer ? FIXED_DIGITS : CKPT_WRITER_DIGITS, token->writer);
    const char *ours = strstr(ckpt_buffer_text(&op.data), member);
    ours = ours ? ours + strlen(TOKEN_MEMBER) : NULL;

    memcpy(etag, op.object.etag, CKPT_ETAG_SIZE);
    memcpy(token->etag, etag, CKPT_ETAG_SIZE);
    if (status == CKPT_NOT_FOUND)
        status = CKPT_OK;
    else if (status == CKPT_OK && ours)
        ckpt_text_copy(token->landed, ckpt_min(strcspn(ours, "\"") + 1, CKPT_TOKEN_SIZE), ours);
    else if (status == CKPT_OK && object->check_replaceable)
        status = object->check_replaceable(object->subject, &op, deadline, error);
    else if (status == CKPT_OK)
        status = ckpt_fail(error, CKPT_CONFLICT, "another writer made %s", object->url);

    /* An earlier run's attempt has our writer too, but must be replaced to stop that run. */
    if (strcmp(token->landed, token->superseded) == 0)
        token->landed[0] = '\0';
    ckpt_op_clear(&op);
    return status;
}

ckpt_status
ckpt_token_put(ckpt_store *store, const ckpt_token_object *object, ckpt_token *token,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_deadline pauses = {ckpt_store_give_up_ms(store, deadline->at_ms), deadline->cancel};
    char etag[CKPT_ETAG_SIZE] = "";
    ckpt_status status = CKPT_OK;

    for (unsigned failures = 0; status == CKPT_OK && !token->landed[0];) {
        /* With single_writer the store may ignore conditions, so read before writing. */
        if (store->options->single_writer)
            status = read_existing(store, object, etag, token, deadline, error);
        if (status != CKPT_OK || token->landed[0])
            break;

        status = attempt(store, object, etag, token, deadline, error);
        if (status == CKPT_CONFLICT || status == CKPT_NOT_FOUND)
            status = read_existing(store, object, etag, token, deadline, error);
        else if (status == CKPT_OUTCOME_UNKNOWN)
            status = CKPT_OK;
        if (status == CKPT_OK && !token->landed[0] &&
            (status = ckpt_sleep(ckpt_backoff_ms(++failures), &pauses, error)) != CKPT_OK)
            ckpt_error_wrap(error, status, "writing %s", object->url);
    }
    if (status == CKPT_OK && token->varies_writer)
        memcpy(token->writer, token->landed, CKPT_WRITER_DIGITS);
    if (status == CKPT_OK)
        ckpt_error_clear(error);
    return status;
}
