/* The S3 back end, for any number of buckets behind one endpoint. */
#ifndef CKPT_STORE_S3_S3_H
#define CKPT_STORE_S3_S3_H

#include "config/options.h"
#include "store/op.h"

typedef struct ckpt_s3 ckpt_s3;

/* `options` and `observer` must outlive it. Sends no request. */
ckpt_status ckpt_s3_new(const ckpt_options *options, ckpt_observer *observer, ckpt_s3 **s3,
                        ckpt_error **error);
bool ckpt_s3_can_batch(const char *prefix, const char *name);
void ckpt_s3_submit(ckpt_s3 *s3, ckpt_op *op);
ckpt_status ckpt_s3_describe(ckpt_s3 *s3, const char *url, ckpt_setting_fn visit, void *context,
                             ckpt_error **error);
void ckpt_s3_free(ckpt_s3 *s3);

#endif
