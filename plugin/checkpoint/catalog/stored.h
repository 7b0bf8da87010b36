/* What a store holds of one checkpoint, and the rule for whether that makes it complete. */
#ifndef CKPT_CHECKPOINT_CATALOG_STORED_H
#define CKPT_CHECKPOINT_CATALOG_STORED_H

#include "checkpoint/format/manifest.h"
#include "store/store.h"

/* Starts zeroed but for `folder`, which it owns. */
typedef struct {
    char *folder;
    bool has_metadata;
    ckpt_object metadata;
    bool has_manifest;
    ckpt_manifest manifest;

    /* False with a `_metadata` that came after its manifest was deleted: that is debris. */
    bool complete;
    ckpt_error *damage; /* Why the manifest cannot be used. */
} ckpt_stored;

/* Loads them side by side. Absence and damage are not failures. */
ckpt_status ckpt_stored_load_many(ckpt_store *store, ckpt_stored *loaded, size_t count,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Likewise for one, which starts zeroed. Clear it whatever the result. */
ckpt_status ckpt_stored_load(ckpt_store *store, const char *folder, ckpt_stored *stored,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* CKPT_NOT_FOUND unless the checkpoint whose `_metadata` had `etag` is still complete. That the
 * object is there proves nothing: it may be a late duplicate, or a successor's. */
ckpt_status ckpt_stored_confirm(ckpt_store *store, const char *folder, const char *etag,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* The strings are `record`'s and `job`. */
ckpt_checkpoint_info ckpt_stored_describe(const ckpt_stored *stored, const char *job);

void ckpt_stored_clear(ckpt_stored *stored);

#endif
