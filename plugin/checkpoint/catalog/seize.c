#include "checkpoint/catalog/seize.h"

#include "checkpoint/catalog/stored.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <string.h>

enum { MAX_ROUNDS = 12 };

/* One try, on the claim as it was read at its start. */
typedef struct {
    ckpt_removal *run;
    bool has_metadata;
    ckpt_object metadata;
    bool is_void; /* The claim has changed, so start over. */
} attempt;

ckpt_status
ckpt_removal_check_epoch(const ckpt_removal *run)
{
    ckpt_authority authority = run->disposal->authority;

    if (authority == CKPT_AS_SUCCESSOR)
        return CKPT_OK;
    return ckpt_epoch_check(run->storage,
                            authority == CKPT_AS_WRITER && run->claim_url ? run->job : NULL,
                            run->deadline, run->error);
}

ckpt_status
ckpt_removal_check_listing(const ckpt_removal *run)
{
    for (size_t i = 0; i < run->objects.entries.count; i++) {
        const char *name = run->objects.entries.items[i].name;

        if (ckpt_ends_with(name, "/" CKPT_METADATA) || ckpt_starts_with(name, CKPT_CLAIMS "/"))
            return ckpt_fail(run->error, CKPT_INVALID,
                             "%s is not a checkpoint's folder: it has checkpoints inside it",
                             run->folder);
    }
    return CKPT_OK;
}

static ckpt_status
look(attempt *now)
{
    ckpt_removal *run = now->run;
    ckpt_op ops[] = {
        ckpt_claim_fetch_op(run->claim_url),
        {.kind = CKPT_OP_STAT, .url = ckpt_url_child(run->folder, CKPT_METADATA)},
    };
    ckpt_status status = ops[1].url ? ckpt_store_run_all(run->storage->store, ops, CKPT_COUNT(ops),
                                                         run->deadline, run->error)
                                    : ckpt_no_memory(run->error);

    if (status == CKPT_OK)
        status = ckpt_claim_from_op(&ops[0], &run->claim, run->error);
    now->has_metadata = !ops[1].error;
    now->metadata = ops[1].object;
    ckpt_op_clear(&ops[0]);
    ckpt_ops_release(&ops[1], 1);
    return status;
}

static ckpt_status
check_holder(const attempt *now)
{
    const ckpt_removal *run = now->run;
    const ckpt_token *token = ckpt_lease_token(run->disposal->lease);
    const char *label = now->metadata.labels.manifest;
    bool is_ours = now->metadata.lacks_labels ? run->disposal->has_committed
                                              : ckpt_same_writer(label, token->writer);

    if (now->has_metadata && !is_ours)
        return ckpt_fail(run->error, CKPT_CONFLICT, "another writer has finalized %s", run->folder);
    if (run->disposal->is_repeated &&
        (!run->claim.token[0] || strcmp(run->claim.token, token->landed) == 0))
        return CKPT_OK;
    return ckpt_lease_compare(run->disposal->lease, &run->claim, run->error);
}

static ckpt_status
check_claim(const attempt *now)
{
    const ckpt_removal *run = now->run;
    const ckpt_claim *abandoned = run->disposal->abandoned;

    if (run->disposal->lease)
        return check_holder(now);
    if (run->disposal->resumed && strcmp(run->disposal->resumed->nonce, run->claim.nonce) != 0)
        return ckpt_fail(run->error, CKPT_CONFLICT, "another has disposed %s", run->folder);
    if (abandoned && ckpt_claim_is_taken(&run->claim) &&
        strcmp(abandoned->token, run->claim.token) != 0)
        return ckpt_fail(run->error, CKPT_CONFLICT, "%s has been claimed anew", run->folder);
    return CKPT_OK;
}

static bool
is_full(const ckpt_removal *run, ckpt_status status)
{
    return status != CKPT_OK && *run->error && (*run->error)->details.is_full;
}

static ckpt_status
move_claim(attempt *now, ckpt_claim_state state)
{
    ckpt_removal *run = now->run;
    ckpt_status status = ckpt_claim_move(run->storage, run->claim_url, &run->claim, state,
                                         run->deadline, run->error);

    now->is_void = status == CKPT_CONFLICT;
    return now->is_void ? CKPT_OK : status;
}

/* A full store takes no write. An abandoned claim can simply stay. Another is revoked by deleting
 * it, unless it is the only record of the job's highest id. */
