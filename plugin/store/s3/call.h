/* What the files of the S3 back end share. A call is one operation with its HTTP request. */
#ifndef CKPT_STORE_S3_CALL_H
#define CKPT_STORE_S3_CALL_H

#include "aws/providers/cache.h"
#include "base/digest.h"
#include "http/client.h"
#include "store/s3/capabilities.h"
#include "store/s3/document.h"
#include "store/url.h"

#define CKPT_S3_TOKEN_HEADER "x-amz-meta-ckpt-token"
#define CKPT_S3_MANIFEST_HEADER "x-amz-meta-ckpt-manifest"
#define CKPT_S3_CRC_HEADER "x-amz-checksum-crc32c"

typedef struct ckpt_s3_bucket {
    struct ckpt_s3_bucket *next;
    char name[CKPT_ROOT_SIZE];
    char region[CKPT_REGION_SIZE]; /* Empty unless learnt from a reply. Guarded by the mutex. */
    atomic_bool exists; /* Known to exist. Until then, a bare 404 may not mean "no such object". */
    ckpt_s3_capabilities capabilities;
} ckpt_s3_bucket;

typedef struct {
    const ckpt_options *options;
    ckpt_observer *observer;
    ckpt_aws_settings settings;
    ckpt_pool *pool;
    ckpt_http_client *client;
    ckpt_credential_cache *credential_cache;
    _Atomic int64_t skew_ms; /* What to add to our clock for signing, as refusals have shown. */
    _Atomic int64_t date_skew_us; /* The same for the times of objects, as any reply shows. */
    atomic_bool answered;
    atomic_uint loop_delays; /* How often a supposedly cached file read has blocked a loop. */

    pthread_mutex_t mutex;
    ckpt_s3_bucket *buckets;
} ckpt_s3;

/* The stage of a call that is double-checking an ambiguous refusal; see recheck.c. */
typedef enum {
    CKPT_S3_NO_RECHECK,
    CKPT_S3_PROBING,
    CKPT_S3_REPEATING,
    CKPT_S3_UNPINNED,
    CKPT_S3_CONFIRMING,
} ckpt_s3_recheck;

/* Holds a call's bytes from `start` to `end` on their way between the event loop and a local disk.
 * read_ahead.c keeps them at the start of the buffer, and write_behind.c uses it as a ring. */
typedef struct {
    ckpt_io_buffer buffer;
    uint64_t start;
    uint64_t end;
    size_t job_bytes;     /* How many from `start` the worker is reading or writing. */
    bool is_quick;        /* The last read of the body did not wait for the disk. */
    unsigned loop_delays; /* ckpt_s3's `loop_delays` at the time of that read. */
} ckpt_s3_staging;

typedef struct {
    ckpt_http_request request; /* First member, so callbacks can cast the request to this. */
    ckpt_s3 *s3;
    ckpt_s3_bucket *bucket;
    ckpt_op *op;

    ckpt_buffer document; /* The XML that is sent, if any. */
    ckpt_body document_body;
    char sha256[CKPT_SHA256_HEX]; /* Of the operation's body. Empty unless it is computed. */
    uint8_t md5[CKPT_MD5_BYTES];
    bool has_md5;
    /* The checksums that it sends. Once it has been sent, they change only between attempts. */
    bool uses_crc; /* Its object, or its upload, carries CRC32C checksums. */
    bool uses_md5;
    bool was_sent;
    unsigned repairs; /* See integrity.c. */
    ckpt_s3_staging staging;
    /* A stat is a HEAD (0), then a GET (1) to learn the error code of a failed HEAD, and a HEAD
     * again (2) if the object is too short for that GET. */
    unsigned stat_switches;
    ckpt_s3_recheck recheck;
    bool asks_restore_status; /* A listing has shown archived objects, and is being repeated. */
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
    int64_t sent_us;         /* Unix time. */
    uint64_t reply_position; /* The object offset of the reply's next byte. */
} ckpt_s3_attempt;

_Static_assert(sizeof(ckpt_s3_attempt) <= sizeof((ckpt_http_exchange){0}.scratch), "it must fit");

static inline ckpt_s3_attempt *
ckpt_s3_attempt_of(ckpt_http_exchange *exchange)
{
    return (ckpt_s3_attempt *)(void *)exchange->scratch;
}

/* The ckpt_http_handler callbacks. Defined in request.c, payload.c and reply.c. */
ckpt_status ckpt_s3_prepare(ckpt_http_request *request, ckpt_http_exchange *exchange,
                            ckpt_error **error);
ckpt_status ckpt_s3_send(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data,
                         size_t *size, ckpt_error **error);
