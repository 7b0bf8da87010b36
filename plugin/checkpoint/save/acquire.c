#include "checkpoint/save/acquire.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/catalog/initialize.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/claim/purge_log.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/tasks/fence.h"
#include "storage/conditions.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROUNDS = 20 };

typedef struct {
    ckpt_storage *storage;
    uint64_t epoch;
    const ckpt_deadline *deadline;
    ckpt_index settled; /* The folders whose claims no earlier owner can act on any more. */

    int64_t highest_id; /* That the job has used. */
    bool has_skipped_id;

    /* Of the current round. */
    ckpt_catalog catalog;
    ckpt_claim *claims;
    CKPT_ARRAY(ckpt_abandoned) unfinished;
    bool needs_another;
} takeover;

/* Gives a complete checkpoint's claim a new ETag, so that an earlier owner that has passed its
 * epoch check still cannot begin to dispose it. */
static ckpt_status
rewrite_claim(takeover *run, const ckpt_catalog_entry *entry, ckpt_claim *claim, ckpt_error **error)
{
    char *url = ckpt_claim_url(entry->job, entry->id);
    ckpt_status status =
        url ? ckpt_claim_move(run->storage, url, claim, CKPT_CLAIM_HELD, run->deadline, error)
            : ckpt_no_memory(error);

    free(url);
    run->needs_another |= status == CKPT_CONFLICT;
    if (status == CKPT_OK)
        return ckpt_index_put_key(&run->settled, entry->folder, error);
    return status == CKPT_CONFLICT ? CKPT_OK : status;
}

static ckpt_status
visit(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
      ckpt_error **error)
{
    takeover *run = context;
    ckpt_claim *claim = &run->claims[entry - run->catalog.entries.items];

    (void)stop;
    if (!ckpt_claim_is_taken(claim) || claim->epoch >= run->epoch ||
        ckpt_index_get(&run->settled, entry->folder))
        return CKPT_OK;
    if (stored->complete && claim->state != CKPT_CLAIM_DISPOSING)
        return rewrite_claim(run, entry, claim, error);

    ckpt_abandoned *location = ckpt_array_push(&run->unfinished);
    if (!location)
        return ckpt_no_memory(error);
    *location = (ckpt_abandoned){entry->folder, *claim, INT64_MAX, false};
    return CKPT_OK;
}

static void
find_highest_id(takeover *run)
{
    const ckpt_listing *tree = &run->catalog.listing;

    for (size_t i = 0; i < tree->entries.count; i++) {
        const char *name = tree->entries.items[i].name;
        const char *rest = NULL;
        int64_t id = -1;

        if (ckpt_starts_with(name, CKPT_CLAIMS "/"))
            rest = ckpt_scan_id(name + strlen(CKPT_CLAIMS "/"), &id);
        else if (ckpt_starts_with(name, CKPT_CHECKPOINT_PREFIX))
            rest = ckpt_scan_id(name + strlen(CKPT_CHECKPOINT_PREFIX), &id);
        if (rest && (*rest == '\0' || *rest == '/') && id > run->highest_id)
            run->highest_id = id;
    }
}

/* A steady owner claims its next id with no look at the epoch, and would learn that it is
 * superseded only at its commit. Releasing that id makes the claim itself fail. */
static ckpt_status
skip_next_id(takeover *run, ckpt_error **error)
{
    bool is_steady = false;

    for (size_t i = 0; i < run->catalog.entries.count; i++)
        is_steady |= run->claims[i].is_deferred && run->claims[i].epoch < run->epoch;
    if (!is_steady || run->has_skipped_id || run->highest_id == INT64_MAX)
        return CKPT_OK;

    ckpt_body empty = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT,
                  .url = ckpt_claim_url(run->storage->job_url, ++run->highest_id),
                  .body = &empty,
                  .if_absent = true};
    ckpt_status status = op.url
                             ? ckpt_store_run_all(run->storage->store, &op, 1, run->deadline, error)
                             : ckpt_no_memory(error);

    run->has_skipped_id = true;
    run->needs_another |= op.error != NULL;
    ckpt_ops_release(&op, 1);
    return status;
}