static ckpt_status
revoke_in_full_store(ckpt_removal *run, ckpt_status refusal)
{
    ckpt_store *store = run->storage->store;
    ckpt_listing claims = {0};
    ckpt_status status = ckpt_folder_read_clock(store, run->job, run->deadline, run->error);

    if (status == CKPT_OK)
        status = ckpt_claims_list(store, run->job, &claims, run->deadline, run->error);

    const ckpt_entry *lease = ckpt_claims_find(&claims, run->id, CKPT_LEASE_SUFFIX);

    if (status == CKPT_OK &&
        !ckpt_claim_is_abandoned(run->storage, &run->claim, lease ? lease->time_us : 0,
                                 claims.store_time_us))
        status = ckpt_claims_highest(&claims, false) > run->id
                     ? ckpt_store_delete(store, run->claim_url, run->deadline, run->error)
                     : ckpt_error_wrap(run->error, refusal,
                                       "the writer of %s may be alive; stop it and wait for its "
                                       "claim_lease, or remove another checkpoint first",
                                       run->folder);
    ckpt_listing_clear(&claims);
    return status;
}

static bool
holder_may_commit(const attempt *now)
{
    const ckpt_removal *run = now->run;
    const char *label = now->metadata.labels.manifest;

    if (run->disposal->lease || !ckpt_claim_is_taken(&run->claim) ||
        run->claim.state == CKPT_CLAIM_DISPOSING)
        return false;
    return !now->has_metadata ||
           (*label && !ckpt_same_writer(label, run->claim.token) && run->claim.token[0]);
}

/* Equal bytes have equal ETags, so the label has to match too. */
static ckpt_status
check_commit(const attempt *now)
{
    const ckpt_object *commit = now->run->disposal->commit;

    if (!now->has_metadata || holder_may_commit(now) ||
        strcmp(commit->etag, now->metadata.etag) != 0 ||
        strcmp(commit->labels.token, now->metadata.labels.token) != 0)
        return ckpt_fail(now->run->error, CKPT_CONFLICT, "%s has changed", now->run->folder);
    return CKPT_OK;
}

/* Revokes the claim and waits out the fence, so that a listing shows any commit that succeeds. */
static ckpt_status
fence_holder(attempt *now)
{
    ckpt_removal *run = now->run;
    const ckpt_disposal *disposal = run->disposal;
    ckpt_status status = CKPT_OK;

    if (disposal->abandoned && disposal->is_fenced && run->claim.state == CKPT_CLAIM_REVOKED &&
        strcmp(run->claim.nonce, disposal->abandoned->nonce) == 0)
        return CKPT_OK;

    /* Check first too, so that a superseded caller does not even disturb its successor. */
    if (run->claim.state == CKPT_CLAIM_HELD && (status = ckpt_removal_check_epoch(run)) == CKPT_OK)
        status = move_claim(now, CKPT_CLAIM_REVOKED);
    if (is_full(run, status))
        status = revoke_in_full_store(run, status);
    return status == CKPT_OK && !now->is_void ? ckpt_sleep(CKPT_FENCE_MS, run->deadline, run->error)
                                              : status;
}

static ckpt_status
check_still_abandoned(const ckpt_removal *run)
{
    ckpt_stored stored = {0};
    ckpt_status status = CKPT_OK;

    if (run->claim.state == CKPT_CLAIM_DISPOSING)
        return CKPT_OK;
    if (ckpt_listing_find(&run->objects, CKPT_METADATA))
        status =
            ckpt_stored_load(run->storage->store, run->folder, &stored, run->deadline, run->error);
    if (status == CKPT_OK && stored.complete)
        status =
            ckpt_fail(run->error, CKPT_CONFLICT, "%s has been committed after all", run->folder);
    ckpt_stored_clear(&stored);

    /* For a writer that takes no claims, a new object is the only sign that it is still active. */
    for (size_t i = 0; status == CKPT_OK && !run->claim.token[0] && i < run->objects.entries.count;
         i++) {
        const ckpt_entry *object = &run->objects.entries.items[i];

        if (object->time_us > run->disposal->newest_us && ckpt_is_location_path(object->name))
            status = ckpt_fail(run->error, CKPT_CONFLICT, "%s is being written", run->folder);
    }
    return status;
}

