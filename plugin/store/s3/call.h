/* What the files of the S3 back end share. A call is one operation with its HTTP request. */
#ifndef CKPT_STORE_S3_CALL_H
#define CKPT_STORE_S3_CALL_H

#include "aws/providers/cache.h"
#include "base/digest.h"
#include "http/client.h"
#include "store/capabilities.h"
#include "store/s3/document.h"
#include "store/url.h"

#include <string.h>

#define CKPT_S3_TOKEN_HEADER "x-amz-meta-ckpt-token"
#define CKPT_S3_MANIFEST_HEADER "x-amz-meta-ckpt-manifest"
#define CKPT_S3_SUMS_HEADER "x-amz-meta-ckpt-sums"
#define CKPT_S3_CRC_HEADER "x-amz-checksum-crc32c"
#define CKPT_S3_SESSION_PERMISSION "s3express:CreateSession"
#define CKPT_S3_SESSION_HEADER "x-amz-s3session-token"

/* Stands for an ETag that the store did not tell. It matches nothing. */
#define CKPT_S3_UNKNOWN_ETAG "\"unknown\""

/* A directory bucket's short-lived keys. Guarded by ckpt_s3's `sessions`. */
typedef struct {
    ckpt_credentials *keys;
    uint64_t renew_at_ms;
    uint64_t usable_until_ms;
    ckpt_error *failure; /* Of the last renewal. */
    bool is_renewing;
    bool asks_read_only;
    char url[CKPT_ROOT_SIZE + sizeof "s3://"];
    ckpt_op op;
    struct ckpt_s3 *s3;
} ckpt_s3_session;

typedef struct ckpt_s3_bucket {
    struct ckpt_s3_bucket *next;
    char name[CKPT_ROOT_SIZE];
    ckpt_bucket_name parsed;
    char region[CKPT_REGION_SIZE]; /* Empty unless learnt from a reply. Guarded by the mutex. */
    atomic_bool exists; /* Known to exist. Until then, a bare 404 may not mean "no such object". */
    _Atomic uintptr_t accepted_keys; /* The address of the keys that it last accepted. */
    ckpt_capabilities capabilities;
    ckpt_s3_session session;
} ckpt_s3_bucket;

/* Who wants a call. The last three send a CKPT_OP_FETCH for a document that is no object. */
typedef enum {
    CKPT_S3_FOR_CALLER,
    CKPT_S3_FOR_INQUIRY,
    CKPT_S3_FOR_PARTS, /* ListParts, from the part number in `cursor`. */
    CKPT_S3_FOR_SESSION,
    CKPT_S3_FOR_READ_ONLY_SESSION,
} ckpt_s3_purpose;

typedef struct ckpt_s3 {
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
    bool has_md5;            /* OpenSSL provides it. */

    /* ckpt_s3_start(), for the parts of a call that need a request of their own. */
    void (*start)(struct ckpt_s3 *s3, ckpt_op *op, ckpt_s3_purpose purpose);

    pthread_mutex_t mutex;
    ckpt_s3_bucket *buckets;
    ckpt_monitor sessions;
    atomic_bool is_closing;
} ckpt_s3;

/* What a call must find out before its last reply can stand; see inquiry.c. */
typedef enum {
    CKPT_S3_NO_QUESTION,
    CKPT_S3_ASK_ETAG,
    CKPT_S3_ASK_SOURCE,
    CKPT_S3_ASK_CONDITION,
    CKPT_S3_ASK_WINNER,
    CKPT_S3_ASK_ABSENCE,
    CKPT_S3_ASK_PARTS,
    CKPT_S3_ASK_UPLOAD,
    CKPT_S3_ASK_DELETED,
} ckpt_s3_question;

