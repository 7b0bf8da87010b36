#include "checkpoint/save/holder.h"

#include "base/clock.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/save/new_claim.h"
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

/* A look at which ids the job has used, in two halves, so that it can overlap a claim. */
typedef struct {
    ckpt_listing children;
    ckpt_listing claims;
    char *claims_url;
    ckpt_folder_request request;
    int64_t highest_folder;
} id_search;

static void
begin_search(ckpt_storage *storage, const ckpt_deadline *deadline, id_search *search)
{
    *search = (id_search){.claims_url = ckpt_url_child(storage->job_url, CKPT_CLAIMS),
                          .highest_folder = -1};

    const ckpt_folder_query queries[] = {
        {storage->job_url, CKPT_LIST_CHILDREN, &search->children, NULL},
        {search->claims_url, CKPT_LIST_TREE, &search->claims, NULL}};
    ckpt_folder_list_begin(storage->store, queries, CKPT_COUNT(queries), deadline,
                           &search->request);
}

/* `status` is that of the work in between. Leaves search->claims for the caller to clear. */
static ckpt_status
end_search(id_search *search, ckpt_status status, const ckpt_deadline *deadline, ckpt_error **error)
{
    status = ckpt_folder_list_end(&search->request, status, deadline, error);
    for (size_t i = 0; i < search->children.entries.count; i++) {
        int64_t id = ckpt_checkpoint_id(search->children.entries.items[i].name, "/");

        search->highest_folder = id > search->highest_folder ? id : search->highest_folder;
    }
    ckpt_listing_clear(&search->children);
    free(search->claims_url);
    return status;
}

static ckpt_status
find_highest_id(ckpt_storage *storage, const ckpt_deadline *deadline, int64_t *highest,
                ckpt_error **error)
{
    id_search search;

    begin_search(storage, deadline, &search);
    ckpt_status status = end_search(&search, CKPT_OK, deadline, error);
    *highest = ckpt_claims_highest(&search.claims, false);
    if (search.highest_folder > *highest)
        *highest = search.highest_folder;

    /* Refuse early, so that a writer that has no epoch, or has just failed to claim, uses up no
     * more of the owner's ids. */
    if (status == CKPT_OK && (!storage->epoch || storage->next_id))
        status =
            ckpt_epoch_check_listed(storage, storage->job_url,
                                    ckpt_listing_find(&search.claims, CKPT_EPOCH), deadline, error);
    ckpt_listing_clear(&search.claims);
    return status;
}

typedef enum {
    CHECK_AFTER,  /* In a second round trip. */
    CHECK_BESIDE, /* While the claim is on its way, and again at the commit. */
    CHECK_LATE,   /* Only at the commit. */
} checking;

static ckpt_status
take_lease(ckpt_location *location, bool may_reuse, const ckpt_deadline *deadline,
           ckpt_error **error)
{
    return ckpt_lease_take(location->resolver.storage, location->resolver.storage->job_url,
                           location->id, may_reuse, NULL, deadline, &location->lease, error);
}

static ckpt_status
take_lease_beside_search(ckpt_location *location, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    id_search search;
    const ckpt_listing *claims = &search.claims;

    begin_search(storage, deadline, &search);
    ckpt_status status =
        end_search(&search, take_lease(location, false, deadline, error), deadline, error);

    if (status == CKPT_OK)
        status = ckpt_epoch_check_listed(storage, storage->job_url,
                                         ckpt_listing_find(claims, CKPT_EPOCH), deadline, error);
    if (status == CKPT_OK && (search.highest_folder >= location->id ||
                              ckpt_claims_highest(claims, false) > location->id ||
                              ckpt_claims_find(claims, location->id, CKPT_RETIRED_SUFFIX)))
        status = ckpt_fail(error, CKPT_CONFLICT, "another writer has used its id");
    ckpt_listing_clear(&search.claims);
    return status;
}

static ckpt_status
hold(ckpt_location *location, checking when, const ckpt_deadline *deadline, ckpt_error **error)
{
    bool is_given = when == CHECK_AFTER && !location->is_automatic;
    uint64_t started_ms = ckpt_clock_ms();
    ckpt_status status = when == CHECK_BESIDE ? take_lease_beside_search(location, deadline, error)
                                              : take_lease(location, is_given, deadline, error);

    /* While a slow claim was on its way, another may have used its id. */
    location->is_unchecked =
        when != CHECK_AFTER && ckpt_clock_ms() <= started_ms + CKPT_FENCE_MS / 2;
    location->is_guess = when == CHECK_LATE && location->is_automatic;
    if (status == CKPT_OK && !location->is_unchecked)
        status = ckpt_check_new_claim(location, is_given, deadline, error);
    if (status != CKPT_OK && location->lease)
        ckpt_location_release_claim(location);
    return status;
}

