/* Loads a checkpoint's `_metadata` details and manifest, and decides whether it is complete. */
#ifndef CKPT_CHECKPOINT_CATALOG_STORED_H
#define CKPT_CHECKPOINT_CATALOG_STORED_H

#include "checkpoint/format/manifest.h"
#include "store/store.h"

/* Starts zeroed except for its first four members. It owns `folder`. */
typedef struct {
    char *folder;
    bool has_no_claim; /* The caller may set this too, to save a request. */
    /* Its `_metadata` in a listing that shows no manifest and no claim, or NULL. That saves more
     * requests; see foreign.h. It is borrowed until the load returns. */
    const ckpt_entry *foreign;
    bool wants_content; /* Of a foreign `_metadata`, which is then read into memory. */

    ckpt_handle *content; /* Inline, or NULL if it was not wanted or must be read by a reader. */
    bool has_metadata;
    ckpt_object metadata;
    bool has_manifest;
    ckpt_manifest manifest;

    /* False even with a `_metadata`, if that landed after a dispose deleted its manifest. */
    bool complete;
    bool has_lost_manifest; /* It is complete, and that is its damage. */
    ckpt_error *damage;     /* Why the manifest cannot be used. */
} ckpt_stored;

/* Loads the checkpoints concurrently. A missing or damaged one does not fail the call. */
ckpt_status ckpt_stored_load_many(ckpt_store *store, ckpt_stored *loaded, size_t count,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Loads one checkpoint. `stored` starts zeroed; clear it even after a failure. */
ckpt_status ckpt_stored_load(ckpt_store *store, const char *folder, ckpt_stored *stored,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* CKPT_NOT_FOUND unless the checkpoint is still complete and its `_metadata` still has `etag`. It
 * is not enough that a `_metadata` exists: it may be a delayed duplicate PUT, or belong to a newer
 * checkpoint in the same folder. */
ckpt_status ckpt_stored_confirm(ckpt_store *store, const char *folder, const char *etag,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* The result borrows its strings from `stored` and `job`. */
ckpt_checkpoint_info ckpt_stored_describe(const ckpt_stored *stored, const char *job);

void ckpt_stored_clear(ckpt_stored *stored);

#endif