typedef enum { CKPT_S3_STAT_BY_HEAD, CKPT_S3_STAT_BY_RANGE, CKPT_S3_STAT_BY_GET } ckpt_s3_stat_form;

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
    ckpt_s3_purpose purpose;

    ckpt_buffer document; /* The XML that is sent, if any. */
    ckpt_body document_body;
    char sha256[CKPT_SHA256_HEX]; /* Of the operation's body. Empty unless it is computed. */
    uint8_t md5[CKPT_MD5_BYTES];
    bool has_md5;
    bool has_read_body; /* A pass before sending has found the body's CRC. */
    /* The checksums that it sends. Once it has been sent, they change only between attempts. */
    bool uses_crc; /* Its object, or its upload, carries CRC32C checksums. */
    bool uses_trailer;
    bool uses_hash; /* MD5 or, where that cannot be used, the signature's SHA-256. */
    bool was_sent;
    unsigned repairs; /* See integrity.c. */
    ckpt_s3_staging staging;
    ckpt_s3_stat_form stat_form;
    bool asks_restore_status; /* A listing has shown archived objects, and is being repeated. */
    unsigned corrupt_replies;
    unsigned refusals;
    unsigned server_errors; /* Replies with status 500. */
    uint64_t counted_bytes;

    /* Sets of capabilities, a bit for each; see fallback.c. */
    unsigned offered;
    unsigned withheld;

    /* See inquiry.c. */
    ckpt_s3_question question;
    unsigned inquiries;
    bool is_unpinned;            /* A part is copied without its source's ETag. */
    ckpt_part_receipt *receipts; /* If set, these replace the operation's. */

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

/* Starts a call for `op`, and ends it with ckpt_op_complete(). Defined in call.c. */
void ckpt_s3_start(ckpt_s3 *s3, ckpt_op *op, ckpt_s3_purpose purpose);

static inline bool
ckpt_s3_has(const ckpt_s3_call *call, ckpt_capability capability)
{
    return call->bucket->capabilities.answers[capability] == CKPT_PRESENT;
}

static inline bool
ckpt_s3_lacks(const ckpt_s3_call *call, ckpt_capability capability)
{
    return call->bucket->capabilities.answers[capability] == CKPT_ABSENT;
}

/* Whether the call may use an optional feature. */
static inline bool
ckpt_s3_may_use(const ckpt_s3_call *call, ckpt_capability capability)
{
    return !ckpt_s3_lacks(call, capability) && !(call->withheld & 1U << capability);
}

static inline bool
ckpt_s3_is_directory(const ckpt_s3_call *call)
{
    return call->bucket->parsed.kind == CKPT_BUCKET_DIRECTORY;
}

/* How much of a listing's prefix is sent. A directory bucket takes only whole folders. */
static inline size_t
ckpt_s3_listed_prefix_length(const ckpt_s3_call *call)
{
    const char *key = ckpt_url_key(call->op->url);

    return strlen(key) - (ckpt_s3_is_directory(call) ? strlen(ckpt_last_segment(key)) : 0);
}

/* Directory buckets refuse Content-MD5. */
static inline bool
ckpt_s3_can_use_md5(const ckpt_s3_call *call)
{
    return call->s3->has_md5 && !ckpt_s3_is_directory(call);
}

/*
 * Hashes the body if it is contiguous in memory. Call it on the submitter's thread, not the loop,
 * since a manifest can be large. This and the next four are in payload.c.
 */
ckpt_status ckpt_s3_hash_bytes(ckpt_s3_call *call, ckpt_error **error);

/* Has a worker read any other body for a checksum that goes in a header, if that is needed and not
 * known. Returns whether the attempt must wait for it. */
bool ckpt_s3_start_hashing(ckpt_s3_call *call);

/* Sets the attempt's body, and adds its length, encoding and checksum headers. */
ckpt_status ckpt_s3_attach_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_body *body,
                                ckpt_error **error);

/* Sets the call's `md5` or `sha256`. For a file, this pass also finds its CRC. */
ckpt_status ckpt_s3_hash_body(ckpt_s3_call *call, ckpt_body *body, ckpt_error **error);

enum { CKPT_S3_CRC_SIZE = CKPT_BASE64_SIZE(4) };
void ckpt_s3_encode_crc(uint32_t crc, char text[CKPT_S3_CRC_SIZE]);

