/* What is known of each bucket that a storage has used. */
#include "store/s3/call.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

ckpt_s3_bucket *
ckpt_s3_find_bucket(ckpt_s3 *s3, const char *url)
{
    char name[CKPT_ROOT_SIZE];

    ckpt_url_root(url, name);
    pthread_mutex_lock(&s3->mutex);
    ckpt_s3_bucket *bucket = s3->buckets;
    while (bucket && strcmp(bucket->name, name) != 0)
        bucket = bucket->next;
    if (!bucket && (bucket = calloc(1, sizeof *bucket))) {
        memcpy(bucket->name, name, sizeof name);
        (void)ckpt_bucket_name_parse(name, &bucket->parsed, NULL);
        if (bucket->parsed.kind == CKPT_BUCKET_DIRECTORY || s3->options->sse == CKPT_SSE_KMS)
            ckpt_capability_learn(&bucket->capabilities, CKPT_HAS_STABLE_ETAGS, false);
        bucket->next = s3->buckets;
        s3->buckets = bucket;
    }
    pthread_mutex_unlock(&s3->mutex);
    return bucket;
}

/* An ARN's region always holds. A zone's is only a guess for AWS's hosts, when none is set. */
static bool
has_region_in_name(const ckpt_s3 *s3, const ckpt_s3_bucket *bucket)
{
    return bucket->parsed.kind == CKPT_BUCKET_ACCESS_POINT ||
           (bucket->parsed.region[0] && !s3->settings.region.value &&
            !s3->settings.endpoint.custom);
}

const char *
ckpt_s3_region(ckpt_s3 *s3, const ckpt_s3_bucket *bucket, const ckpt_credentials *credentials,
               char region[CKPT_REGION_SIZE])
{
    const char *name = ckpt_aws_region(&s3->settings, credentials);
    const char *source = NULL;

    pthread_mutex_lock(&s3->mutex);
    if (bucket->region[0]) {
        name = bucket->region;
        source = "the store's reply";
    } else if (has_region_in_name(s3, bucket)) {
        name = bucket->parsed.region;
        source = "the URL";
    }
    ckpt_text_copy(region, CKPT_REGION_SIZE, name);
    pthread_mutex_unlock(&s3->mutex);
    return source;
}
