/*
 * A commit's check that its claim is still its own, which is sent beside the manifest. An unchecked
 * location lists the claims instead of reading one. If it reuses state, it lists the whole job once
 * the manifest is stored, and that one listing answers for the claim, the epoch and the state.
 */
#ifndef CKPT_CHECKPOINT_SAVE_CLAIM_CHECK_H
#define CKPT_CHECKPOINT_SAVE_CLAIM_CHECK_H

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/save/metadata.h"
#include "store/folder.h"

typedef struct {
    enum { CKPT_BY_FETCH, CKPT_BY_CLAIMS, CKPT_BY_JOB } way;
    ckpt_batch batch;
    ckpt_op fetch;
    char *claims_url;
    ckpt_folder_request request;
    ckpt_listing claims;
    ckpt_catalog job;
    bool is_listed_as_ours;
} ckpt_claim_check;

void ckpt_claim_check_begin(ckpt_metadata *metadata, const ckpt_deadline *deadline,
                            ckpt_claim_check *check);

/* Call it once the manifest and the state are stored, or have failed with `status`. */
ckpt_status ckpt_claim_check_list(ckpt_metadata *metadata, ckpt_claim_check *check,
                                  ckpt_status status, const ckpt_deadline *deadline,
                                  ckpt_error **error);

/* Whether the check succeeded soon enough to be trusted. See CKPT_FENCE_MS. */
bool ckpt_claim_check_holds(const ckpt_metadata *metadata, ckpt_claim_check *check,
                            const ckpt_deadline *deadline);

void ckpt_claim_check_clear(ckpt_claim_check *check);

#endif
