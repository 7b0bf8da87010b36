#include "aws/providers/cache.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LEAD_MS = 15 * 60 * 1000, /* Renew at most this long before expiry. */
    LONGEST_MARGIN_MS = 30 * 1000,    /* Stop using them at most this long before expiry. */

    /* A floor on the lifetime: in an outage EC2 serves expired credentials, which S3 accepts. */
    SHORTEST_LIFE_MS = 1000,
    FAILURE_KEPT_MS = 500, /* Long enough for every waiting request to see the failure. */
    FIRST_NOTICE_MS = 200, /* After this, time-out errors mention the wait for credentials. */
    NEXT_NOTICE_MS = 1000,
};

struct ckpt_credential_cache {
    ckpt_provider provider;

    pthread_mutex_t mutex;
    ckpt_credentials *current;
    uint64_t renew_at_ms;
    uint64_t usable_until_ms;
    ckpt_error *failure; /* Of the last renewal. */
    unsigned failures;
    uint64_t notice_at_ms;
    bool renewing;
    bool has_thread;
    pthread_t thread;
};

static void
adopt(ckpt_credential_cache *cache, ckpt_credentials *credentials)
{
    uint64_t life_ms = credentials->lifetime_ms > SHORTEST_LIFE_MS
                           ? (uint64_t)credentials->lifetime_ms
                           : SHORTEST_LIFE_MS;
    uint64_t expiry_ms = ckpt_clock_ms() + life_ms;

    ckpt_credentials_release(cache->current);
    cache->current = credentials;
    cache->renew_at_ms = expiry_ms - ckpt_min(life_ms / 2, LONGEST_LEAD_MS);
    cache->usable_until_ms = expiry_ms - ckpt_min(life_ms / 8, LONGEST_MARGIN_MS);
    cache->failures = 0;
}

static void
note_failure(ckpt_credential_cache *cache, ckpt_error *failure)
{
    uint64_t now_ms = ckpt_clock_ms();
    uint64_t left_ms = cache->usable_until_ms - ckpt_min(now_ms, cache->usable_until_ms);

    cache->failure = failure;
    cache->renew_at_ms =
        now_ms + FAILURE_KEPT_MS + ckpt_max(left_ms / 16, ckpt_backoff_ms(++cache->failures));
}

/* A host may give the same keys again and again, with a short life, so as to be asked often. */
static bool
is_news(const ckpt_credential_cache *cache, const ckpt_credentials *credentials)
{
    return cache->provider.settings->keys->kind != CKPT_KEYS_HOST || !cache->current ||
           strcmp(cache->current->access_key_id, credentials->access_key_id) != 0;
}

static void *
renew(void *argument)
{
    ckpt_credential_cache *cache = argument;
    const ckpt_key_source *source = cache->provider.settings->keys;
    ckpt_credentials *credentials = NULL;
    ckpt_error *failure = NULL;

    ckpt_status status = ckpt_provider_get(&cache->provider, source, &credentials, &failure);

    if (status == CKPT_OK && is_news(cache, credentials))
        ckpt_log(cache->provider.observer, CKPT_LOG_INFO, "got credentials from %s",
                 source->description);
    else if (status != CKPT_OK && cache->current && !cache->provider.cancelled)
        ckpt_log(cache->provider.observer, CKPT_LOG_WARNING, "%s", failure->message);
    if (failure && cache->current)
        ckpt_observe_fault(cache->provider.observer, failure);

    pthread_mutex_lock(&cache->mutex);
    if (credentials)
        adopt(cache, credentials);
    else
        note_failure(cache, failure);
    cache->renewing = false;
    pthread_mutex_unlock(&cache->mutex);
    return NULL;
}

static void
start_renewal(ckpt_credential_cache *cache)
{
    ckpt_error *failure = NULL;

    if (cache->has_thread)
        pthread_join(cache->thread, NULL);
    ckpt_error_clear(&cache->failure);
    cache->notice_at_ms = ckpt_clock_ms() + FIRST_NOTICE_MS;
    cache->renewing = cache->has_thread =
        ckpt_thread_start("ckpt-keys", renew, cache, &cache->thread, &failure) == CKPT_OK;
    if (failure)
        note_failure(cache, failure);
}

/*
 * If a source that worked before is now unreachable, requests keep waiting, as they would for an
 * unreachable store. Any other failure is returned to them.
 */
static ckpt_status
report_failure(const ckpt_credential_cache *cache, ckpt_error **error)
{
    ckpt_status status = cache->failure->status;

    if (cache->current && (status == CKPT_UNREACHABLE || status == CKPT_TIMED_OUT))
        return CKPT_OK;
    if (status != CKPT_NO_MEMORY && status != CKPT_CANCELLED)
        status = CKPT_DENIED;
    return ckpt_fail(error, status, "%s", cache->failure->message);
}

