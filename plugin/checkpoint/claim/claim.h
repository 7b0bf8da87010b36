/*
 * Claims as they are stored. `<job>/_claims/<id>` says who may finalize that location. It stays
 * for as long as the checkpoint does, which is how the collector learns of one that it did not
 * see. A dispose empties it, and the highest empty claim is kept so that ids never repeat.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_CLAIM_H
#define CKPT_CHECKPOINT_CLAIM_CLAIM_H

#include "checkpoint/claim/token.h"

/*
 * To commit in two round trips, a holder checks its claim and writes its manifest at the same
 * time, and trusts the check only if both are done well within this time. Whoever takes a claim
 * away waits this long before listing the location, and so is sure to see and delete that
 * manifest, without which the holder's `_metadata` is mere debris.
 */
enum { CKPT_FENCE_MS = 1000, CKPT_CLAIM_SIZE_LIMIT = 4096 };

typedef enum { CKPT_CLAIM_ABSENT, CKPT_CLAIM_RELEASED, CKPT_CLAIM_HELD } ckpt_claim_state;

typedef struct {
    ckpt_claim_state state;
    char token[CKPT_TOKEN_SIZE]; /* Empty if the claim cannot be understood. */
    uint64_t lease_ms;           /* Likewise 0. */
    char etag[CKPT_ETAG_SIZE];
} ckpt_claim;

/* A ckpt_render_fn, whose subject is the lease in milliseconds, as a uint64_t. */
ckpt_status ckpt_claim_render(const void *lease_ms, const char *token, ckpt_buffer *bytes,
                              ckpt_error **error);

/* The operation that reads the claim at `url`, and the meaning of its result. */
ckpt_op ckpt_claim_fetch_op(const char *url);
ckpt_status ckpt_claim_from_op(const ckpt_op *op, ckpt_claim *claim, ckpt_error **error);

ckpt_status ckpt_claim_read(ckpt_store *store, const char *url, ckpt_claim *claim,
                            const ckpt_deadline *deadline, ckpt_error **error);

/* Stores `claim` over whatever is there, and updates its ETag. */
ckpt_status ckpt_claim_overwrite(ckpt_store *store, const char *url, ckpt_claim *claim,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* Empties the claim, unless it has changed since it was read. */
ckpt_status ckpt_claim_release(ckpt_store *store, const char *url, const ckpt_claim *claim,
                               const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_claims_list(ckpt_store *store, const char *job, ckpt_listing *claims,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* The highest id in that listing, of all claims or of the released ones; -1 for none. */
int64_t ckpt_claims_highest(const ckpt_listing *claims, bool released_only);

/* Deletes all released claims but the highest, and the leases of claims that are not held. */
ckpt_status ckpt_claims_tidy(ckpt_store *store, const char *job, const ckpt_deadline *deadline,
                             ckpt_error **error);

#endif
