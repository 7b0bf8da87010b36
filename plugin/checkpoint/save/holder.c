#include "checkpoint/save/holder.h"

#include "base/clock.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "storage/conditions.h"
#include "store/folder.h"

#include <stdlib.h>

/* Time allowed for releasing a claim. It is separate from the call's deadline, which may have
 * passed already. */
enum { RELEASE_TIMEOUT_MS = 1000 };

static ckpt_status
check_initialized(const ckpt_storage *storage, ckpt_error **error)
{
    return storage->initialized ? CKPT_OK
                                : ckpt_fail(error, CKPT_INVALID,
                                            "initialize the storage before asking for a location");
}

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
check_id(ckpt_location *location, bool automatic, const ckpt_listing *claims, ckpt_error **error)
{
    if (ckpt_claims_find(claims, location->id, CKPT_RETIRED_SUFFIX))
        return ckpt_fail(error, CKPT_CONFLICT,
                         "its id is retired, as a request from its last dispose may still land");

    /* Between our choosing the id and claiming it, another writer may have used it, disposed it and
     * had its claim deleted. Claims are deleted only below a released claim. */
    bool may_be_used = ckpt_claims_highest(claims, true) > location->id;
    if (automatic && may_be_used)
        return ckpt_fail(error, CKPT_CONFLICT, "its id may have been used before");

    /* Taking a released claim needs a second attempt. */
    location->id_may_be_reused = may_be_used || ckpt_lease_token(location->lease)->attempts > 1;
    return CKPT_OK;
}

/* All in one round trip. The epoch is checked after the claim is taken; see epoch.h. */
static ckpt_status
check_new_claim(ckpt_location *location, bool automatic, bool must_be_vacant,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    const char *job = location->resolver.job;
    const char *url = ckpt_lease_url(location->lease);
    ckpt_early_check conditions;
    ckpt_epoch_request epoch;
    vacancy_check vacancy;
    ckpt_listing claims = {0};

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
        status = check_id(location, automatic, &claims, error);
    ckpt_listing_clear(&claims);
    return status == CKPT_OK ? ckpt_storage_check_conditions(storage, url, deadline, error)
                             : status;
}

void
ckpt_location_release_claim(ckpt_location *location)
{
    ckpt_store *store = location->resolver.storage->store;
    const char *url = ckpt_lease_url(location->lease);
    ckpt_deadline deadline = {.at_ms = ckpt_clock_ms() + RELEASE_TIMEOUT_MS};
    ckpt_claim claim;

    /* A claim with no token is ours too: a store that ignores conditions let our probe replace it.
     */
    ckpt_lease_stop(location->lease);
    if (ckpt_claim_read(store, url, &claim, &deadline, NULL) == CKPT_OK &&
        (!claim.token[0] || ckpt_lease_compare(location->lease, &claim, NULL) == CKPT_OK) &&
        claim.state == CKPT_CLAIM_HELD)
        ckpt_claim_release(store, url, &claim, &deadline, NULL);
}

static ckpt_status
claim(ckpt_storage *storage, int64_t id, bool automatic, const ckpt_deadline *deadline,
      ckpt_location **location, ckpt_error **error)
{
    ckpt_location *made = NULL;
    ckpt_status status = ckpt_location_new_for_checkpoint(storage, id, &made, error);

    if (status != CKPT_OK)
        return status;
    made->is_holder = true;
    if (storage->job_url)
        status = ckpt_lease_take(storage, storage->job_url, id, !automatic, NULL, deadline,
                                 &made->lease, error);
    if (status == CKPT_OK && made->lease &&
        (status = check_new_claim(made, automatic, !automatic, deadline, error)) != CKPT_OK)
        ckpt_location_release_claim(made);
    for (int64_t seen = -1; status == CKPT_OK && seen < id &&
                            !atomic_compare_exchange_weak(&storage->highest_id, &seen, id);)
        continue;

    if (status == CKPT_CONFLICT)
        ckpt_error_wrap(error, status, "%s is taken; use another id, or dispose it",
                        made->resolver.folder);
    if (status == CKPT_OK)
        *location = made;
    else
        ckpt_location_release(made);
    return status;
}

ckpt_status
ckpt_location_claim(ckpt_storage *storage, int64_t id, const ckpt_deadline *deadline,
                    ckpt_location **location, ckpt_error **error)
{
    ckpt_status status = ckpt_check_id(id, error);

    if (status == CKPT_OK)
        status = check_initialized(storage, error);
    if (status == CKPT_OK)
        status = claim(storage, id, false, deadline, location, error);
    return ckpt_epoch_explain(storage, storage->job_url, status, deadline, error);
}

