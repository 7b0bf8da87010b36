/* Removing a checkpoint. */
#ifndef CKPT_CHECKPOINT_CATALOG_DISPOSE_H
#define CKPT_CHECKPOINT_CATALOG_DISPOSE_H

#include "checkpoint/claim/lease.h"

/* Who is disposing, which decides the checks. All zero removes the checkpoint whatever its state
 * and whoever holds it. */
typedef struct {
    /* Set by a holder. It must still have the claim, and any `_metadata` must be its own. */
    const ckpt_lease *lease;
    bool lease_may_be_released; /* Its earlier dispose may have released the claim. */
    bool has_committed;

    /* Set by the collector: the token of the claim that it found expired, or "" if there was no
     * claim. If the claim has changed or the checkpoint is complete, the result is CKPT_CONFLICT
     * and nothing is removed. */
    const char *expired_token;
    int64_t newest_us; /* With no claim, an object newer than this is a conflict too. */

    bool leaves_tidying; /* The caller runs ckpt_claims_tidy(), once for many disposes. */
} ckpt_disposal;

/* `folder` has been through ckpt_pointer_parse(). Adds to *removed. */
ckpt_status ckpt_dispose(ckpt_store *store, const char *folder, const ckpt_disposal *disposal,
                         uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error);

#endif
