/* What the name of a bucket says of how to reach it. Pure: no I/O. */
#ifndef CKPT_AWS_BUCKET_NAME_H
#define CKPT_AWS_BUCKET_NAME_H

#include "base/error.h"

enum { CKPT_REGION_SIZE = 64 };

typedef enum {
    CKPT_BUCKET_ORDINARY,     /* Also one of a Ceph tenant, "tenant:bucket". */
    CKPT_BUCKET_DIRECTORY,    /* S3 Express: "base--ZONE--x-s3". */
    CKPT_BUCKET_ACCESS_POINT, /* "arn:aws:s3:REGION:ACCOUNT:accesspoint/NAME". */
} ckpt_bucket_kind;

typedef struct {
    ckpt_bucket_kind kind;
    char region[CKPT_REGION_SIZE]; /* The ARN's or the zone's. Empty if the name does not tell. */
    char label[128]; /* For the host name: the zone, or an access point's "NAME-ACCOUNT". */
} ckpt_bucket_name;

/* Fails for a name that has a colon, but is neither a tenant's bucket nor a usable ARN. */
ckpt_status ckpt_bucket_name_parse(const char *text, ckpt_bucket_name *name, ckpt_error **error);

#endif
