/* Checks that a checkpoint could be restored, from listings and with few reads. */
#ifndef CKPT_CHECKPOINT_RESTORE_CHECK_H
#define CKPT_CHECKPOINT_RESTORE_CHECK_H

#include "checkpoint/format/resolver.h"

typedef enum {
    CKPT_CHECK_NOTHING,
    CKPT_CHECK_PRESENCE, /* It exists, has its size and is not archived. */
    CKPT_CHECK_CHANGES,  /* Also, if it was modified after `sound_us`, it passes its checksums. */
} ckpt_check_depth;

typedef struct {
    /* A listing of the tree of the checkpoint's job, or NULL. For an object that it does not show,
     * the object's own folder is listed. */
    const ckpt_listing *job_listing;
    int64_t sound_us; /* When the objects were last known to be sound, from a listing. */

    /* Gives the depth for the object of one reference. NULL means CKPT_CHECK_CHANGES for all. */
    ckpt_check_depth (*depth)(const void *context, const ckpt_reference *reference);
    const void *context;
} ckpt_check;

/* CKPT_DAMAGED names the first object that fails. CKPT_NOT_FOUND if `resolver` is that of a
 * completed checkpoint, and that has been disposed. */
ckpt_status ckpt_check_objects(const ckpt_resolver *resolver, const ckpt_check *check,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* Reads the handles and verifies their checksums. */
ckpt_status ckpt_check_bytes(const ckpt_resolver *resolver, ckpt_handle *const *handles,
                             size_t count, const ckpt_deadline *deadline, ckpt_error **error);

#endif
