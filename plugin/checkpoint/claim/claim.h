/*
 * Reading and writing stored claims. `<job>/_claims/<id>` names the writer that may finalize that
 * location. The claim stays held as long as the checkpoint exists, so the collector can detect a
 * checkpoint that its scan missed. Every change to a claim is conditional on its ETag:
 *
 *     absent or released -> held <-> revoked
 *                             \       /
 *                             disposing -> released
 *
 * A claim is deleted only below one that is released or disposing, so that ids never repeat.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_CLAIM_H
#define CKPT_CHECKPOINT_CLAIM_CLAIM_H

#include "checkpoint/claim/token.h"
#include "storage/storage.h"

/*
 * To commit in two round trips, a holder checks its claim while it writes its manifest, and then
 * publishes `_metadata`. If that is acknowledged within half of CKPT_FENCE_MS of the check, it
 * reports success at once; otherwise it checks again first. Whoever revokes a claim waits
 * CKPT_FENCE_MS before listing the location. So either that listing shows the commit, or the holder
 * learns that its claim is gone.
 */
enum { CKPT_FENCE_MS = 1000, CKPT_CLAIM_SIZE_LIMIT = 4096, CKPT_NONCE_DIGITS = 32 };

typedef enum {
    CKPT_CLAIM_ABSENT,
    CKPT_CLAIM_RELEASED,
    CKPT_CLAIM_HELD,
    CKPT_CLAIM_REVOKED,   /* No commit may start. Nothing is deleted yet, so it can be undone. */
    CKPT_CLAIM_DISPOSING, /* Deletes may be on their way. */
} ckpt_claim_state;

typedef struct {
    ckpt_claim_state state;
    char token[CKPT_TOKEN_SIZE]; /* The holder's, also once revoked. Empty if there is none. */
    uint64_t lease_ms;           /* 0 if the claim cannot be parsed. */
    /* Writers that record an epoch, even 0, also check the purge log. Release 1.0.0 did neither. */
    bool has_epoch;
    uint64_t epoch;
    char process[CKPT_IDENTITY_SIZE];  /* Of the holder, or of whoever is disposing it. */
    char nonce[CKPT_NONCE_DIGITS + 1]; /* Gives each rewrite a new ETag. */
    bool is_deferred; /* Disposing, and its holder will finish that with its next retention. */
    ckpt_object object;
} ckpt_claim;

static inline bool
ckpt_claim_is_taken(const ckpt_claim *claim)
{
    return claim->state >= CKPT_CLAIM_HELD;
}

/* A ckpt_render_fn whose subject is a ckpt_claim. */
ckpt_status ckpt_claim_render(const void *claim, const char *token, ckpt_buffer *bytes,
                              ckpt_error **error);

/* For batches: the first builds the fetch of a claim, and the second parses its result. */
ckpt_op ckpt_claim_fetch_op(const char *url);
ckpt_status ckpt_claim_from_op(const ckpt_op *op, ckpt_claim *claim, ckpt_error **error);

ckpt_status ckpt_claim_read(ckpt_store *store, const char *url, ckpt_claim *claim,
                            const ckpt_deadline *deadline, ckpt_error **error);

/* Writes the claim in `state`, with a new ETag, and updates `claim`. CKPT_CONFLICT if the stored
 * one has changed since `claim` was read. */
ckpt_status ckpt_claim_move(ckpt_storage *storage, const char *url, ckpt_claim *claim,
                            ckpt_claim_state state, const ckpt_deadline *deadline,
                            ckpt_error **error);

/* Empties the claim, unless it has changed since it was read. */
ckpt_status ckpt_claim_release(ckpt_store *store, const char *url, const ckpt_claim *claim,
                               const ckpt_deadline *deadline, ckpt_error **error);

/* Whether nobody is working under a claim that is taken: its lease had run out by `now_us`, on the
 * store's clock, or its process has ended. `renewed_us` is the time of its lease object, or 0. */
bool ckpt_claim_is_abandoned(const ckpt_storage *storage, const ckpt_claim *claim,
                             int64_t renewed_us, int64_t now_us);

/* Bars `id` from being claimed, because a request meant for its last checkpoint may still land. The
 * bar is lifted after a week, unless it is `forever`. */
ckpt_status ckpt_claim_retire(ckpt_store *store, const char *job, int64_t id, bool forever,
                              const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_claims_list(ckpt_store *store, const char *job, ckpt_listing *claims,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* Gives the claims in a listing of a job's tree. `claims` borrows its names from `tree`, so free
 * only its entries.items. */
ckpt_status ckpt_claims_within(const ckpt_listing *tree, ckpt_listing *claims, ckpt_error **error);

/* Whether a claim of `id` may have been deleted before. It reads the claims above it, if any. */
ckpt_status ckpt_claims_may_have_dropped(ckpt_store *store, const char *job, int64_t id,
                                         const ckpt_listing *claims, const ckpt_deadline *deadline,
                                         bool *may_have, ckpt_error **error);

/* The listed entry "<id><suffix>", or NULL. */
const ckpt_entry *ckpt_claims_find(const ckpt_listing *claims, int64_t id, const char *suffix);

/* The id of a listed claim, or -1 if the entry is not a claim. */
int64_t ckpt_claims_id(const ckpt_entry *entry);

/* The highest id among the listed claims, or among only the released ones. -1 if there is none. */
int64_t ckpt_claims_highest(const ckpt_listing *claims, bool released_only);

/* Deletes all released claims but the highest, the leases of claims that are not held, and bars
 * that have run out. */
ckpt_status ckpt_claims_tidy(ckpt_store *store, const char *job, const ckpt_deadline *deadline,
                             ckpt_error **error);

#endif
