/*
 * What the saves of one storage may be reusing. A claim does not say, so for another's claim,
 * retention holds back all that is old enough. For its own storage's it holds back just the *pins*,
 * or a job whose checkpoints always overlap would never free anything.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_PINS_H
#define CKPT_CHECKPOINT_CLAIM_PINS_H

#include "checkpoint/claim/lease.h"
#include "checkpoint/format/manifest.h"

/* Starts zeroed. Once it is published, storage->mutex guards it. */
typedef struct ckpt_pins {
    struct ckpt_pins *next;
    const char *token; /* Of the claim. NULL until it is published. */
    ckpt_index names;

    /* It gains the state of each checkpoint below this id that retention disposes. That is for
     * workers, which choose their bases unseen. */
    int64_t inherits_below;
} ckpt_pins;

/* Pins the shared state of a base. Call it before publishing. */
ckpt_status ckpt_pins_add(ckpt_pins *pins, const ckpt_manifest *base, ckpt_error **error);

/* Tells retention that the holder of `lease` needs no other old state. Does nothing without a
 * lease. Clear the pins before the lease is freed. */
void ckpt_pins_publish(ckpt_storage *storage, const ckpt_lease *lease, ckpt_pins *pins);
void ckpt_pins_clear(ckpt_storage *storage, ckpt_pins *pins);

/* Retention calls this before it disposes checkpoint `id`. */
ckpt_status ckpt_pins_inherit(ckpt_storage *storage, int64_t id, const ckpt_manifest *manifest,
                              ckpt_error **error);

/* Whether the storage holds the claim and has published its pins, and whether they have `name`. */
bool ckpt_pins_are_known(ckpt_storage *storage, const ckpt_claim *claim);
bool ckpt_pins_have(ckpt_storage *storage, const ckpt_claim *claim, const char *name);

#endif
