/* The S3 back end, for any number of buckets behind one endpoint. */
#ifndef CKPT_STORE_S3_S3_H
#define CKPT_STORE_S3_S3_H

#include "store/backend.h"

extern const ckpt_backend ckpt_s3_backend;

#endif
