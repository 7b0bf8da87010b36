/*
 * The holder's side of a claim: taking it and renewing it. A renewal writes a separate object,
 * "<id>.lease", so that a delayed renewal cannot restore a claim that has been revoked.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_LEASE_H
#define CKPT_CHECKPOINT_CLAIM_LEASE_H

#include "checkpoint/claim/claim.h"

typedef struct ckpt_lease ckpt_lease;

/* Takes the claim and starts renewing it. CKPT_CONFLICT if another writer holds it. Unless
 * `may_reuse`, a released claim is a conflict too, because deletes aimed at its old checkpoint may
 * still be in flight. `token` is NULL for a new writer. `storage` must outlive the lease. */
ckpt_status ckpt_lease_take(ckpt_storage *storage, const char *job, int64_t id, bool may_reuse,
                            const ckpt_token *token, const ckpt_deadline *deadline,
                            ckpt_lease **lease, ckpt_error **error);

const char *ckpt_lease_url(const ckpt_lease *lease);
const ckpt_token *ckpt_lease_token(const ckpt_lease *lease);

/* The claim as it was written. */
const ckpt_claim *ckpt_lease_claim(const ckpt_lease *lease);

/* Whether every renewal so far came in time. If so, no collector can have seen the claim expire. */
bool ckpt_lease_is_unbroken(ckpt_lease *lease);

/* CKPT_CONFLICT unless `claim`, as read from the store, is still this lease's. */
ckpt_status ckpt_lease_compare(const ckpt_lease *lease, const ckpt_claim *claim,
                               ckpt_error **error);

/* Ends the renewals. */
void ckpt_lease_stop(ckpt_lease *lease);
void ckpt_lease_free(ckpt_lease *lease);

#endif
