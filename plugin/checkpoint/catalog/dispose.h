/* Removing a checkpoint. */
#ifndef CKPT_CHECKPOINT_CATALOG_DISPOSE_H
#define CKPT_CHECKPOINT_CATALOG_DISPOSE_H

#include "checkpoint/claim/lease.h"

/* On whose authority. All zero: anyone's, whatever is there and whoever holds it. */
typedef struct {
    /* A holder's: it must still have the claim, and any `_metadata` must be of its writing. */
    const ckpt_lease *lease;
    bool lease_may_be_released; /* By an earlier try of its own. */
    bool has_committed;

    /* The collector's: the location must be incomplete, and its claim the one that it found to
     * have expired, or empty for none. Otherwise CKPT_CONFLICT, and nothing is removed. */
    const char *expired_token;
    int64_t newest_us; /* With no claim, nor may it hold anything newer than this. */

    bool leaves_tidying; /* The caller runs ckpt_claims_tidy() itself, once for many. */
} ckpt_disposal;

/* `folder` has been through ckpt_pointer_parse(). Adds to *removed. */
ckpt_status ckpt_dispose(ckpt_store *store, const char *folder, const ckpt_disposal *disposal,
                         uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error);

#endif
