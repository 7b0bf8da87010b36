#include "checkpoint/collect/retention.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/claim/pins.h"
#include "checkpoint/collect/steady.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "checkpoint/restore/check.h"
#include "store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_reclaim_plan plan;
    int64_t newest_id;
    ckpt_catalog catalog; /* Highest id first. */
    ckpt_steady steady;

    uint64_t sound;
    uint64_t passed_over;
    CKPT_ARRAY(const ckpt_catalog_entry *) old;        /* To be disposed. */
    CKPT_ARRAY(const ckpt_catalog_entry *) unfinished; /* With no complete checkpoint. */
} retention_run;

ckpt_status
ckpt_check_soundness(ckpt_storage *storage, const ckpt_listing *job_listing,
                     const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver resolver = {storage, entry->folder, entry->job, &stored->manifest,
                                    stored->metadata.etag};

    return ckpt_check_stored(&resolver, stored, job_listing, entry->committed_us, deadline, error);
}

static ckpt_status
count_if_sound(retention_run *run, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
               ckpt_error **error)
{
    const ckpt_retention *retention = run->plan.retention;
    ckpt_status status = ckpt_check_soundness(run->plan.storage, &run->catalog.listing, entry,
                                              stored, run->plan.deadline, error);

    run->sound += status == CKPT_OK;
    if (status != CKPT_DAMAGED && status != CKPT_UNSUPPORTED)
        return status == CKPT_NOT_FOUND ? CKPT_OK : status;

    run->passed_over++;
    ckpt_retention_report(retention, CKPT_FOUND_DAMAGED, entry->folder, entry->bytes,
                          entry->committed_us, (*error)->message);
    if (!retention->report)
        ckpt_log(&run->plan.storage->observer, CKPT_LOG_WARNING,
                 "retention passes over %s, which cannot be restored: %s", entry->folder,
                 (*error)->message);
    return CKPT_OK;
}

static ckpt_status
sort_out(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
         ckpt_error **error)
{
    retention_run *run = context;
    uint64_t count = run->plan.retention->count;
    bool counts = stored->complete && count > 0 && entry->id <= run->newest_id;

    /* What a later release wrote may well be sound, so it stays. */
    bool is_old = counts && run->sound == count &&
                  !(stored->damage && stored->damage->status == CKPT_UNSUPPORTED);

    (void)stop;
    if (!stored->complete || is_old) {
        const ckpt_catalog_entry **slot =
            is_old ? ckpt_array_push(&run->old) : ckpt_array_push(&run->unfinished);

        if (!slot)
            return ckpt_no_memory(error);
        *slot = entry;
        return is_old ? ckpt_pins_inherit(run->plan.storage, entry->id, &stored->manifest, error)
                      : CKPT_OK;
    }
    if (entry->id > run->plan.highest_id)
        run->plan.highest_id = entry->id;

    return counts && run->sound < count ? count_if_sound(run, entry, stored, error) : CKPT_OK;
}

/* Oldest first, so that `latest` never falls back to an older checkpoint midway. */
static ckpt_status
dispose_old(retention_run *run, uint64_t *disposed, ckpt_error **error)
{
    static const ckpt_disposal disposal = {.authority = CKPT_AS_WRITER, .leaves_tidying = true};
    const ckpt_reclaim_plan *plan = &run->plan;

    for (size_t i = run->old.count; i-- > 0;) {
        const ckpt_catalog_entry *entry = run->old.items[i];
        ckpt_status status = ckpt_dispose(plan->storage, entry->folder, &disposal, &(uint64_t){0},
                                          plan->deadline, error);

        if (status != CKPT_OK)
            return status;
        ++*disposed;
        ckpt_steady_forget(&run->steady, entry->id);
        ckpt_retention_report(plan->retention, CKPT_FOUND_DISPOSED, entry->folder, entry->bytes,
                              entry->committed_us, NULL);
    }
    return run->old.count > 0
               ? ckpt_claims_tidy(plan->storage->store, plan->job, plan->deadline, error)
               : CKPT_OK;
}

/* Why an unfinished location stays, or NULL. With no claim and no commit object it may be another
 * program's, and is left to the collector. */
static const char *
judge_location(const retention_run *run, const ckpt_catalog_entry *entry, const ckpt_claim *claim)
{
    const ckpt_storage *storage = run->plan.storage;
    int64_t now_us = run->catalog.listing.store_time_us;
    int64_t grace_us = (int64_t)storage->options.retention_grace_ms * 1000;
    char claim_name[48];

    if (!ckpt_claim_is_taken(claim) && !entry->has_metadata && !entry->has_manifest)
        return "it has no claim, so its writer may be another program";

    /* A manifest alone is from a writer that lost its claim, or from a plain copy in progress. */
    (void)snprintf(claim_name, sizeof claim_name, CKPT_CLAIMS "/%" PRId64, entry->id);
    if (!entry->has_metadata && entry->id > run->plan.highest_id &&
        !ckpt_listing_find(&run->catalog.listing, claim_name))
        return "it may be pending, being above its job's newest checkpoint";
    if (ckpt_claim_is_taken(claim) && claim->epoch >= ckpt_epoch_in(storage, run->plan.job) &&
        !ckpt_claim_is_abandoned(storage, claim, entry->renewed_us, now_us))
        return "its claim has not expired";
    return grace_us && entry->newest_us >= now_us - grace_us ? "it is younger than the grace period"
                                                             : NULL;
}

