/* What a bucket's replies have shown that it can do. It starts zeroed, and any thread may use it.
 */
#ifndef CKPT_STORE_S3_CAPABILITIES_H
#define CKPT_STORE_S3_CAPABILITIES_H

#include <stdatomic.h>
#include <stdbool.h>

typedef enum {
    /* It echoed the CRC32C of the first upload, so multipart uploads declare that checksum. */
    CKPT_S3_TAKES_CRC,
    /* It has echoed the CRC32C of every upload, whether that came in a header or in a trailer. */
    CKPT_S3_ALWAYS_CHECKS_CRC,
    /* The ETag of an unencrypted upload is its MD5. */
    CKPT_S3_ETAG_IS_MD5,
    CKPT_S3_CAPABILITY_COUNT,
} ckpt_s3_capability;

typedef struct {
    atomic_int states[CKPT_S3_CAPABILITY_COUNT];
} ckpt_s3_capabilities;

/* Both are false until a reply has told. */
bool ckpt_s3_has(const ckpt_s3_capabilities *known, ckpt_s3_capability capability);
bool ckpt_s3_lacks(const ckpt_s3_capabilities *known, ckpt_s3_capability capability);

/* The first answer stands, so that the requests of one upload agree. Returns whether it is news. */
bool ckpt_s3_learn(ckpt_s3_capabilities *known, ckpt_s3_capability capability, bool has);

#endif
