/* What a bucket's replies have shown that it can do. Any thread may read and add to it. */
#ifndef CKPT_STORE_CAPABILITIES_H
#define CKPT_STORE_CAPABILITIES_H

#include <stdatomic.h>
#include <stdbool.h>

/* A request that is refused gives up its optional features in this order; see s3/fallback.c. */
typedef enum {
    CKPT_HAS_TRAILERS,         /* It takes a checksum after the body. */
    CKPT_HAS_MULTIPART_CRC32C, /* An upload in parts can declare that checksum. */
    CKPT_HAS_CRC32C,           /* It has confirmed the CRC32C of every upload. */
    CKPT_HAS_CHECKSUM_MODE,    /* A read can ask for the stored checksum. */
    CKPT_HAS_TAGGING_DIRECTIVE,
    CKPT_HAS_MD5_ETAGS,    /* The ETag of an unencrypted upload is its MD5. */
    CKPT_HAS_STABLE_ETAGS, /* A part that is sent twice gets the same ETag twice. */
    CKPT_HAS_IF_NONE_MATCH,
    CKPT_HAS_IF_MATCH,
    CKPT_HAS_QUOTED_IF_MATCH,        /* A write's If-Match takes the ETag with its quotes. */
    CKPT_HAS_COMPLETE_IF_NONE_MATCH, /* The condition also holds for an upload in parts. */
    CKPT_HAS_COMPLETE_IF_MATCH,
    CKPT_HAS_COPY,
    CKPT_HAS_COPY_BETWEEN_BUCKETS,
    CKPT_HAS_PART_COPY,
    CKPT_HAS_BATCH_DELETE,
    CKPT_HAS_UPLOAD_LISTING,
    CKPT_HAS_FREEING_DELETES, /* It keeps no old versions. */
    CKPT_CAPABILITY_COUNT,
} ckpt_capability;

typedef enum { CKPT_UNKNOWN, CKPT_PRESENT, CKPT_ABSENT } ckpt_answer;

/* Starts zeroed. */
typedef struct {
    _Atomic ckpt_answer answers[CKPT_CAPABILITY_COUNT];
} ckpt_capabilities;

/* Doing without is always safe, so a capability that has once failed stays absent. Returns whether
 * the answer is news. */
bool ckpt_capability_learn(ckpt_capabilities *known, ckpt_capability capability, bool has);

/* As `ckpt doctor` shows it. */
const char *ckpt_capability_name(ckpt_capability capability);

#endif