static void
raise_to(_Atomic int64_t *value, int64_t least)
{
    for (int64_t seen = *value; seen < least && !atomic_compare_exchange_weak(value, &seen, least);)
        continue;
}

static ckpt_status
claim(ckpt_storage *storage, int64_t id, bool is_automatic, checking when,
      const ckpt_deadline *deadline, ckpt_location **location, ckpt_error **error)
{
    ckpt_location *made = NULL;
    ckpt_status status = ckpt_location_new_for_checkpoint(storage, id, &made, error);

    if (status != CKPT_OK)
        return status;
    made->is_holder = true;
    made->is_automatic = is_automatic;
    if (storage->job_url)
        status = hold(made, when, deadline, error);
    if (status == CKPT_CONFLICT)
        ckpt_error_wrap(error, status, "%s is taken; use another id, or dispose it",
                        made->resolver.folder);
    if (status != CKPT_OK) {
        ckpt_location_release(made);
        return status;
    }
    if (made->is_guess)
        storage->guessed_id = id;
    else if (id - 1 == storage->guessed_id)
        storage->confirmed_id = id - 1;
    raise_to(&storage->highest_id, id);
    raise_to(&storage->next_id, id < INT64_MAX ? id + 1 : id);
    *location = made;
    return CKPT_OK;
}

/* Claims the id that the storage expects to be next, in one round trip. `id` is the host's choice,
 * or -1. CKPT_CONFLICT means that the caller has to go the long way. */
static ckpt_status
claim_expected(ckpt_storage *storage, int64_t id, const ckpt_deadline *deadline,
               ckpt_location **location, ckpt_error **error)
{
    int64_t next = storage->next_id;
    bool is_steady = ckpt_clock_ms() < atomic_exchange(&storage->steady_until_ms, 0);

    /* Without an epoch, a wrong guess could use up one of an owner's ids. */
    if (!storage->job_url || next == 0 || (id >= 0 && (id != next || !is_steady)) ||
        !(is_steady || (storage->epoch && ckpt_store_traits(storage->job_url).lists_etags)))
        return CKPT_CONFLICT;

    ckpt_status status = claim(storage, next, id < 0, is_steady ? CHECK_LATE : CHECK_BESIDE,
                               deadline, location, error);
    if (status == CKPT_CONFLICT)
        ckpt_error_clear(error);
    return status;
}

ckpt_status
ckpt_location_claim(ckpt_storage *storage, int64_t id, const ckpt_deadline *deadline,
                    ckpt_location **location, ckpt_error **error)
{
    ckpt_status status = ckpt_check_id(id, error);

    if (status == CKPT_OK)
        status = check_initialized(storage, error);
    if (status == CKPT_OK &&
        (status = claim_expected(storage, id, deadline, location, error)) == CKPT_CONFLICT)
        status = claim(storage, id, false, CHECK_AFTER, deadline, location, error);
    return ckpt_epoch_explain(storage, storage->job_url, status, deadline, error);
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

    if (status != CKPT_OK ||
        (status = claim_expected(storage, -1, deadline, location, error)) != CKPT_CONFLICT)
        return status;

    status = CKPT_OK;
    if (storage->job_url)
        status = find_highest_id(storage, deadline, &highest, error);
    else
        highest = advance_highest_id(storage);
    if (status != CKPT_OK)
        return status;

    for (int64_t id = highest < 0 ? 0 : highest; id < INT64_MAX;) {
        status = claim(storage, ++id, true, CHECK_AFTER, deadline, location, error);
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

        if (is_first_run && (status = ckpt_check_vacancy(location, deadline, error)) != CKPT_OK)
            ckpt_store_delete(storage->store, location->pending_url, deadline, NULL);
        return status;
    }
    status = ckpt_lease_take(storage, location->resolver.job, location->id, true, token, deadline,
                             &location->lease, error);
    if (status == CKPT_OK &&
        (status = ckpt_check_new_claim(location, is_first_run, deadline, error)) != CKPT_OK &&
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
