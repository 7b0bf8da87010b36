/*
 * The object-store interface: one operation, which each back end carries out in its own way. An
 * operation is asynchronous, and is retried inside the back end until its deadline.
 */
#ifndef CKPT_STORE_OP_H
#define CKPT_STORE_OP_H

#include "base/body.h"

enum { CKPT_ETAG_SIZE = 96, CKPT_TOKEN_SIZE = 48, CKPT_DELETE_BATCH = 1000 };

/* Ends every message about a store that lacks conditional writes. */
#define CKPT_SINGLE_WRITER_ADVICE                                                                  \
    "if a job never has more than one writer, set the option single_writer=true; two writers "     \
    "could then overwrite each other's checkpoint"

/* Each comment reads "input fields -> output fields". Every kind takes `url`. */
typedef enum {
    CKPT_OP_STAT,  /* settles_doubt -> object */
    CKPT_OP_FETCH, /* length (the size limit) -> data, object */

    /*
     * offset, length, consume, if_match -> received, object. The read is short only at the end of
     * the object. `consume` gets each byte once and in order, even across retries. With a
     * part_number, it is CKPT_UNSUPPORTED unless the range is that part.
     */
    CKPT_OP_READ,

    CKPT_OP_PUT,  /* body, labels, if_absent, if_match -> object.etag */
    CKPT_OP_COPY, /* source, labels */

    /* `url` is a prefix of keys. recursive, cursor, page_size -> listing, next_cursor */
    CKPT_OP_LIST,
    CKPT_OP_DELETE, /* `url` is a prefix. names, count: at most a batch. Absent ones are fine. */
    CKPT_OP_REMOVE_FOLDERS, /* Removes empty folders at and under `url`, where a store has folders.
                             */

    CKPT_OP_UPLOAD_BEGIN,    /* labels, omits_crc -> data: the upload's id, upload_has_crc */
    CKPT_OP_UPLOAD_PART,     /* upload_id, part_number, part_offset, body -> object.etag */
    CKPT_OP_UPLOAD_COPY,     /* The same with source, offset, length and if_match for the body. */
    CKPT_OP_UPLOAD_COMPLETE, /* upload_id, receipts, count, length, and as a put. NOT_FOUND: no such
                              * upload
                              */
    CKPT_OP_UPLOAD_ABORT,    /* upload_id. An absent one is fine. */
    CKPT_OP_UPLOAD_LIST,     /* As a recursive list. Some stores match whole keys only. */
} ckpt_op_kind;

/* What is kept beside an object's bytes, as S3's user metadata. Empty when absent. */
typedef struct {
    char token[CKPT_TOKEN_SIZE];    /* Unique to the write that created the object. */
    char manifest[CKPT_TOKEN_SIZE]; /* On a `_metadata`: the token of its manifest. */
} ckpt_labels;

typedef struct {
    uint64_t size;
    int64_t time_us; /* Unix time on the store's clock, perhaps in whole seconds. */
    char etag[CKPT_ETAG_SIZE];
    ckpt_labels labels;
    char checksum[20]; /* The store's own CRC32C of the object or part, or empty. */
    bool lacks_labels; /* Its file system cannot keep labels, on any object. */
    bool is_archived;  /* It cannot be read until it is restored from an archive. */
} ckpt_object;

/* The range of sizes that an undamaged object may have. */
typedef struct {
    uint64_t least;
    uint64_t most;
} ckpt_size_bounds;

static inline bool
ckpt_size_fits(ckpt_size_bounds bounds, uint64_t size)
{
    return size >= bounds.least && size <= bounds.most;
}

typedef struct {
    char *name; /* What follows the prefix. A folder's ends with a slash. */
    uint64_t size;
    int64_t time_us;
    char *upload_id;
    uint64_t version; /* ckpt_etag_version() of its ETag, or 0 if the listing has none. */
    bool is_archived;
    bool is_own_upload;   /* It is known to be ours and not resumable, even with no record. */
    bool may_be_archived; /* Only a stat can tell. The listings of folder.h settle it. */
} ckpt_entry;

/* Starts zeroed. */
typedef struct {
    CKPT_ARRAY(ckpt_entry) entries;
    int64_t store_time_us; /* The store's clock at the first page, perhaps rounded down. */
} ckpt_listing;

typedef struct {
    char etag[CKPT_ETAG_SIZE];
    uint32_t crc;
} ckpt_part_receipt;

typedef struct ckpt_op ckpt_op;

/* Zero-initialize. The submitter must keep it, and all that it points to, alive until `done`. */
struct ckpt_op {
    ckpt_op_kind kind;
    const char *url;

