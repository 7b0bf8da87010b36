#include "aws/credentials.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/padding.h"

#include <stdlib.h>
#include <string.h>

/* A Unix time above the first is in milliseconds: in seconds it would be after the year 5000. */
#define MOST_SECONDS 1e11
#define MOST_MILLISECONDS 1e14

typedef struct {
    ckpt_credentials credentials; /* First member, so a pointer to it can be cast to this. */
    ckpt_arena strings;
} owned_credentials;

/* NULL if nothing is left. */
static const char *
copy_trimmed(ckpt_arena *arena, const char *text)
{
    char *copy = text ? ckpt_arena_allocate(arena, strlen(text) + 1) : NULL;
    const char *trimmed = copy ? ckpt_trim(memcpy(copy, text, strlen(text) + 1)) : "";

    return *trimmed ? trimmed : NULL;
}

/* A secret may be a password with a blank at its end, so only line breaks go. */
static const char *
copy_secret(ckpt_arena *arena, const char *text)
{
    size_t length = text ? strlen(text) : 0;

    while (length > 0 && strchr("\r\n", text[length - 1]))
        length--;
    return length > 0 ? ckpt_arena_format(arena, "%.*s", (int)length, text) : NULL;
}

static ckpt_status
check(const ckpt_credentials *made, ckpt_error **error)
{
    if (!made->access_key_id || !made->secret_access_key)
        return ckpt_fail(error, CKPT_DENIED, "the access key id or the secret is missing");
    if (!ckpt_text_is_printable(made->access_key_id) ||
        (made->session_token && !ckpt_text_is_printable(made->session_token)))
        return ckpt_fail(error, CKPT_INVALID,
                         "the access key id or the session token has a line break or another "
                         "control code");
    return CKPT_OK;
}

ckpt_status
ckpt_credentials_new(const ckpt_keys *keys, int64_t now_ms, const char *region,
                     ckpt_credentials **credentials, ckpt_error **error)
{
    owned_credentials *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->credentials = (ckpt_credentials){
        copy_trimmed(&made->strings, keys->access_key_id),
        copy_secret(&made->strings, keys->secret_access_key),
        copy_trimmed(&made->strings, keys->session_token),
        ckpt_arena_copy(&made->strings, region),
        keys->expires_ms > 0 ? keys->expires_ms - now_ms : INT64_MAX,
        1,
    };

    ckpt_status status =
        made->strings.failed ? ckpt_no_memory(error) : check(&made->credentials, error);
    if (status == CKPT_OK)
        *credentials = &made->credentials;
    else
        ckpt_credentials_release(&made->credentials);
    return status;
}

/* Also takes a blank for the T, as Python prints it, and UTC for the Z, as older AWS CLIs did. */
static bool
parse_time(const char *text, int64_t *time_us)
{
    char copy[64];

    if (!ckpt_text_copy(copy, sizeof copy, text))
        return false;

    char *separator = strpbrk(copy, "T ");
    if (separator)
        *separator = 'T';
    if (ckpt_ends_with(copy, "UTC"))
        copy[strlen(copy) - strlen("UTC")] = '\0';
    return ckpt_parse_iso_time(ckpt_trim(copy), time_us);
}

ckpt_status
ckpt_keys_set_expiry(ckpt_keys *keys, const char *text, ckpt_error **error)
{
    int64_t time_us = 0;

    if (text && (!parse_time(text, &time_us) || time_us <= 0))
        return ckpt_fail(error, CKPT_DENIED, "the time of expiry is not in ISO 8601 form");
    keys->expires_ms = time_us / 1000;
    return CKPT_OK;
}

ckpt_status
ckpt_keys_set_expiry_from_json(ckpt_keys *keys, const cJSON *object, const char *name,
                               ckpt_error **error)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);

    if (!member || cJSON_IsNull(member) || cJSON_IsString(member))
        return ckpt_keys_set_expiry(keys, ckpt_json_text(object, name), error);

    double time = cJSON_GetNumberValue(member);
    if (!(time >= 1 && time < MOST_MILLISECONDS))
        return ckpt_fail(error, CKPT_DENIED,
                         "the time of expiry is neither in ISO 8601 form nor a Unix time");
    keys->expires_ms = (int64_t)(time > MOST_SECONDS ? time : time * 1000);
    return CKPT_OK;
}

static bool
has_known_version(const cJSON *json)
{
    const cJSON *version = cJSON_GetObjectItemCaseSensitive(json, "Version");
    const char *text = cJSON_GetStringValue(version);

    return !version || (text ? strcmp(text, "1") == 0 : cJSON_GetNumberValue(version) == 1);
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
    if (status == CKPT_OK && !has_known_version(json))
        status = ckpt_fail(error, CKPT_DENIED, "its answer has another Version than 1");
    if (status == CKPT_OK)
        status = ckpt_keys_set_expiry_from_json(&keys, json, "Expiration", error);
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
