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
        bucket->next = s3->buckets;
        s3->buckets = bucket;
    }
    pthread_mutex_unlock(&s3->mutex);
    return bucket;
}

bool
ckpt_s3_region(ckpt_s3 *s3, const ckpt_s3_bucket *bucket, const ckpt_credentials *credentials,
               char region[CKPT_REGION_SIZE])
{
    pthread_mutex_lock(&s3->mutex);
    bool learnt = bucket->region[0] != '\0';
    ckpt_text_copy(region, CKPT_REGION_SIZE,
                   learnt ? bucket->region : ckpt_aws_region(&s3->settings, credentials));
    pthread_mutex_unlock(&s3->mutex);
    return learnt;
}
