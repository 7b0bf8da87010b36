#include "store/s3/session_keys.h"

#include "aws/providers/provider.h"
#include "base/clock.h"
#include "base/process.h"

/* Providers block and heed only a flag, so they run on a thread while the caller keeps the time. */
typedef struct {
    ckpt_provider provider;
    ckpt_monitor monitor;
    bool ended;
    ckpt_credentials *session;
    ckpt_error *failure;
} errand;

static void *
run(void *argument)
{
    errand *job = argument;
    ckpt_credentials *base = NULL;
    ckpt_status status =
        ckpt_provider_get(&job->provider, job->provider.settings->keys, &base, &job->failure);

    if (status == CKPT_OK)
        (void)ckpt_sts_get_session(&job->provider, base, &job->session, &job->failure);
    ckpt_credentials_release(base);

    ckpt_lock(&job->monitor);
    job->ended = true;
    ckpt_notify(&job->monitor);
    ckpt_unlock(&job->monitor);
    return NULL;
}

static ckpt_status
run_until(errand *job, const ckpt_deadline *deadline, ckpt_error **error)
{
    pthread_t thread;
    ckpt_status status = ckpt_thread_start("ckpt-keys", run, job, &thread, error);

    if (status != CKPT_OK)
        return status;
    ckpt_lock(&job->monitor);
    while (status == CKPT_OK && !job->ended)
        status = ckpt_wait(&job->monitor, deadline, error);
    ckpt_unlock(&job->monitor);
    job->provider.cancelled = true;
    pthread_join(thread, NULL);
    return status == CKPT_OK ? ckpt_error_copy(job->failure, error) : status;
}

static ckpt_keys
keys_of(const ckpt_credentials *session)
{
    bool expires = session->lifetime_ms != INT64_MAX;

    return (ckpt_keys){sizeof(ckpt_keys), session->access_key_id, session->secret_access_key,
                       session->session_token,
                       expires ? ckpt_unix_time_us() / 1000 + session->lifetime_ms : 0};
}

ckpt_status
ckpt_s3_session_keys(const ckpt_options *options, ckpt_observer *observer,
                     ckpt_session_keys_fn take, void *context, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    ckpt_aws_settings settings = {.needs_sts = true};
    errand job = {.provider = {options, &settings, .observer = observer}};
    ckpt_status status = ckpt_aws_settings_find(options, &settings, error);

    ckpt_monitor_init(&job.monitor);
    if (status == CKPT_OK && settings.keys->kind == CKPT_KEYS_ANONYMOUS)
        status = ckpt_fail(error, CKPT_INVALID, "the option anonymous leaves no keys to ask with");
    if (status == CKPT_OK)
        status = ckpt_http_client_new(options, &settings.route, NULL, observer,
                                      &job.provider.client, error);
    if (status == CKPT_OK)
        status = run_until(&job, deadline, error);
    if (status == CKPT_OK) {
        const ckpt_keys keys = keys_of(job.session);

        take(context, &keys);
    } else {
        ckpt_error_wrap(error, status, "getting a session token");
    }

    ckpt_credentials_release(job.session);
    ckpt_error_free(job.failure);
    ckpt_provider_clear(&job.provider);
    ckpt_http_client_free(job.provider.client);
    ckpt_monitor_destroy(&job.monitor);
    ckpt_aws_settings_clear(&settings);
    return status;
}