/* Sets `uses_crc`, `uses_trailer` and `uses_hash`. This and the next are in integrity.c. */
void ckpt_s3_choose_checksums(ckpt_s3_call *call);

/* Judges the 200 to an upload, whose ETag is in the operation's `object`. */
ckpt_http_verdict ckpt_s3_confirm_upload(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                                         ckpt_error **error);

/* Records a capability of the call's bucket. This and the next three are in fallback.c. */
void ckpt_s3_learn(const ckpt_s3_call *call, ckpt_capability capability, bool has);

/* Learns from a reply which shows that the store understood the request. */
void ckpt_s3_learn_from_answer(const ckpt_s3_call *call, const ckpt_http_exchange *exchange);

/* After a refusal that may be about an optional feature, gives one up. Returns whether it did. */
bool ckpt_s3_withhold_feature(ckpt_s3_call *call);

/* Returns whether a final refusal shows that the bucket lacks the whole operation. */
bool ckpt_s3_lacks_operation(const ckpt_s3_call *call, long http_status, const char *code);

/* The ckpt_backend functions of the same names. Defined in request.c and describe.c. */
bool ckpt_s3_can_batch(const char *prefix, const char *name);
ckpt_status ckpt_s3_describe(void *state, const char *url, ckpt_setting_fn visit, void *context,
                             ckpt_error **error);

/*
 * ckpt_s3_find_bucket() returns NULL when out of memory. ckpt_s3_region() returns where the region
 * came from, or NULL if from the settings. Both are in bucket.c.
 */
ckpt_s3_bucket *ckpt_s3_find_bucket(ckpt_s3 *s3, const char *url);
const char *ckpt_s3_region(ckpt_s3 *s3, const ckpt_s3_bucket *bucket,
                           const ckpt_credentials *credentials, char region[CKPT_REGION_SIZE]);

/*
 * Corrects the region, clock or credentials if a refusal shows that they are wrong. Returns whether
 * to resend the request. Defined in correction.c.
 */
bool ckpt_s3_correct(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                     const ckpt_s3_document *document);

/* Learns the store's time from any reply. Defined in correction.c. */
void ckpt_s3_read_date(ckpt_s3 *s3, ckpt_http_exchange *exchange);

/* Whether the call is signed with its bucket's session. This and the next three are in session.c.
 */
bool ckpt_s3_uses_session(const ckpt_s3_call *call);

/* Sets the call's `credentials` to the session's. They stay NULL while one is being opened. */
ckpt_status ckpt_s3_session_get(ckpt_s3_call *call, ckpt_error **error);

/* Discards the session that the call was signed with. */
void ckpt_s3_session_reject(const ckpt_s3_call *call);

/* Cancels renewals, waits for them, and frees every bucket's session. */
void ckpt_s3_sessions_close(ckpt_s3 *s3);

/* The question that a final refusal leaves open, if any. inquiry.c has this and the next two. */
ckpt_s3_question ckpt_s3_question_for(const ckpt_s3_call *call, long http_status, const char *code,
                                      ckpt_status status);

/* Whether the reply raises CKPT_S3_ASK_UPLOAD. */
bool ckpt_s3_may_hide_an_abort(const ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                               const ckpt_s3_document *document);

/* Answers the question of a call whose request has ended, and then calls `go_on`. */
typedef void (*ckpt_s3_go_on_fn)(ckpt_s3_call *call, bool resends);
void ckpt_s3_inquire(ckpt_s3_call *call, ckpt_s3_go_on_fn go_on);

/* Classifies a reply that reports a failure, whatever its HTTP status. Defined in failure.c. */
ckpt_http_verdict ckpt_s3_classify_failure(ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                                           const ckpt_s3_document *document, ckpt_error **error);

/* Sets the error for such a reply. `advice` is its code's usual one, or NULL. In message.c. */
void ckpt_s3_describe_failure(const ckpt_s3_call *call, const ckpt_http_exchange *exchange,
                              const ckpt_s3_document *document, ckpt_status status,
                              const char *advice, ckpt_error **error);

#endif
