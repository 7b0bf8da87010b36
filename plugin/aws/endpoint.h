/* Where requests to S3 and STS go. Pure: no I/O. */
#ifndef CKPT_AWS_ENDPOINT_H
#define CKPT_AWS_ENDPOINT_H

#include "aws/bucket_name.h"
#include "base/buffer.h"
#include "config/options.h"

typedef struct {
    bool custom; /* False: AWS's standard endpoint, derived from the region. */
    bool secure;
    bool numeric_host;
    bool fips;
    bool dual_stack;
    char host[256];
    char authority[272]; /* The host, with its port unless that is the scheme's default. */
    char path[512];      /* Percent-encoded. Empty, or with a leading slash and no trailing one. */
    uint64_t addressing;
} ckpt_endpoint;

/* Parses [http[s]://]host[:port][/path] into `endpoint`. */
ckpt_status ckpt_endpoint_parse(const char *text, ckpt_endpoint *endpoint, ckpt_error **error);

bool ckpt_is_region(const char *text);

/* Finds the region in one of AWS's own S3 host names, with or without a bucket before it. */
bool ckpt_region_in_host(const char *host, char region[CKPT_REGION_SIZE]);

/*
 * If the endpoint is just AWS's standard, FIPS or dual-stack one for a region, clears `custom`, so
 * that requests can follow a bucket to another region. Then returns true and sets `region`.
 */
bool ckpt_endpoint_recognize(ckpt_endpoint *endpoint, char region[CKPT_REGION_SIZE]);

/* Appends the Host header and the start of the path for a request to `bucket`. */
void ckpt_endpoint_locate(const ckpt_endpoint *endpoint, const char *region, const char *bucket,
                          ckpt_buffer *host, ckpt_buffer *path);

/* Appends the Host header for STS. */
void ckpt_endpoint_locate_sts(const ckpt_endpoint *endpoint, const char *region, ckpt_buffer *host);

#endif
