/*
 * The holder's side of a claim: taking it, and keeping it alive. A renewal writes a second object,
 * "<id>.lease", so that a late one can never bring back a claim that was taken away.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_LEASE_H
#define CKPT_CHECKPOINT_CLAIM_LEASE_H

#include "checkpoint/claim/claim.h"

typedef struct ckpt_lease ckpt_lease;

/* CKPT_CONFLICT when another holds it or, unless `may_reuse`, has released it: deletes meant for
 * that one's checkpoint may still be on their way. `token` is NULL for a new writer.
 * `store` must outlive the lease. */
ckpt_status ckpt_lease_take(ckpt_store *store, const char *job, int64_t id, bool may_reuse,
                            const ckpt_token *token, const ckpt_deadline *deadline,
                            ckpt_lease **lease, ckpt_error **error);

const char *ckpt_lease_url(const ckpt_lease *lease);
const ckpt_token *ckpt_lease_token(const ckpt_lease *lease);

/* Whether it has been renewed in time all along, so that no collector can have given up on it. */
bool ckpt_lease_is_unbroken(ckpt_lease *lease);

/* CKPT_CONFLICT unless `claim`, as read from the store, is still this lease's. */
ckpt_status ckpt_lease_compare(const ckpt_lease *lease, const ckpt_claim *claim,
                               ckpt_error **error);

/* Ends the renewals. */
void ckpt_lease_stop(ckpt_lease *lease);
void ckpt_lease_free(ckpt_lease *lease);

#endif
