#include "checkpoint/save/claim_check.h"

#include "base/clock.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/save/new_claim.h"
#include "checkpoint/save/reuse.h"

#include <stdlib.h>

void
ckpt_claim_check_begin(ckpt_metadata *metadata, const ckpt_deadline *deadline,
                       ckpt_claim_check *check)
{
    const ckpt_location *location = metadata->location;
    ckpt_store *store = location->resolver.storage->store;

    *check = (ckpt_claim_check){.way = !location->is_unchecked     ? CKPT_BY_FETCH
                                       : ckpt_has_reused(metadata) ? CKPT_BY_JOB
                                                                   : CKPT_BY_CLAIMS};
    metadata->checked_ms = ckpt_clock_ms();
    ckpt_batch_init(&check->batch, store);
    if (check->way == CKPT_BY_FETCH && location->lease) {
        check->fetch = ckpt_claim_fetch_op(ckpt_lease_url(location->lease));
        ckpt_batch_submit(&check->batch, &check->fetch);
    }
    if (check->way == CKPT_BY_CLAIMS)
        check->claims_url = ckpt_url_child(location->resolver.job, CKPT_CLAIMS);
    ckpt_folder_list_begin(
        store, &(ckpt_folder_query){check->claims_url, CKPT_LIST_TREE, &check->claims, NULL},
        check->way == CKPT_BY_CLAIMS, deadline, &check->request);
}

ckpt_status
ckpt_claim_check_list(ckpt_metadata *metadata, ckpt_claim_check *check, ckpt_status status,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_location *location = metadata->location;
    ckpt_listing borrowed = {0};
    const ckpt_listing *claims = check->way == CKPT_BY_JOB ? &borrowed : &check->claims;

    status = ckpt_folder_list_end(&check->request, status, deadline, error);
    if (status == CKPT_OK && check->way == CKPT_BY_JOB) {
        metadata->checked_ms = ckpt_clock_ms();
        status = ckpt_catalog_load(location->resolver.storage->store, location->resolver.job,
                                   &check->job, deadline, error);
        if (status == CKPT_OK)
            status = ckpt_claims_within(&check->job.listing, &borrowed, error);
    }
    if (status == CKPT_OK && check->way != CKPT_BY_FETCH) {
        status = ckpt_check_claim_late(location, claims, deadline, error);
        check->is_listed_as_ours = ckpt_entry_has_etag(ckpt_claims_find(claims, location->id, ""),
                                                       ckpt_lease_token(location->lease)->etag);
    }
    free(borrowed.entries.items);
    return status;
}

bool
ckpt_claim_check_holds(const ckpt_metadata *metadata, ckpt_claim_check *check,
                       const ckpt_deadline *deadline)
{
    ckpt_deadline soon = ckpt_deadline_by(deadline, metadata->checked_ms + CKPT_FENCE_MS / 2);
    ckpt_claim claim;
    ckpt_op *op;

    if (ckpt_deadline_check(&soon, NULL) != CKPT_OK)
        return false;
    if (check->way != CKPT_BY_FETCH)
        return check->is_listed_as_ours;
    return ckpt_batch_next(&check->batch, &soon, &op, NULL) == CKPT_OK &&
           ckpt_claim_from_op(op, &claim, NULL) == CKPT_OK &&
           ckpt_lease_compare(metadata->location->lease, &claim, NULL) == CKPT_OK;
}

void
ckpt_claim_check_clear(ckpt_claim_check *check)
{
    ckpt_batch_destroy(&check->batch);
    ckpt_op_clear(&check->fetch);
    ckpt_listing_clear(&check->claims);
    ckpt_catalog_clear(&check->job);
    free(check->claims_url);
}
