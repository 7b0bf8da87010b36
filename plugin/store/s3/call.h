/* What the files of the S3 back end share: one operation on its way through HTTP. */
#ifndef CKPT_STORE_S3_CALL_H
#define CKPT_STORE_S3_CALL_H

#include "aws/providers/cache.h"
#include "base/digest.h"
#include "http/client.h"
#include "store/s3/document.h"
#include "store/url.h"

#define CKPT_S3_TOKEN_HEADER "x-amz-meta-ckpt-token"
#define CKPT_S3_MANIFEST_HEADER "x-amz-meta-ckpt-manifest"
#define CKPT_S3_CRC_HEADER "x-amz-checksum-crc32c"

typedef struct ckpt_s3_bucket {
    struct ckpt_s3_bucket *next;
    char name[CKPT_ROOT_SIZE];
    char region[CKPT_REGION_SIZE]; /* Empty unless a reply has told it. Under the mutex. */
    atomic_bool exists; /* Until that is known, a bare 404 does not mean "no such object". */
} ckpt_s3_bucket;

typedef struct {
    const ckpt_options *options;
    ckpt_observer *observer;
    ckpt_aws_settings settings;
    ckpt_pool *pool;
    ckpt_http_client *client;
    ckpt_credential_cache *credential_cache;
    _Atomic int64_t skew_ms; /* What to add to our clock. */
    atomic_bool answered;
    atomic_uint loop_delays; /* How often a read that should not have waited has held up a loop. */

    pthread_mutex_t mutex;
    ckpt_s3_bucket *buckets;
} ckpt_s3;

/* How far a call is with a refusal that it doubts; see recheck.c. */
typedef enum {
    CKPT_S3_UNQUESTIONED,
    CKPT_S3_LOOKING,
    CKPT_S3_REPEATING,
    CKPT_S3_UNPINNED,
    CKPT_S3_CONFIRMING,
} ckpt_s3_recheck;

/* The bytes of a call that are between the event loop and a local disk: those from `start` to
 * `end`. */
typedef struct {
    ckpt_io_buffer buffer;
    uint64_t start;
    uint64_t end;
    size_t job_bytes;     /* How many from `start` the worker is reading or writing. */
    bool is_quick;        /* The last read of the body did not have to wait, */
    unsigned loop_delays; /* and this was the count of these at the time. */
} ckpt_s3_staging;

typedef struct {
    ckpt_http_request request; /* First, so that a request is also its call. */
    ckpt_s3 *s3;
    ckpt_s3_bucket *bucket;
    ckpt_op *op;

    ckpt_buffer document; /* The XML that is sent, if any. */
    ckpt_body document_body;
    /* Of the operation's body. Each is empty until it is needed and has been computed. */
    char sha256[CKPT_SHA256_HEX];
    char md5[CKPT_BASE64_SIZE(CKPT_MD5_BYTES)];
    ckpt_s3_staging staging;
    unsigned stat_switches; /* At 1 a stat is a GET, since a failed HEAD does not say why. */
    ckpt_s3_recheck recheck;
    unsigned corrupt_replies;
    uint64_t counted_bytes;

    /* What the last attempt was signed with. */
    ckpt_credentials *credentials;
    char region[CKPT_REGION_SIZE];
    int64_t skew_ms;
    unsigned corrections;
    bool has_renewed_keys;
} ckpt_s3_call;

/* The state of one attempt, in its exchange's scratch space. */
typedef struct {
    ckpt_body_pass pass;
    bool framed; /* In aws-chunked form, with the CRC in a trailer. */
    bool receiving;
    uint8_t frame_at;
    uint8_t frame_length;
    char frame[56];
    uint64_t chunk_left;
    uint64_t reply_position; /* In the object, of the next byte of the reply. */
} ckpt_s3_attempt;

_Static_assert(sizeof(ckpt_s3_attempt) <= sizeof((ckpt_http_exchange){0}.scratch), "it must fit");