/* A folder with no claim. If it has our commit objects, takes a claim and starts over under it.
 * Otherwise it is Flink's or holds only leftovers, and gets none. Writers claim before writing, so
 * if there is still no claim after the listing, no listed object is a new writer's. */
static ckpt_status
seize_unclaimed(attempt *now)
{
    ckpt_removal *run = now->run;
    ckpt_status status = CKPT_OK;

    if (ckpt_listing_find(&run->objects, CKPT_MANIFEST) ||
        (now->has_metadata && now->metadata.labels.manifest[0])) {
        status = move_claim(now, CKPT_CLAIM_REVOKED);
        now->is_void = status == CKPT_OK;
        if (!is_full(run, status))
            return status;
    }
    status = ckpt_claim_read(run->storage->store, run->claim_url, &run->claim, run->deadline,
                             run->error);
    now->is_void = ckpt_claim_is_taken(&run->claim);
    return status;
}

/* The point of no return. It fails if a new owner has rewritten the claim since our epoch check. */
static ckpt_status
doom(attempt *now)
{
    ckpt_removal *run = now->run;
    bool may_leave_orphan = run->claim.object.lacks_labels && !run->disposal->lease &&
                            ckpt_listing_find(&run->objects, CKPT_MANIFEST) &&
                            !ckpt_listing_find(&run->objects, CKPT_METADATA);
    ckpt_status status = CKPT_OK;

    if (run->disposal->resumed && !run->disposal->is_in_doubt)
        return CKPT_OK;
    run->claim.is_deferred = false;
    run->is_contended |= run->claim.state == CKPT_CLAIM_DISPOSING;
    if (run->is_contended || may_leave_orphan)
        status = ckpt_claim_retire(run->storage->store, run->job, run->id, may_leave_orphan,
                                   run->deadline, run->error);
    if (status == CKPT_OK)
        status = move_claim(now, CKPT_CLAIM_DISPOSING);
    return is_full(run, status) ? CKPT_OK : status;
}

/* A holder that has not committed stays revoked. MinIO lets If-Match pass where there is no object,
 * so our revocation may have brought back the claim of a location that was disposed meanwhile. */
static bool
may_undo(const ckpt_removal *run)
{
    return run->claim.state == CKPT_CLAIM_REVOKED &&
           (!run->claim.token[0] || ckpt_listing_find(&run->objects, CKPT_METADATA));
}

static ckpt_status
try_to_seize(attempt *now)
{
    ckpt_removal *run = now->run;
    ckpt_status status = look(now);

    if (status == CKPT_OK)
        status = check_claim(now);
    if (status == CKPT_OK && run->disposal->commit)
        status = check_commit(now);
    if (status != CKPT_OK)
        return status;
    if (holder_may_commit(now))
        status = fence_holder(now);
    if (status != CKPT_OK || now->is_void)
        return status;

    ckpt_listing_clear(&run->objects);
    status = ckpt_folder_list(run->storage->store, run->folder, CKPT_LIST_TREE, &run->objects,
                              run->deadline, run->error);
    if (status == CKPT_OK)
        status = ckpt_removal_check_listing(run);
    if (status == CKPT_OK && run->disposal->abandoned)
        status = check_still_abandoned(run);
    if (status == CKPT_OK)
        status = ckpt_removal_check_epoch(run);
    if ((status == CKPT_CONFLICT || status == CKPT_INVALID) && may_undo(run))
        ckpt_seize_undo(run);
    if (status != CKPT_OK)
        return status;
    return ckpt_claim_is_taken(&run->claim) ? doom(now) : seize_unclaimed(now);
}

ckpt_status
ckpt_seize(ckpt_removal *run)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        attempt now = {.run = run};
        ckpt_status status = try_to_seize(&now);

        if (status != CKPT_OK || !now.is_void)
            return status;
    }
    return ckpt_fail(run->error, CKPT_CONFLICT, "the claim on %s keeps changing hands",
                     run->folder);
}

void
ckpt_seize_undo(ckpt_removal *run)
{
    if (run->claim.token[0])
        ckpt_claim_move(run->storage, run->claim_url, &run->claim, CKPT_CLAIM_HELD, run->deadline,
                        NULL);
    else
        ckpt_claim_release(run->storage->store, run->claim_url, &run->claim, run->deadline, NULL);
}
