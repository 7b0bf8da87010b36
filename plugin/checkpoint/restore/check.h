/* Checks that a checkpoint could be restored, from listings and with few reads. */
#ifndef CKPT_CHECKPOINT_RESTORE_CHECK_H
#define CKPT_CHECKPOINT_RESTORE_CHECK_H

#include "checkpoint/catalog/stored.h"
#include "checkpoint/format/resolver.h"

typedef struct {
    /* A listing of the tree of the checkpoint's job, which may be empty. For an object that it does
     * not show, the object's own folder is listed. */
    const ckpt_listing *job_listing;

    /* Returns false to skip the object of `reference`. Otherwise it must exist, have its size and
     * not be archived. It is also read and verified if it was modified after *sound_us, which this
     * sets to when it was last known to be sound. */
    bool (*select)(const void *context, const ckpt_reference *reference, int64_t *sound_us);
    const void *context;
} ckpt_check;

/* CKPT_DAMAGED names the first object that fails. CKPT_NOT_FOUND if `resolver` is that of a
 * completed checkpoint, and that has been disposed. */
ckpt_status ckpt_check_objects(const ckpt_resolver *resolver, const ckpt_check *check,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* Whether a complete checkpoint is sound, as far as its manifest tells. `committed_us` is the time
 * of its `_metadata` in a listing, or 0. */
ckpt_status ckpt_check_stored(const ckpt_resolver *resolver, const ckpt_stored *stored,
                              const ckpt_listing *job_listing, int64_t committed_us,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* Whether that check has to read `_metadata`. */
bool ckpt_metadata_is_in_doubt(const ckpt_stored *stored);

/* Reads the handles and verifies their checksums. */
ckpt_status ckpt_check_bytes(const ckpt_resolver *resolver, ckpt_handle *const *handles,
                             size_t count, const ckpt_deadline *deadline, ckpt_error **error);

#endif