static void
give_notice(const ckpt_credential_cache *cache)
{
    ckpt_error *notice = NULL;

    ckpt_error_set(&notice, CKPT_TIMED_OUT, "no credentials have come yet from %s",
                   cache->provider.settings->keys->description);
    ckpt_observe_fault(cache->provider.observer, notice);
    ckpt_error_free(notice);
}

ckpt_status
ckpt_credential_cache_get(ckpt_credential_cache *cache, ckpt_credentials **credentials,
                          ckpt_error **error)
{
    uint64_t now_ms = ckpt_clock_ms();
    ckpt_status status = CKPT_OK;
    bool is_overdue = false;

    *credentials = NULL;
    pthread_mutex_lock(&cache->mutex);
    if (!cache->renewing && now_ms >= cache->renew_at_ms)
        start_renewal(cache);
    if (now_ms < cache->usable_until_ms)
        *credentials = ckpt_credentials_retain(cache->current);
    else if (cache->failure)
        status = report_failure(cache, error);
    else
        is_overdue = now_ms >= cache->notice_at_ms;
    if (is_overdue)
        cache->notice_at_ms = now_ms + NEXT_NOTICE_MS;
    pthread_mutex_unlock(&cache->mutex);
    if (is_overdue)
        give_notice(cache);
    return status;
}

ckpt_credentials *
ckpt_credential_cache_peek(ckpt_credential_cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    ckpt_credentials *last = cache->current ? ckpt_credentials_retain(cache->current) : NULL;
    pthread_mutex_unlock(&cache->mutex);
    return last;
}

static bool
is_fixed(const ckpt_key_source *source)
{
    return source->kind == CKPT_KEYS_FIXED || source->kind == CKPT_KEYS_ANONYMOUS;
}

bool
ckpt_credential_cache_reject(ckpt_credential_cache *cache, const ckpt_credentials *credentials)
{
    const ckpt_key_source *source = cache->provider.settings->keys;

    if (is_fixed(source) && !source->key_file.path)
        return false;
    pthread_mutex_lock(&cache->mutex);
    if (credentials == cache->current && cache->usable_until_ms > 0)
        cache->renew_at_ms = cache->usable_until_ms = 0;
    pthread_mutex_unlock(&cache->mutex);
    return true;
}

bool
ckpt_credential_cache_reject_if_rotated(ckpt_credential_cache *cache,
                                        const ckpt_credentials *credentials)
{
    uint64_t version = ckpt_key_file_version(&cache->provider.settings->keys->key_file);

    if (!version)
        return false;
    pthread_mutex_lock(&cache->mutex);
    bool is_rotated = version != cache->provider.key_file_version || cache->renewing ||
                      credentials != cache->current;
    pthread_mutex_unlock(&cache->mutex);
    return is_rotated && ckpt_credential_cache_reject(cache, credentials);
}

ckpt_status
ckpt_credential_cache_new(const ckpt_options *options, const ckpt_aws_settings *settings,
                          ckpt_http_client *client, ckpt_observer *observer,
                          ckpt_credential_cache **cache, ckpt_error **error)
{
    /* The initial reference is never released, so this static is never freed. */
    static ckpt_credentials anonymous = {.lifetime_ms = INT64_MAX, .references = 1};
    ckpt_credential_cache *made = calloc(1, sizeof *made);
    ckpt_credentials *fixed = NULL;
    ckpt_status status = CKPT_OK;

    if (!made)
        return ckpt_no_memory(error);
    made->provider = (ckpt_provider){options, settings, client, .observer = observer};
    pthread_mutex_init(&made->mutex, NULL);
    if (settings->keys->kind == CKPT_KEYS_ANONYMOUS)
        fixed = ckpt_credentials_retain(&anonymous);
    else if (is_fixed(settings->keys))
        status = ckpt_provider_get(&made->provider, settings->keys, &fixed, error);
    if (fixed)
        adopt(made, fixed);
    if (status == CKPT_OK)
        *cache = made;
    else
        ckpt_credential_cache_free(made);
    return status;
}

void
ckpt_credential_cache_free(ckpt_credential_cache *cache)
{
    if (!cache)
        return;
    cache->provider.cancelled = true;
    if (cache->has_thread)
        pthread_join(cache->thread, NULL);
    ckpt_provider_clear(&cache->provider);
    ckpt_credentials_release(cache->current);
    ckpt_error_free(cache->failure);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}
