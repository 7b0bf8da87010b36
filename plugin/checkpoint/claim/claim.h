/*
 * Reading and writing stored claims. `<job>/_claims/<id>` names the writer that may finalize that
 * location. The claim stays held as long as the checkpoint exists, so the collector can detect a
 * checkpoint that its scan missed. A dispose releases the claim by emptying it. The highest
 * released claim is kept so that ids never repeat.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_CLAIM_H
#define CKPT_CHECKPOINT_CLAIM_CLAIM_H

#include "checkpoint/claim/token.h"

/*
 * To commit in two round trips, a holder checks its claim and writes its manifest concurrently. It
 * trusts that check only if both finish within half of CKPT_FENCE_MS. Whoever revokes a claim waits
 * CKPT_FENCE_MS before listing the location, and so is sure to see and delete that manifest.
 * Without the manifest, a late `_metadata` does not make a complete checkpoint.
 */
enum { CKPT_FENCE_MS = 1000, CKPT_CLAIM_SIZE_LIMIT = 4096 };

typedef enum { CKPT_CLAIM_ABSENT, CKPT_CLAIM_RELEASED, CKPT_CLAIM_HELD } ckpt_claim_state;

typedef struct {
    ckpt_claim_state state;
    char token[CKPT_TOKEN_SIZE]; /* Empty if the claim cannot be parsed. */
    uint64_t lease_ms;           /* 0 if the claim cannot be parsed. */
    char etag[CKPT_ETAG_SIZE];
} ckpt_claim;

/* A ckpt_render_fn for claims. `lease_ms` points to a uint64_t. */
ckpt_status ckpt_claim_render(const void *lease_ms, const char *token, ckpt_buffer *bytes,
                              ckpt_error **error);

/* For batches: the first builds the fetch of a claim, and the second parses its result. */
ckpt_op ckpt_claim_fetch_op(const char *url);
ckpt_status ckpt_claim_from_op(const ckpt_op *op, ckpt_claim *claim, ckpt_error **error);

ckpt_status ckpt_claim_read(ckpt_store *store, const char *url, ckpt_claim *claim,
                            const ckpt_deadline *deadline, ckpt_error **error);

/* Writes `claim` unconditionally, and updates claim->etag. */
ckpt_status ckpt_claim_overwrite(ckpt_store *store, const char *url, ckpt_claim *claim,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* Empties the claim, unless it has changed since it was read. */
ckpt_status ckpt_claim_release(ckpt_store *store, const char *url, const ckpt_claim *claim,
                               const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_claims_list(ckpt_store *store, const char *job, ckpt_listing *claims,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* The highest id among the listed claims, or among only the released ones. -1 if there is none. */
int64_t ckpt_claims_highest(const ckpt_listing *claims, bool released_only);

/* Deletes all released claims but the highest, and the leases of claims that are not held. */
ckpt_status ckpt_claims_tidy(ckpt_store *store, const char *job, const ckpt_deadline *deadline,
                             ckpt_error **error);

#endif