static ckpt_status
dispose_unfinished(retention_run *run, uint64_t *held_back_bytes, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = &run->plan;
    size_t count = run->unfinished.count;
    ckpt_abandoned *abandoned = calloc(count + 1, sizeof *abandoned);
    const char **reasons = calloc(count + 1, sizeof *reasons);
    ckpt_claim *claims = NULL;
    size_t found = 0;
    ckpt_status status = abandoned && reasons
                             ? ckpt_catalog_read_claims(plan->storage->store, &run->catalog,
                                                        &claims, plan->deadline, error)
                             : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_catalog_entry *entry = run->unfinished.items[i];
        const ckpt_claim *claim = &claims[entry - run->catalog.entries.items];

        if (!(reasons[i] = judge_location(run, entry, claim)))
            abandoned[found++] = (ckpt_abandoned){entry->folder, *claim, entry->newest_us, false};
    }
    if (status == CKPT_OK)
        status = ckpt_dispose_abandoned(plan->storage, abandoned, found, CKPT_AS_WRITER,
                                        plan->deadline, error);
    for (size_t i = 0, next = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_catalog_entry *entry = run->unfinished.items[i];

        if (!reasons[i] && !abandoned[next++].is_removed) {
            reasons[i] = "it is in use after all";
            status = ckpt_epoch_check(plan->storage, plan->job, plan->deadline, error);
        }
        *held_back_bytes += reasons[i] ? entry->bytes : 0;
        if (!reasons[i] || entry->bytes > 0)
            ckpt_retention_report(plan->retention, CKPT_FOUND_LOCATION, entry->folder, entry->bytes,
                                  entry->newest_us, reasons[i]);
    }
    free(claims);
    free((void *)reasons);
    free(abandoned);
    return status;
}

/* A killed save may have left only an unfinished upload, which a listing need not show. */
static bool
may_have_shared(const retention_run *run)
{
    const ckpt_listing *listing = &run->catalog.listing;
    size_t at = ckpt_listing_seek(listing, CKPT_SHARED "/");

    return run->unfinished.count > 0 || ckpt_listing_find(listing, CKPT_SHARED) ||
           (at < listing->entries.count &&
            ckpt_starts_with(listing->entries.items[at].name, CKPT_SHARED "/"));
}

static bool
has_untagged(const retention_run *run)
{
    const ckpt_listing *listing = &run->catalog.listing;
    const ckpt_entry *entries = listing->entries.items;

    for (size_t i = ckpt_listing_seek(listing, CKPT_SHARED "/");
         i < listing->entries.count && ckpt_starts_with(entries[i].name, CKPT_SHARED "/"); i++) {
        const char *name = entries[i].name + strlen(CKPT_SHARED "/");

        if (ckpt_name_is_ours(name) && !ckpt_name_has_job(name, run->plan.job))
            return true;
    }
    return false;
}

static ckpt_status
load(retention_run *run, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = &run->plan;

    ckpt_catalog_clear(&run->catalog);
    ckpt_status status =
        ckpt_catalog_load(plan->storage->store, plan->job, &run->catalog, plan->deadline, error);
    const ckpt_entry *epoch = ckpt_listing_find(&run->catalog.listing, CKPT_CLAIMS "/" CKPT_EPOCH);

    ckpt_catalog_keep_job(&run->catalog, plan->job);
    run->plan.has_untagged = has_untagged(run);
    return status == CKPT_OK
               ? ckpt_epoch_check_listed(plan->storage, plan->job, epoch, plan->deadline, error)
               : status;
}

static ckpt_status
retain_in_general(retention_run *run, uint64_t *disposed, uint64_t *held_back_bytes,
                  ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = &run->plan;
    ckpt_status status = run->steady.has_changed ? load(run, error) : CKPT_OK;

    if (status == CKPT_OK)
        status = ckpt_catalog_visit(plan->storage->store, &run->catalog, sort_out, run,
                                    plan->deadline, error);
    if (status == CKPT_OK)
        status = dispose_old(run, disposed, error);
    if (status == CKPT_OK && run->unfinished.count > 0)
        status = dispose_unfinished(run, held_back_bytes, error);
    if (status == CKPT_OK && may_have_shared(run))
        status = ckpt_reclaim_shared(plan, held_back_bytes, error);
    return status;
}

static ckpt_status
retain(retention_run *run, uint64_t *disposed, ckpt_error **error)
{
    ckpt_observer *observer = &run->plan.storage->observer;

    ckpt_steady_begin(&run->plan, run->newest_id, &run->steady);
    ckpt_status status = load(run, error);
    if (status == CKPT_OK)
        status = ckpt_steady_retain(&run->steady, &run->catalog, error);
    *disposed += run->steady.disposed;

    uint64_t held_back_bytes = run->steady.is_done ? run->steady.held_back_bytes : 0;
    if (status == CKPT_OK && !run->steady.is_done)
        status = retain_in_general(run, disposed, &held_back_bytes, error);
    ckpt_steady_end(&run->steady);
    observer->held_back_bytes = held_back_bytes;
    observer->passed_over = run->passed_over;
    return status;
}

ckpt_status
ckpt_retain(ckpt_storage *storage, const ckpt_retention *retention, uint64_t *disposed,
            const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_completed *newest = retention->newest;
    retention_run run = {
        .plan = {storage, newest ? newest->job : storage->job_url, retention, deadline,
                 .highest_id = -1},
        .newest_id = newest ? newest->info.id : INT64_MAX,
    };

    if (!run.plan.job)
        return CKPT_OK;
    if (newest && ckpt_checkpoint_id(ckpt_url_name(newest->resolver.folder), "") < 0)
        return ckpt_fail(error, CKPT_INVALID, "%s is not one of a job's checkpoints",
                         newest->resolver.folder);

    ckpt_status status = ckpt_folder_read_clock(storage->store, run.plan.job, deadline, error);
    if (status == CKPT_OK)
        status = retain(&run, disposed, error);
    free((void *)run.old.items);
    free((void *)run.unfinished.items);
    ckpt_catalog_clear(&run.catalog);
    return status;
}