static ckpt_status
find_highest_id(ckpt_storage *storage, const ckpt_deadline *deadline, int64_t *highest,
                ckpt_error **error)
{
    ckpt_listing children = {0};
    ckpt_listing claims = {0};
    char *folder = ckpt_url_child(storage->job_url, CKPT_CLAIMS);
    const ckpt_folder_query queries[] = {{storage->job_url, CKPT_LIST_CHILDREN, &children, NULL},
                                         {folder, CKPT_LIST_TREE, &claims, NULL}};
    ckpt_status status = folder ? ckpt_folder_list_both(storage->store, queries, deadline, error)
                                : ckpt_no_memory(error);

    free(folder);
    *highest = ckpt_claims_highest(&claims, false);

    /* Refuse early, so that a writer with no epoch uses up none of the owner's ids. */
    if (status == CKPT_OK && !storage->epoch && ckpt_listing_find(&claims, CKPT_EPOCH))
        status = ckpt_epoch_check(storage, storage->job_url, deadline, error);
    for (size_t i = 0; i < children.entries.count; i++) {
        int64_t id = ckpt_checkpoint_id(children.entries.items[i].name, "/");
        *highest = id > *highest ? id : *highest;
    }
    ckpt_listing_clear(&children);
    ckpt_listing_clear(&claims);
    return status;
}

/* Allocates an id from an atomic counter, for a storage that is not persistent and so has no
 * claims. Returns the id before the allocated one. */
static int64_t
advance_highest_id(ckpt_storage *storage)
{
    int64_t seen = storage->highest_id;

    while (seen < INT64_MAX && !atomic_compare_exchange_weak(&storage->highest_id, &seen, seen + 1))
        continue;
    return seen;
}

ckpt_status
ckpt_location_claim_next(ckpt_storage *storage, const ckpt_deadline *deadline,
                         ckpt_location **location, ckpt_error **error)
{
    int64_t highest = 0;
    ckpt_status status = check_initialized(storage, error);

    if (status == CKPT_OK && storage->job_url)
        status = find_highest_id(storage, deadline, &highest, error);
    else if (status == CKPT_OK)
        highest = advance_highest_id(storage);
    if (status != CKPT_OK)
        return status;

    for (int64_t id = highest < 0 ? 0 : highest; id < INT64_MAX;) {
        status = claim(storage, ++id, true, deadline, location, error);
        if (status != CKPT_CONFLICT ||
            (status = ckpt_epoch_check(storage, storage->job_url, deadline, error)) != CKPT_OK)
            return status;
        ckpt_error_clear(error);
    }
    return ckpt_fail(error, CKPT_TOO_LARGE, "the job has used the highest id there is");
}

/* Names the folder as Flink does: six characters of the job's id, and twelve random hex digits. */
static ckpt_status
name_savepoint(const ckpt_storage *storage, const char *parent, char **url, ckpt_error **error)
{
    const char *job = storage->job_id    ? storage->job_id
                      : storage->job_url ? ckpt_url_name(storage->job_url)
                                         : "";
    char digits[13];
    int length = 0;

    for (int characters = 0; job[length] && characters < 6; characters++) {
        for (length++; (job[length] & 0xc0) == 0x80;)
            length++;
    }
    ckpt_status status = ckpt_random_hex(digits, sizeof digits - 1, error);
    if (status == CKPT_OK &&
        !(*url = ckpt_format("%s/" CKPT_SAVEPOINT_PREFIX "%.*s-%s", parent, length, job, digits)))
        status = ckpt_no_memory(error);
    return status;
}

/* Writes `_pending` with a token, like a claim, so that a delayed duplicate PUT cannot undo a
 * dispose. */
static ckpt_status
mark_pending(ckpt_location *location, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    char *url = location->pending_url = ckpt_url_child(location->resolver.folder, CKPT_PENDING);
    ckpt_token_object pending = {url, ckpt_claim_render, &(ckpt_claim){0}, CKPT_CLAIM_SIZE_LIMIT,
                                 NULL};
    ckpt_status status = url ? CKPT_OK : ckpt_no_memory(error);

    if (status == CKPT_OK && !location->pending.writer[0])
        status = ckpt_random_hex(location->pending.writer, CKPT_WRITER_DIGITS, error);
    if (status == CKPT_OK)
        status = ckpt_token_put(storage->store, &pending, &location->pending, deadline, error);
    if (status == CKPT_OK &&
        (status = ckpt_storage_check_conditions(storage, url, deadline, error)) != CKPT_OK)
        ckpt_store_delete(storage->store, url, deadline, NULL);
    return status;
}

