#include "checkpoint/save/new_claim.h"

#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "storage/conditions.h"
#include "store/folder.h"

/* Racing callers' claims land within this time of each other, in any order. */
#define RACE_US 1000000

/* Having the claim does not prove that the folder is free: checkpoints that were copied here, or
 * written by Flink, have no claim. This checks that while other requests go on. */
typedef struct {
    ckpt_batch batch;
    ckpt_op ops[2];
} vacancy_check;

static void
begin_vacancy_check(const ckpt_location *location, bool is_needed, vacancy_check *check)
{
    static const char *const names[] = {CKPT_METADATA, CKPT_MANIFEST};

    ckpt_batch_init(&check->batch, location->resolver.storage->store);
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        ckpt_op *op = &check->ops[i];

        *op = (ckpt_op){.kind = CKPT_OP_STAT};
        if (is_needed && (op->url = ckpt_url_child(location->resolver.folder, names[i])))
            ckpt_batch_submit(&check->batch, op);
        else if (is_needed)
            (void)ckpt_no_memory(&op->error);
    }
}

/* `status` is that of the work in between. A failure is returned as it is. */
static ckpt_status
end_vacancy_check(vacancy_check *check, ckpt_status status, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    for (ckpt_op *op; status == CKPT_OK && check->batch.outstanding > 0;) {
        if ((status = ckpt_batch_next(&check->batch, deadline, &op, error)) == CKPT_OK &&
            !op->error)
            status =
                ckpt_fail(error, CKPT_CONFLICT, "it holds a checkpoint, or the remains of one");
    }
    ckpt_batch_destroy(&check->batch);
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(check->ops); i++) {
        if (ckpt_op_status(&check->ops[i]) != CKPT_NOT_FOUND)
            status = ckpt_error_copy(check->ops[i].error, error);
    }
    ckpt_ops_release(check->ops, CKPT_COUNT(check->ops));
    return status;
}

static ckpt_status
check_id(ckpt_location *location, const ckpt_listing *claims, bool *may_be_used,
         const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver *resolver = &location->resolver;

    if (ckpt_claims_find(claims, location->id, CKPT_RETIRED_SUFFIX))
        return ckpt_fail(error, CKPT_CONFLICT,
                         "its id is retired, as a request from its last dispose may still land");

    /* Between our choosing the id and claiming it, another writer may have used it, disposed it and
     * had its claim deleted. */
    ckpt_status status =
        ckpt_claims_may_have_dropped(resolver->storage->store, resolver->job, location->id, claims,
                                     deadline, may_be_used, error);
    if (status != CKPT_OK)
        return status;

    /* Taking a released claim needs a second attempt. */
    location->id_may_be_reused = *may_be_used || ckpt_lease_token(location->lease)->attempts > 1;
    return CKPT_OK;
}

/* The epoch is checked after the claim is taken; see epoch.h. */
ckpt_status
ckpt_check_new_claim(ckpt_location *location, bool must_be_vacant, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    const char *job = location->resolver.job;
    const char *url = ckpt_lease_url(location->lease);
    ckpt_early_check conditions;
    ckpt_epoch_request epoch;
    vacancy_check vacancy;
    ckpt_listing claims = {0};
    bool may_be_used = false;

    ckpt_early_check_begin(storage, url, &conditions);
    ckpt_epoch_check_begin(storage, &epoch);
    begin_vacancy_check(location, must_be_vacant, &vacancy);
    ckpt_status status = ckpt_claims_list(storage->store, job, &claims, deadline, error);
    status = end_vacancy_check(&vacancy, status, deadline, error);
    status = ckpt_epoch_check_end(&epoch, status, deadline, error);
    ckpt_early_check_end(storage, &conditions, deadline);

    if (status == CKPT_OK && ckpt_listing_find(&claims, CKPT_EPOCH) && !ckpt_epoch_in(storage, job))
        status = ckpt_epoch_check(storage, job, deadline, error);
    if (status == CKPT_OK)
        status = check_id(location, &claims, &may_be_used, deadline, error);
    if (status == CKPT_OK && location->is_automatic && may_be_used)
        status = ckpt_fail(error, CKPT_CONFLICT, "its id may have been used before");
    ckpt_listing_clear(&claims);
    return status == CKPT_OK ? ckpt_storage_check_conditions(storage, url, deadline, error)
                             : status;
}

/* Whether a higher id was claimed before ours, and not by a racing caller. Then ours may have been
 * used already, and would not be the job's latest. Later claims prove nothing: they may be those of
 * overlapping checkpoints. */
static bool
is_stale(const ckpt_location *location, const ckpt_listing *claims, bool may_be_used)
{
    const ckpt_entry *ours = ckpt_claims_find(claims, location->id, "");

    if (!ours || location->resolver.storage->confirmed_id == location->id)
        return false;
    for (size_t i = 0; i < claims->entries.count; i++) {
        const ckpt_entry *other = &claims->entries.items[i];

        if (ckpt_claims_id(other) > location->id &&
            other->time_us <= ours->time_us - (may_be_used ? 0 : RACE_US))
            return true;
    }
    return false;
}

ckpt_status
ckpt_check_claim_late(ckpt_location *location, const ckpt_listing *claims,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver *resolver = &location->resolver;
    bool may_be_used = false;
    ckpt_status status = ckpt_epoch_check_listed(
        resolver->storage, resolver->job, ckpt_listing_find(claims, CKPT_EPOCH), deadline, error);

    if (status != CKPT_OK)
        return status;
    status = check_id(location, claims, &may_be_used, deadline, error);
    if (status == CKPT_OK && location->is_guess && is_stale(location, claims, may_be_used))
        status = ckpt_fail(error, CKPT_CONFLICT, "another writer has gone past its id");
    location->is_unchecked = status != CKPT_OK;
    return status == CKPT_CONFLICT
               ? ckpt_error_wrap(error, status, "%s cannot be committed; take a new location",
                                 resolver->folder)
               : status;
}

ckpt_status
ckpt_check_vacancy(const ckpt_location *location, const ckpt_deadline *deadline, ckpt_error **error)
{
    vacancy_check vacancy;

    begin_vacancy_check(location, true, &vacancy);
    return end_vacancy_check(&vacancy, CKPT_OK, deadline, error);
}