static inline ckpt_s3_attempt *
ckpt_s3_attempt_of(ckpt_http_exchange *exchange)
{
    return (ckpt_s3_attempt *)(void *)exchange->scratch;
}

/* The HTTP handler's functions, from request.c, payload.c and reply.c. */
ckpt_status ckpt_s3_prepare(ckpt_http_request *request, ckpt_http_exchange *exchange,
                            ckpt_error **error);
ckpt_status ckpt_s3_send(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data,
                         size_t *size, ckpt_error **error);
ckpt_status ckpt_s3_receive(ckpt_http_request *request, ckpt_http_exchange *exchange,
                            const char *data, size_t size, ckpt_error **error);
ckpt_http_verdict ckpt_s3_classify(ckpt_http_request *request, ckpt_http_exchange *exchange,
                                   ckpt_error **error);

/* From read_ahead.c: reads up to *size bytes of the attempt's body without waiting for a disk, and
 * sets *size. With 0, the attempt has to pause. */
ckpt_status ckpt_s3_read_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, char *data,
                              size_t *size, ckpt_error **error);

/* From write_behind.c: passes the next bytes of a read to the operation's `consume`, through a
 * worker. If there is no room for them, it sets the exchange's `deferred` instead. */
ckpt_status ckpt_s3_write_behind(ckpt_s3_call *call, ckpt_http_exchange *exchange, const char *data,
                                 size_t size, ckpt_error **error);

/* From payload.c: hashes a body that is all in one piece of memory. For the submitter's thread,
 * since a manifest can be large. */
ckpt_status ckpt_s3_hash_bytes(ckpt_s3_call *call, ckpt_error **error);

/* Has a worker compute the MD5 of any other body, if that is needed and not known. Returns whether
 * the attempt must wait for it. */
bool ckpt_s3_start_md5(ckpt_s3_call *call);

/* Makes `body` the attempt's, and adds the headers that describe and guard it. */
ckpt_status ckpt_s3_attach_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_body *body,
                                ckpt_error **error);

/* Whether the operation's object, or its upload, carries CRC32C checksums. */
bool ckpt_s3_uses_crc(const ckpt_s3_call *call);

enum { CKPT_S3_CRC_SIZE = CKPT_BASE64_SIZE(4) };
void ckpt_s3_encode_crc(uint32_t crc, char text[CKPT_S3_CRC_SIZE]);

/* The back end's functions of these names, from request.c and describe.c. */
bool ckpt_s3_can_batch(const char *prefix, const char *name);
ckpt_status ckpt_s3_describe(void *state, const char *url, ckpt_setting_fn visit, void *context,
                             ckpt_error **error);

/* From bucket.c. The bucket is NULL when out of memory; the region is true if a reply told it. */
ckpt_s3_bucket *ckpt_s3_find_bucket(ckpt_s3 *s3, const char *url);
bool ckpt_s3_region(ckpt_s3 *s3, const ckpt_s3_bucket *bucket, const ckpt_credentials *credentials,
                    char region[CKPT_REGION_SIZE]);

/* From correction.c: whether a refusal has taught something, so that the request should go again.
 */
bool ckpt_s3_correct(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                     const ckpt_s3_document *document);

/* From recheck.c: whether the attempt is a look at the source, and not the operation itself. */
bool ckpt_s3_is_looking(const ckpt_s3_call *call);

/* What follows a final refusal, and a look that found `etag`: CKPT_HTTP_AGAIN or CKPT_HTTP_FINAL.
 */
ckpt_http_verdict ckpt_s3_recheck_refusal(ckpt_s3_call *call, const char *code, ckpt_status status);
ckpt_http_verdict ckpt_s3_recheck_source(ckpt_s3_call *call, const char *etag);

/* From failure.c: judges a reply that reports a failure, whatever its HTTP status. */
ckpt_http_verdict ckpt_s3_classify_failure(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                                           const ckpt_s3_document *document, ckpt_error **error);

#endif
