#include "store/s3/s3.h"

#include "store/s3/call.h"

#include <stdlib.h>

static void
close_s3(void *state)
{
    ckpt_s3 *s3 = state;

    ckpt_s3_sessions_close(s3);
    ckpt_credential_cache_free(s3->credential_cache);
    ckpt_http_client_free(s3->client);
    for (ckpt_s3_bucket *bucket; (bucket = s3->buckets);) {
        s3->buckets = bucket->next;
        free(bucket);
    }
    ckpt_aws_settings_clear(&s3->settings);
    pthread_mutex_destroy(&s3->mutex);
    ckpt_monitor_destroy(&s3->sessions);
    free(s3);
}

static ckpt_status
open_s3(const ckpt_backend_services *services, void **state, ckpt_error **error)
{
    const ckpt_options *options = services->options;
    ckpt_observer *observer = services->observer;
    ckpt_s3 *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->options = options;
    made->observer = observer;
    made->pool = services->pool;
    made->start = ckpt_s3_start;
    made->has_md5 = ckpt_digest_is_available(CKPT_MD5);
    pthread_mutex_init(&made->mutex, NULL);
    ckpt_monitor_init(&made->sessions);

    ckpt_status status = ckpt_aws_settings_find(options, &made->settings, error);
    if (status == CKPT_OK)
        status = ckpt_http_client_new(options, &made->settings.route, services->disk_workers,
                                      observer, &made->client, error);
    if (status == CKPT_OK)
        status = ckpt_credential_cache_new(options, &made->settings, made->client, observer,
                                           &made->credential_cache, error);
    if (status == CKPT_OK)
        *state = made;
    else
        close_s3(made);
    return status;
}

static void
submit(void *state, ckpt_op *op)
{
    /* S3 has no folders. */
    if (op->kind == CKPT_OP_REMOVE_FOLDERS)
        ckpt_op_complete(op);
    else
        ckpt_s3_start(state, op, CKPT_S3_FOR_CALLER);
}

static ckpt_status
check_qualified_name(const char *name, ckpt_error **error)
{
    return ckpt_bucket_name_parse(name, &(ckpt_bucket_name){0}, error);
}

static ckpt_capabilities *
capabilities(void *state, const char *url)
{
    ckpt_s3_bucket *bucket = ckpt_s3_find_bucket(state, url);

    return bucket ? &bucket->capabilities : NULL;
}

static ckpt_traits
traits(const char *url)
{
    (void)url;
    return (ckpt_traits){.remote = true,
                         .keeps_labels = true,
                         .lists_etags = true,
                         .batch_delete = true,
                         .server_side_copy = true};
}

static int64_t
clock_skew_us(void *state, const char *url)
{
    (void)url;
    return ((ckpt_s3 *)state)->date_skew_us;
}

const ckpt_backend ckpt_s3_backend = {
    .schemes = (const char *const[]){"s3", "s3a", "s3p", NULL},
    .has_buckets = true,
    .check_qualified_name = check_qualified_name,
    .open = open_s3,
    .submit = submit,
    .traits = traits,
    .capabilities = capabilities,
    .can_batch = ckpt_s3_can_batch,
    .describe = ckpt_s3_describe,
    .clock_skew_us = clock_skew_us,
    .close = close_s3,
};