    const char *source;
    const char
        *source_etag; /* For a whole copy on S3: the version that `sums` describe, or NULL. */
    ckpt_body *body;
    const ckpt_labels *labels; /* May be NULL. */
    const char *sums;          /* A longer label, which only S3 keeps. May be NULL. */
    bool wants_sums;     /* For a read or a stat: put that label in `data`, if the object has it. */
    bool wants_checksum; /* For a stat: also get `checksum`, as a read of a part does. */
    bool is_resumable;   /* Another process may write other bytes to the same parts. */
    bool is_state;       /* The object never changes, so two PUTs may race. */
    bool if_absent;      /* A condition that does not hold is CKPT_CONFLICT. */
    const char *if_match; /* An ETag. Some stores ignore it when the object is absent. */
    bool is_probe;      /* Only the store's own refusal of the condition may count as a conflict. */
    bool settles_doubt; /* For a stat: also make the object durable, if it exists. */
    bool finds_link;    /* For a stat: find only a symbolic link, and do not follow it. */
    uint64_t offset;
    uint64_t length;
    ckpt_bytes_fn consume; /* Gets `context`, and positions that count from `offset`. */
    bool consume_blocks;   /* `consume` may wait for a disk, so it must not run on an event loop. */
    bool recursive;
    const char *cursor;
    bool needs_folder;  /* If the folder is really a file, fail rather than list nothing. */
    bool reads_clock;   /* List nothing, but learn the store's time, if need be by writing. */
    unsigned page_size; /* A hint; 0 for the maximum. */
    const char *const *names;
    size_t count;
    const char *upload_id;
    unsigned part_number;
    uint64_t part_offset;
    bool omits_crc;      /* The upload must declare no checksum, as MinIO needs for copied parts. */
    bool upload_has_crc; /* What its beginning reported. Set it on each part, and to complete. */
    const ckpt_part_receipt *receipts;

    bool urgent; /* It overtakes all other work, as the renewal of a lease must. */
    uint64_t delay_ms;
    uint64_t deadline_ms;         /* With 0, a remote store applies the `timeout` option. */
    const atomic_bool *cancelled; /* May be NULL. */
    bool single_attempt;          /* Fail with CKPT_OUTCOME_UNKNOWN rather than send it twice. */

    /* Runs on any thread, perhaps before the submission returns. It must not block. */
    void (*done)(ckpt_op *op);
    void *context;
    struct ckpt_batch *batch;
    ckpt_op *next_in_batch;

    ckpt_error *error;   /* NULL after a success. */
    bool in_doubt;       /* An attempt was left unanswered: it may have landed, or may yet. */
    bool may_be_damaged; /* A failed write has left bytes that the store did not confirm. */
    ckpt_object object;
    ckpt_buffer data;
    uint64_t received;
    ckpt_listing listing;
    char *next_cursor;
};

static inline ckpt_status
ckpt_op_status(const ckpt_op *op)
{
    return op->error ? op->error->status : CKPT_OK;
}

/* Back ends queue each lane separately, so that no operation waits behind a slower kind. */
typedef enum {
    CKPT_LANE_URGENT,
    CKPT_LANE_SMALL, /* It moves no state: a look-up, a listing, a claim, a delete. */
    CKPT_LANE_BULK,  /* It moves state that is in memory, or within the store. */
    CKPT_LANE_DISK,  /* It moves state from or to a local file. */
    CKPT_LANE_COUNT,
} ckpt_lane;

static inline ckpt_lane
ckpt_op_lane(const ckpt_op *op)
{
    /* A manifest this large takes as long as state does. */
    const uint64_t bulk_bytes = 256 * CKPT_KIB;
    const ckpt_body *body = op->body;

    if (op->urgent)
        return CKPT_LANE_URGENT;
    if (op->consume_blocks || (body && ckpt_body_is_on_disk(body)))
        return CKPT_LANE_DISK;
    if (op->kind == CKPT_OP_READ || op->source ||
        (body && (!body->bytes || body->length >= bulk_bytes)))
        return CKPT_LANE_BULK;
    return CKPT_LANE_SMALL;
}

/* Such as "reading", for messages. */
const char *ckpt_op_activity(const ckpt_op *op);

/* For back ends: adds the operation and URL to its error, if any, and calls `done`. */
void ckpt_op_complete(ckpt_op *op);

/* Frees and resets the results, so that it can be dropped or submitted again. */
void ckpt_op_clear(ckpt_op *op);

/* A hash of the ETag, which takes less room in a long listing. Never 0. */
uint64_t ckpt_etag_version(const char *etag);

/* Whether `entry`, which may be NULL, is the object that has `etag`. */
bool ckpt_entry_has_etag(const ckpt_entry *entry, const char *etag);

/* Appends an entry with a copy of the name. Returns NULL when out of memory. */
ckpt_entry *ckpt_listing_add(ckpt_listing *listing, const char *name, size_t name_length);

/* Sorts by name in byte order. Not every store lists in that order. */
void ckpt_listing_sort(ckpt_listing *listing);

/*
 * Binary searches of a sorted listing. seek() gives the index of the first entry that is not below
 * `name`; find() gives the entry with exactly that name, or NULL.
 */
size_t ckpt_listing_seek(const ckpt_listing *listing, const char *name);
const ckpt_entry *ckpt_listing_find(const ckpt_listing *listing, const char *name);
void ckpt_listing_clear(ckpt_listing *listing);

#endif
