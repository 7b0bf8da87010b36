/*
 * An upload is a state machine, which only the files of this folder see. Each event changes its
 * fields under the uploader's lock and calls ckpt_upload_advance(), which submits whatever has
 * become possible.
 */
#ifndef CKPT_TRANSFER_UPLOAD_STATE_MACHINE_H
#define CKPT_TRANSFER_UPLOAD_STATE_MACHINE_H

#include "transfer/upload/upload.h"

typedef enum {
    UNDECIDED, /* No part has been added yet. */
    RECORDING, /* Writing the upload record. This and the next two are multipart only. */
    BEGINNING,
    SENDING,
    STAGED, /* Ready to be published. */
    PUBLISHING,
    SETTLING, /* A stat, to see whether our own write caused "conflict" or "no such upload". */
    ABORTING,
    UNRECORDING,
    ENDED,
} phase;

typedef struct queued_part {
    ckpt_part part;
    size_t index;
    uint64_t position;
    ckpt_body body;
    ckpt_op op;
    ckpt_upload *upload;
    STAILQ_ENTRY(queued_part) link;
} queued_part;

/* Freed when the upload ends, since a host may keep very many ended ones in its handles. */
typedef struct {
    char *url;
    char *record_url;
    char *if_match;
    char *upload_id;
    char *sums;

    bool is_resumable;
    bool is_exported; /* Another process may go on with it, so it is never aborted. */
    bool keeps_bytes;
    bool if_absent;
    bool has_copied_parts;
    bool has_crc;        /* The store checks each part's CRC32C. */
    bool deletes_record; /* The upload record exists, and is ours to delete at the end. */

    STAILQ_HEAD(, queued_part) waiting;
    queued_part *whole; /* The only part, which the publishing request carries. */
    CKPT_ARRAY(ckpt_part_receipt) receipts;

    ckpt_op op; /* Every request but the parts'. */
    ckpt_body no_bytes;
    uint64_t deadline_ms;
    uint64_t give_up_ms;
    unsigned ambiguous_replies;
} workspace;

/* A thread waiting for one upload. It has its own monitor, so other uploads do not wake it. */
typedef struct waiter {
    ckpt_monitor monitor;
    LIST_ENTRY(waiter) link;
} waiter;

struct ckpt_upload {
    ckpt_uploader *uploader;
    TAILQ_ENTRY(ckpt_upload) link;
    LIST_HEAD(, waiter) waiters;
    size_t references;
    uint64_t owner;
    bool needs_commit;
    bool is_state;
    ckpt_labels labels;
    atomic_bool cancelled;

    phase phase;
    workspace *work;
    size_t in_flight;
    bool advancing;
    bool gathered; /* ckpt_uploader_abort() has moved it to the front of the list. */
    bool has_last_part;
    uint64_t length;
    uint32_t *crcs;
    unsigned halvings;
    size_t crc_room;
    size_t unsummed_parts;
    bool has_stored_part;

    bool published;
    bool in_doubt;
    char etag[CKPT_ETAG_SIZE];
    ckpt_part *kept;          /* See `keeps_bytes`. */
    ckpt_error *error;        /* It has failed for good. */
    ckpt_error *commit_error; /* The last commit failed, and another may follow. */
};

/* Call everything below with the uploader's lock held. */

static inline bool
ckpt_upload_is_idle(const ckpt_upload *upload)
{
    return upload->in_flight == 0 && !upload->advancing;
}

/* Releases the lock. The upload may be gone afterwards. */
void ckpt_upload_advance(ckpt_upload *upload);

/* These do nothing to an upload that is published, or has failed already. */
void ckpt_upload_fail(ckpt_upload *upload, const ckpt_error *error);
void ckpt_upload_abort_locked(ckpt_upload *upload);

/* For an upload that is staged. With a `deadline_ms` of 0, the option `timeout` applies. */
void ckpt_upload_start_publishing(ckpt_upload *upload, uint64_t deadline_ms);

/* Copies the part's CRCs, as far as they are known, into the upload's. */
void ckpt_upload_keep_crcs(ckpt_upload *upload, const queued_part *each);

void ckpt_upload_free_workspace(ckpt_upload *upload);

#endif
