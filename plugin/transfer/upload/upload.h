/*
 * Uploads: one object on its way to a store, in the background, as one PUT or in parallel parts.
 * A failed upload cleans up after itself.
 */
#ifndef CKPT_TRANSFER_UPLOAD_UPLOAD_H
#define CKPT_TRANSFER_UPLOAD_UPLOAD_H

#include "store/store.h"

typedef struct ckpt_upload ckpt_upload;

/* All the uploads of a storage. */
typedef struct {
    ckpt_store *store;

    ckpt_monitor monitor; /* Guards every upload too. */
    TAILQ_HEAD(, ckpt_upload) unfinished;
    size_t open_files;
    atomic_size_t closing_files; /* Those of the open files that a worker is about to close. */
    size_t file_parts;           /* Parts that hold a file open, and will release it unprompted. */
    size_t copied_parts;
    bool is_probing; /* See probe.h. */
} ckpt_uploader;

void ckpt_uploader_init(ckpt_uploader *uploader, ckpt_store *store);

/* Aborts the uploads of `owner`, or all with 0, and waits until they have cleaned up. */
ckpt_status ckpt_uploader_abort(ckpt_uploader *uploader, uint64_t owner,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* Waits while many server-side copies are queued. They take no buffer, so the memory budget does
 * not hold back a host that starts them. */
ckpt_status ckpt_uploader_admit_copy(ckpt_uploader *uploader, const ckpt_deadline *deadline,
                                     ckpt_error **error);

/* Abort all uploads and free the store first: the store's threads use the uploader until then. */
void ckpt_uploader_destroy(ckpt_uploader *uploader);

/* A host's file, kept open for as long as parts need it. */
typedef struct ckpt_open_file ckpt_open_file;

/* Duplicates `fd`. Waits while many files are open, so as not to use up the host's descriptors. */
ckpt_status ckpt_open_file_new(ckpt_uploader *uploader, int fd, const ckpt_deadline *deadline,
                               ckpt_open_file **file, ckpt_error **error);
ckpt_open_file *ckpt_open_file_retain(ckpt_open_file *file);
int ckpt_open_file_fd(const ckpt_open_file *file);
void ckpt_open_file_release(ckpt_open_file *file);

/* The next bytes of an upload. They come from one of `spool`, `file` and `source`. */
typedef struct {
    uint64_t length;
    ckpt_spool spool;     /* Buffered bytes. */
    uint32_t *crcs;       /* The CRCs of the part's blocks. */
    ckpt_open_file *file; /* A host's file. */
    char *source;         /* An object, for a server-side copy. */
    char *source_etag;    /* Pins `source` in a copy of several parts. May be NULL. */
    uint64_t offset;      /* Where the part starts in `file` or `source`. */
} ckpt_part;

void ckpt_part_clear(ckpt_part *part);

/* The most that one request can write or copy. */
#define CKPT_LARGEST_PART (5 * CKPT_GIB)

/* The size of the part at `index`, if the first has `first_bytes`. Later parts grow, so that a
 * stream of unknown length fits the store's limit on their number. Fails past that limit. */
ckpt_status ckpt_part_size(const ckpt_options *options, uint64_t first_bytes, size_t index,
                           uint64_t *bytes, ckpt_error **error);

typedef struct {
    const char *url;
    uint64_t owner;       /* For ckpt_uploader_abort(). */
    bool needs_commit;    /* Publish on ckpt_upload_commit(), not at the last part. */
    bool if_absent;       /* This and `if_match` are conditions on publishing. */
    const char *if_match; /* May be NULL. */
    const char *manifest; /* The object's manifest label. May be NULL. */
    const char
        *sums; /* Its label of checksums, which is read when the upload is made. May be NULL. */
    unsigned halvings; /* Of the blocks that its parts have CRCs for. */
    bool is_unique;    /* Its name is new, so `if_absent` is dropped if it goes in parts. */
    bool is_resumable; /* It has no record and declares no checksum; see resume.h. */
    bool keeps_bytes;  /* For ckpt_upload_take_bytes(). */
} ckpt_upload_plan;

ckpt_status ckpt_upload_new(ckpt_uploader *uploader, const ckpt_upload_plan *plan,
                            ckpt_upload **upload, ckpt_error **error);

/* Takes ownership of what `part` holds, even on failure. Returns the upload's status so far. */
ckpt_status ckpt_upload_add(ckpt_upload *upload, ckpt_part *part, bool last, ckpt_error **error);

typedef enum {
    CKPT_UPLOAD_NOW,     /* No waiting: the result so far. */
    CKPT_UPLOAD_STARTED, /* The store has a part. */
    CKPT_UPLOAD_SENT,    /* The store has every part that can be sent yet. */
    CKPT_UPLOAD_SUMMED,  /* The CRCs of all that was added are known. */
    CKPT_UPLOAD_ENDED,   /* It is published, or it failed; and it has cleaned up. */
} ckpt_upload_stage;

/* The deadline ends the wait only, not the upload. */
ckpt_status ckpt_upload_wait(ckpt_upload *upload, ckpt_upload_stage stage,
                             const ckpt_deadline *deadline, ckpt_error **error);

bool ckpt_upload_has_succeeded(ckpt_upload *upload);

/* The CRCs of its blocks, once the last part is added and summed. */
const uint32_t *ckpt_upload_crcs(const ckpt_upload *upload);

/* The `owner` of its plan. */
uint64_t ckpt_upload_owner(const ckpt_upload *upload);

/* Once it is published. */
const char *ckpt_upload_etag(const ckpt_upload *upload);

/* Publishes an upload that has its last part. `manifest`, if not NULL, replaces the plan's label
 * where no request has carried that yet. CKPT_OUTCOME_UNKNOWN if the object may exist; after that,
 * and after a time-out or a cancel, it can be called again. */
ckpt_status ckpt_upload_commit(ckpt_upload *upload, const char *manifest,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* Once it is published in one request from memory, moves those bytes into the empty `part`. Returns
 * false if it has not kept them. */
bool ckpt_upload_take_bytes(ckpt_upload *upload, ckpt_part *part);

/* Makes it fail, unless it is published. Does not wait. */
void ckpt_upload_abort(ckpt_upload *upload);

ckpt_upload *ckpt_upload_retain(ckpt_upload *upload);

/* Dropping the last reference aborts an upload that needs a commit or lacks its last part. */
void ckpt_upload_release(ckpt_upload *upload);

#endif