static ckpt_status
run_round(takeover *run, ckpt_error **error)
{
    ckpt_storage *storage = run->storage;
    ckpt_status status =
        ckpt_catalog_load(storage->store, storage->job_url, &run->catalog, run->deadline, error);

    run->needs_another = false;
    run->unfinished.count = 0;
    ckpt_catalog_keep_job(&run->catalog, storage->job_url);
    if (status == CKPT_OK)
        status = ckpt_catalog_read_claims(storage->store, &run->catalog, &run->claims,
                                          run->deadline, error);

    find_highest_id(run);
    if (status == CKPT_OK && !storage->options.single_writer)
        status = skip_next_id(run, error);

    /* The listing may have passed a folder before its commit landed. */
    for (size_t i = 0; i < run->catalog.entries.count; i++)
        run->catalog.entries.items[i].has_metadata = true;
    if (status == CKPT_OK)
        status =
            ckpt_catalog_visit(storage->store, &run->catalog, visit, run, run->deadline, error);
    if (status == CKPT_OK)
        status = ckpt_dispose_abandoned(storage, run->unfinished.items, run->unfinished.count,
                                        CKPT_AS_SUCCESSOR, run->deadline, error);
    for (size_t i = 0; i < run->unfinished.count; i++)
        run->needs_another |= !run->unfinished.items[i].is_removed;

    ckpt_catalog_clear(&run->catalog);
    free(run->claims);
    run->claims = NULL;
    return status;
}

static ckpt_status
settle_claims(ckpt_storage *storage, uint64_t epoch, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    takeover run = {storage, epoch, deadline, .needs_another = true};
    ckpt_status status = CKPT_OK;

    for (int round = 0; status == CKPT_OK && run.needs_another; round++)
        status = round < MAX_ROUNDS ? run_round(&run, error)
                                    : ckpt_fail(error, CKPT_CONFLICT,
                                                "the claims of %s keep changing", storage->job_url);
    if (status == CKPT_OK && run.highest_id < INT64_MAX)
        storage->next_id = run.highest_id + 1;
    ckpt_index_clear(&run.settled, false);
    free(run.unfinished.items);
    return status;
}

static ckpt_status
prepare(ckpt_storage *storage, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_storage_check_persistent(storage, "acquiring a job", error);

    if (status == CKPT_OK)
        status = ckpt_storage_initialize(storage, deadline, error);
    if (status != CKPT_OK)
        return status;

    char *claims = ckpt_url_child(storage->job_url, CKPT_CLAIMS);
    status =
        claims ? ckpt_storage_probe_conditions(storage, claims, CKPT_HAS_IF_MATCH, deadline, error)
               : ckpt_no_memory(error);
    free(claims);
    return status;
}

ckpt_status
ckpt_acquire_job(ckpt_storage *storage, const ckpt_deadline *deadline, uint64_t *epoch,
                 ckpt_error **error)
{
    uint64_t ours = 0;
    ckpt_status status = prepare(storage, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_epoch_advance(storage, deadline, &ours, error);
    if (status == CKPT_OK)
        status = settle_claims(storage, ours, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_purges_veto(storage->store, storage->job_url, &(ckpt_purge_query){0},
                                  deadline, error);
    if (status == CKPT_OK)
        status = ckpt_tasks_fence(storage, false, deadline, error);
    if (status != CKPT_OK)
        return status;

    /* Threads may race on one storage, and the highest epoch is the one that works. */
    for (uint64_t seen = storage->epoch; seen < ours || seen == storage->options.epoch;) {
        if (atomic_compare_exchange_weak(&storage->epoch, &seen, ours))
            break;
    }
    *epoch = ours;
    return CKPT_OK;
}
