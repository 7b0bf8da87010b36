#include "aws/providers/sso_token.h"

#include "aws/providers/sso_service.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/fileio.h"
#include "base/text.h"
#include "base/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { REFRESH_LEAD_MS = 15 * 60 * 1000, LOCK_WAIT_MS = 5000, LOCK_POLL_MS = 20 };

static ckpt_status
locate(const ckpt_sso_profile *sso, ckpt_buffer *path, ckpt_error **error)
{
    uint8_t hash[CKPT_SHA1_BYTES] = {0};
    char hex[2 * CKPT_SHA1_BYTES + 1];
    ckpt_digest digest;

    ckpt_digest_begin(&digest, CKPT_SHA1);
    ckpt_digest_add(&digest, sso->login, strlen(sso->login));

    ckpt_status status = ckpt_digest_end(&digest, hash, error);
    ckpt_hex_encode(hash, sizeof hash, hex);
    ckpt_buffer_printf(path, "%s/%s.json", sso->folder, hex);
    return status == CKPT_OK ? ckpt_buffer_check(path, error) : status;
}

/* The time under `name`, or 0. */
static int64_t
time_ms(const cJSON *token, const char *name)
{
    ckpt_keys keys = {0};

    return ckpt_keys_set_expiry_from_json(&keys, token, name, NULL) == CKPT_OK ? keys.expires_ms
                                                                               : 0;
}

static int64_t
time_left_ms(const cJSON *token, const char *name)
{
    return time_ms(token, name) - ckpt_unix_time_us() / 1000;
}

static bool
is_sound(const cJSON *token)
{
    const char *text = ckpt_json_text(token, "accessToken");

    return text && *text && ckpt_text_is_printable(text) && time_ms(token, "expiresAt") > 0;
}

/*
 * Brings provider->sso_token up to date with the file. An unchanged file does not displace it,
 * since it may be a refreshed token that could not be written back.
 */
static ckpt_status
load(ckpt_provider *provider, const ckpt_sso_profile *sso, const char *path, ckpt_error **error)
{
    ckpt_buffer text = {0};
    cJSON *token = NULL;
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = ckpt_read_whole(path, CKPT_LARGEST_CREDENTIALS, &text, error);

    if (status == CKPT_OK)
        status = ckpt_json_parse(ckpt_buffer_text(&text), text.length, &token, error);
    if (status == CKPT_OK && !is_sound(token))
        status = ckpt_fail(error, CKPT_DENIED, "it has no usable accessToken and expiresAt");
    if (status != CKPT_OK && status != CKPT_NO_MEMORY) {
        status = ckpt_error_wrap(error, CKPT_DENIED, "the SSO token file %s", path);
        ckpt_error_append(error, "; %s", sso->advice);
    }
    if (status == CKPT_OK)
        status = ckpt_sha256_hex(text.data, text.length, hash, error);
    if (status == CKPT_OK && strcmp(hash, provider->sso_file_hash) != 0) {
        memcpy(provider->sso_file_hash, hash, sizeof hash);
        cJSON_Delete(provider->sso_token);
        provider->sso_token = token;
    } else {
        cJSON_Delete(token);
    }
    ckpt_buffer_wipe(&text);
    return status;
}

/* Readers see the old content or the new, never a part. The draft is made with mode 0600. */
static ckpt_status
replace_file(const char *path, const char *text, ckpt_error **error)
{
    char target[PATH_MAX];
    char draft[PATH_MAX + sizeof ".XXXXXX"];
    struct stat old;

    if (!realpath(path, target) || stat(target, &old) != 0)
        return ckpt_fail_errno(error, errno, "cannot find it");
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", target);

    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return ckpt_fail_errno(error, errno, "cannot create a file beside it");

    /* Under sudo, the file must stay its owner's, or they could no longer read it. */
    ckpt_status status = old.st_uid != geteuid() && fchown(fd, old.st_uid, old.st_gid) != 0
                             ? ckpt_fail_errno(error, errno, "cannot keep its owner")
                             : ckpt_write_at(fd, text, strlen(text), 0, draft, error);
    if (status == CKPT_OK && (fsync(fd) != 0 || rename(draft, target) != 0))
        status = ckpt_fail_errno(error, errno, "cannot replace it");
    close(fd);
    if (status != CKPT_OK)
        unlink(draft);
    return status;
}

/* A failure is no reason to stop: containers often get ~/.aws read-only. */
static void
write_back(ckpt_provider *provider, const char *path)
{
    char *text = cJSON_PrintUnformatted(provider->sso_token);
    ckpt_error *error = NULL;

    if ((text ? replace_file(path, text, &error) : ckpt_no_memory(&error)) != CKPT_OK)
        ckpt_log(provider->observer, CKPT_LOG_WARNING,
                 "the refreshed SSO token is kept only in memory: %s: %s", path, error->message);
    ckpt_error_free(error);
    cJSON_free(text);
}

static bool
set_text(cJSON *object, const char *name, const char *text)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    return cJSON_AddStringToObject(object, name, text) != NULL;
}