ckpt_status ckpt_s3_receive(ckpt_http_request *request, ckpt_http_exchange *exchange,
                            const char *data, size_t size, ckpt_error **error);
ckpt_http_verdict ckpt_s3_classify(ckpt_http_request *request, ckpt_http_exchange *exchange,
                                   ckpt_error **error);

/*
 * Reads up to *size bytes of the attempt's body without waiting for a disk, and sets *size. If that
 * is 0, the attempt must pause. Defined in read_ahead.c.
 */
ckpt_status ckpt_s3_read_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, char *data,
                              size_t *size, ckpt_error **error);

/*
 * Passes the next bytes of a read to the operation's `consume`, on a worker. If there is no room
 * for them, sets the exchange's `deferred` instead. Defined in write_behind.c.
 */
ckpt_status ckpt_s3_write_behind(ckpt_s3_call *call, ckpt_http_exchange *exchange, const char *data,
                                 size_t size, ckpt_error **error);

/*
 * Hashes the body if it is contiguous in memory. Call it on the submitter's thread, not the loop,
 * since a manifest can be large. This and the next four are in payload.c.
 */
ckpt_status ckpt_s3_hash_bytes(ckpt_s3_call *call, ckpt_error **error);

/* Has a worker compute the MD5 of any other body, if that is needed and not known. Returns whether
 * the attempt must wait for it. */
bool ckpt_s3_start_md5(ckpt_s3_call *call);

/* Sets the attempt's body, and adds its length, encoding and checksum headers. */
ckpt_status ckpt_s3_attach_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_body *body,
                                ckpt_error **error);

/* Sets the call's `md5`. For a file, this pass also finds its CRC. */
ckpt_status ckpt_s3_compute_md5(ckpt_s3_call *call, ckpt_body *body, ckpt_error **error);

enum { CKPT_S3_CRC_SIZE = CKPT_BASE64_SIZE(4) };
void ckpt_s3_encode_crc(uint32_t crc, char text[CKPT_S3_CRC_SIZE]);

/* Sets `uses_crc` and `uses_md5`. This and the next two are in integrity.c. */
void ckpt_s3_choose_checksums(ckpt_s3_call *call);

/* Returns whether a refusal is about the checksum's trailer, so that it is resent without one. */
bool ckpt_s3_drop_trailer(ckpt_s3_call *call, const ckpt_http_exchange *exchange, const char *code);

/* Judges the 200 to an upload, whose ETag is in the operation's `object`. */
ckpt_http_verdict ckpt_s3_confirm_upload(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                                         ckpt_error **error);

/* The ckpt_backend functions of the same names. Defined in request.c and describe.c. */
bool ckpt_s3_can_batch(const char *prefix, const char *name);
ckpt_status ckpt_s3_describe(void *state, const char *url, ckpt_setting_fn visit, void *context,
                             ckpt_error **error);

/*
 * ckpt_s3_find_bucket() returns NULL when out of memory. ckpt_s3_region() returns whether the
 * region was learnt from a reply. Both are in bucket.c.
 */
ckpt_s3_bucket *ckpt_s3_find_bucket(ckpt_s3 *s3, const char *url);
bool ckpt_s3_region(ckpt_s3 *s3, const ckpt_s3_bucket *bucket, const ckpt_credentials *credentials,
                    char region[CKPT_REGION_SIZE]);

/*
 * Corrects the region, clock or credentials if a refusal shows that they are wrong. Returns whether
 * to resend the request. Defined in correction.c.
 */
bool ckpt_s3_correct(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                     const ckpt_s3_document *document);

/* Learns the store's time from any reply. Defined in correction.c. */
void ckpt_s3_read_date(ckpt_s3 *s3, ckpt_http_exchange *exchange);

/* Whether this attempt probes the source instead of doing the operation. Defined in recheck.c. */
bool ckpt_s3_is_probing(const ckpt_s3_call *call);

/*
 * Advance the recheck after a final refusal, or after a probe that found `etag`. Both return
 * CKPT_HTTP_AGAIN or CKPT_HTTP_FINAL.
 */
ckpt_http_verdict ckpt_s3_recheck_refusal(ckpt_s3_call *call, const char *code, ckpt_status status);
ckpt_http_verdict ckpt_s3_recheck_source(ckpt_s3_call *call, const char *etag);

/* Classifies a reply that reports a failure, whatever its HTTP status. Defined in failure.c. */
ckpt_http_verdict ckpt_s3_classify_failure(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                                           const ckpt_s3_document *document, ckpt_error **error);

#endif