/* A savepoint takes no claim: its folder's name is random, so no other writer competes for it. */
ckpt_status
ckpt_location_for_savepoint(ckpt_storage *storage, int64_t id, const char *folder,
                            const ckpt_deadline *deadline, ckpt_location **location,
                            ckpt_error **error)
{
    char *parent = NULL;
    char *url = NULL;
    ckpt_location *made = NULL;
    ckpt_status status = ckpt_check_id(id, error);

    if (status == CKPT_OK && !folder && !storage->savepoint_url)
        status = ckpt_fail(error, CKPT_INVALID,
                           "no folder for the savepoint: give one, or set the savepoint URL");
    if (status == CKPT_OK)
        status = ckpt_url_parse(folder ? folder : storage->savepoint_url, &parent, error);
    if (status == CKPT_OK && ckpt_is_checkpoint_folder(parent))
        status = ckpt_fail(error, CKPT_INVALID,
                           "%s names a checkpoint; a savepoint cannot go inside one", parent);
    if (status == CKPT_OK)
        status = name_savepoint(storage, parent, &url, error);
    if (status == CKPT_OK)
        status = ckpt_location_new(storage, id, url, true, &made, error);
    if (status == CKPT_OK && (status = mark_pending(made, deadline, error)) == CKPT_OK) {
        made->is_holder = true;
        *location = made;
    } else {
        ckpt_location_release(made);
    }
    free(parent);
    free(url);
    return status;
}

/* Takes the claim or `_pending` for a copy. Only the first run requires a vacant folder; a later
 * run continues with what the earlier one left. */
static ckpt_status
hold_for_copy(ckpt_location *location, const ckpt_token *token, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    bool is_first_run = !token->superseded[0];
    ckpt_status status;

    if (ckpt_location_is_savepoint(location)) {
        location->pending = *token;
        status = mark_pending(location, deadline, error);
        if (status != CKPT_OK)
            return status;

        vacancy_check vacancy;
        begin_vacancy_check(location, is_first_run, &vacancy);
        if ((status = end_vacancy_check(&vacancy, status, deadline, error)) != CKPT_OK)
            ckpt_store_delete(storage->store, location->pending_url, deadline, NULL);
        return status;
    }
    status = ckpt_lease_take(storage, location->resolver.job, location->id, true, token, deadline,
                             &location->lease, error);
    if (status == CKPT_OK &&
        (status = check_new_claim(location, false, is_first_run, deadline, error)) != CKPT_OK &&
        is_first_run)
        ckpt_location_release_claim(location);
    return status;
}

ckpt_status
ckpt_location_for_copy(ckpt_storage *storage, const char *folder, int64_t savepoint_id,
                       const char *mark, const ckpt_deadline *deadline, ckpt_location **location,
                       ckpt_error **error)
{
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(folder), "");
    ckpt_location *made = NULL;
    ckpt_token token = {0};
    ckpt_claim found;
    ckpt_status status =
        ckpt_location_new(storage, id < 0 ? savepoint_id : id, folder, id < 0, &made, error);

    if (status != CKPT_OK)
        return status;
    made->is_holder = true;

    char *url =
        id < 0 ? ckpt_url_child(folder, CKPT_PENDING) : ckpt_claim_url(made->resolver.job, id);
    status =
        url ? ckpt_claim_read(storage->store, url, &found, deadline, error) : ckpt_no_memory(error);
    free(url);
    if (status == CKPT_OK)
        status = ckpt_token_for_copy(mark, found.state == CKPT_CLAIM_HELD ? found.token : "",
                                     &token, error);
    if (status == CKPT_OK)
        status = hold_for_copy(made, &token, deadline, error);
    if (status == CKPT_CONFLICT)
        ckpt_error_wrap(error, status, "%s is taken; copy to another name, or dispose it", folder);
    status = ckpt_location_explain(made, status, deadline, error);

    if (status == CKPT_OK)
        *location = made;
    else
        ckpt_location_release(made);
    return status;
}
