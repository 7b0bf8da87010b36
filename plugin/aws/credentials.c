#include "aws/credentials.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

typedef struct {
    ckpt_credentials credentials; /* First member, so a pointer to it can be cast to this. */
    ckpt_arena strings;
} owned_credentials;

ckpt_status
ckpt_credentials_new(const ckpt_keys *keys, int64_t now_ms, const char *region,
                     ckpt_credentials **credentials, ckpt_error **error)
{
    const char *token = keys->session_token && *keys->session_token ? keys->session_token : NULL;

    if (!keys->access_key_id || !*keys->access_key_id || !keys->secret_access_key ||
        !*keys->secret_access_key)
        return ckpt_fail(error, CKPT_DENIED, "the access key id or the secret is missing");
    if (!ckpt_text_is_printable(keys->access_key_id) || (token && !ckpt_text_is_printable(token)))
        return ckpt_fail(error, CKPT_INVALID,
                         "the access key id or the session token has a line break or another "
                         "control code");

    owned_credentials *made = calloc(1, sizeof *made);
    if (!made)
        return ckpt_no_memory(error);
    made->credentials = (ckpt_credentials){
        ckpt_arena_copy(&made->strings, keys->access_key_id),
        ckpt_arena_copy(&made->strings, keys->secret_access_key),
        ckpt_arena_copy(&made->strings, token),
        ckpt_arena_copy(&made->strings, region),
        keys->expires_ms > 0 ? keys->expires_ms - now_ms : INT64_MAX,
        1,
    };
    if (made->strings.failed) {
        ckpt_credentials_release(&made->credentials);
        return ckpt_no_memory(error);
    }
    *credentials = &made->credentials;
    return CKPT_OK;
}

ckpt_status
ckpt_keys_set_expiry(ckpt_keys *keys, const char *text, ckpt_error **error)
{
    int64_t time_us = 0;

    if (text && (!ckpt_parse_iso_time(text, &time_us) || time_us <= 0))
        return ckpt_fail(error, CKPT_DENIED, "the time of expiry is not in ISO 8601 form");
    keys->expires_ms = time_us / 1000;
    return CKPT_OK;
}

ckpt_status
ckpt_credentials_from_json(const char *text, size_t length, int64_t now_ms, const char *region,
                           ckpt_credentials **credentials, ckpt_error **error)
{
    cJSON *json = NULL;
    ckpt_status status = ckpt_json_parse(text, length, &json, error);
    const char *token = ckpt_json_text(json, "SessionToken");
    ckpt_keys keys = {
        .access_key_id = ckpt_json_text(json, "AccessKeyId"),
        .secret_access_key = ckpt_json_text(json, "SecretAccessKey"),
        .session_token = token ? token : ckpt_json_text(json, "Token"),
    };

    if (status != CKPT_OK && status != CKPT_NO_MEMORY)
        status = ckpt_error_wrap(error, CKPT_DENIED, "its answer cannot be read");
    if (status == CKPT_OK)
        status = ckpt_keys_set_expiry(&keys, ckpt_json_text(json, "Expiration"), error);
    if (status == CKPT_OK)
        status = ckpt_credentials_new(&keys, now_ms, region, credentials, error);
    cJSON_Delete(json);
    return status;
}

ckpt_credentials *
ckpt_credentials_retain(ckpt_credentials *credentials)
{
    credentials->references++;
    return credentials;
}

void
ckpt_credentials_release(ckpt_credentials *credentials)
{
    owned_credentials *owned = (owned_credentials *)credentials;

    if (credentials && --credentials->references == 0) {
        ckpt_arena_clear(&owned->strings);
        free(owned);
    }
}