static ckpt_status
take_refreshed(ckpt_provider *provider, const cJSON *reply, ckpt_error **error)
{
    const char *access = ckpt_json_text(reply, "accessToken");
    const char *refresh = ckpt_json_text(reply, "refreshToken");
    double life_s = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(reply, "expiresIn"));
    char expiry[sizeof "2000-01-01T00:00:00Z"];
    struct tm fields;

    if (!access || !*access || !ckpt_text_is_printable(access) ||
        !(life_s >= 1 && life_s <= INT32_MAX))
        return ckpt_fail(error, CKPT_DENIED, "the answer has no usable accessToken and expiresIn");

    time_t end = (time_t)(ckpt_unix_time_us() / 1000000 + (int64_t)life_s);
    (void)strftime(expiry, sizeof expiry, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&end, &fields));

    cJSON *token = cJSON_Duplicate(provider->sso_token, true);
    if (!token || !set_text(token, "accessToken", access) ||
        !set_text(token, "expiresAt", expiry) ||
        (refresh && *refresh && !set_text(token, "refreshToken", refresh))) {
        cJSON_Delete(token);
        return ckpt_no_memory(error);
    }
    cJSON_Delete(provider->sso_token);
    provider->sso_token = token;
    return CKPT_OK;
}

static const char *const grant_members[] = {"clientId", "clientSecret", "refreshToken"};

static bool
is_refresh_due(const ckpt_sso_profile *sso, const cJSON *token)
{
    for (size_t i = 0; i < CKPT_COUNT(grant_members); i++) {
        if (!ckpt_json_text(token, grant_members[i]))
            return false;
    }
    return sso->can_refresh && time_left_ms(token, "expiresAt") < REFRESH_LEAD_MS &&
           time_left_ms(token, "registrationExpiresAt") > 0;
}

static void
write_grant(const cJSON *token, ckpt_buffer *body)
{
    cJSON *grant = cJSON_CreateObject();
    bool is_whole = grant && set_text(grant, "grantType", "refresh_token");

    for (size_t i = 0; is_whole && i < CKPT_COUNT(grant_members); i++)
        is_whole = set_text(grant, grant_members[i], ckpt_json_text(token, grant_members[i]));

    char *text = is_whole ? cJSON_PrintUnformatted(grant) : NULL;
    ckpt_buffer_add_text(body, text ? text : "");
    body->failed |= !text;
    cJSON_free(text);
    cJSON_Delete(grant);
}

static ckpt_status
ask_for_token(ckpt_provider *provider, const ckpt_sso_profile *sso, const char *path,
              ckpt_error **error)
{
    ckpt_http_fetch fetch = {.method = "POST"};
    cJSON *reply = NULL;

    write_grant(provider->sso_token, &fetch.body);
    ckpt_fields_add(&fetch.headers, "content-type", "application/json");

    ckpt_status status =
        ckpt_sso_ask(provider, sso, CKPT_SSO_OIDC, "/token", &fetch, &reply, error);
    if (status == CKPT_OK)
        status = take_refreshed(provider, reply, error);
    if (status == CKPT_OK)
        write_back(provider, path);
    else if (status == CKPT_DENIED)
        ckpt_error_append(error, "; %s", sso->advice);
    cJSON_Delete(reply);
    ckpt_http_fetch_clear(&fetch);
    return status;
}

/*
 * A refresh token may be good for one use, so storages take turns. Where there are no locks, or the
 * holder is stuck, this goes on without. Returns a descriptor to close, or -1.
 */
static int
lock_folder(const ckpt_provider *provider, const char *folder)
{
    uint64_t end_ms = ckpt_clock_ms() + LOCK_WAIT_MS;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !provider->cancelled && ckpt_clock_ms() < end_ms)
        ckpt_sleep(LOCK_POLL_MS, &(ckpt_deadline){0}, NULL);
    return fd;
}

static ckpt_status
refresh(ckpt_provider *provider, const ckpt_sso_profile *sso, const char *path, ckpt_error **error)
{
    int lock = lock_folder(provider, sso->folder);
    ckpt_status status = load(provider, sso, path, error);

    if (status == CKPT_OK && is_refresh_due(sso, provider->sso_token))
        status = ask_for_token(provider, sso, path, error);

    /* The AWS CLI takes no lock, and may have used the refresh token just before us. */
    if (status == CKPT_DENIED)
        load(provider, sso, path, NULL);
    if (lock >= 0)
        close(lock);
    if (status == CKPT_OK || status == CKPT_NO_MEMORY)
        return status;
    if (time_left_ms(provider->sso_token, "expiresAt") <= 0)
        return ckpt_error_wrap(error, status,
                               "the SSO token has expired, and refreshing it failed");
    ckpt_error_clear(error);
    return CKPT_OK;
}

ckpt_status
ckpt_sso_token_get(ckpt_provider *provider, const ckpt_sso_profile *sso, ckpt_buffer *access_token,
                   ckpt_error **error)
{
    ckpt_buffer path = {0};
    ckpt_status status = locate(sso, &path, error);

    if (status == CKPT_OK)
        status = load(provider, sso, path.data, error);
    if (status == CKPT_OK && is_refresh_due(sso, provider->sso_token))
        status = refresh(provider, sso, path.data, error);
    ckpt_buffer_free(&path);
    if (status != CKPT_OK)
        return status;
    if (time_left_ms(provider->sso_token, "expiresAt") <= 0)
        return ckpt_fail(error, CKPT_DENIED, "the SSO token has expired; %s", sso->advice);
    ckpt_buffer_add_text(access_token, ckpt_json_text(provider->sso_token, "accessToken"));
    return ckpt_buffer_check(access_token, error);
}
