#include "checkpoint/collect/prune.h"

#include "checkpoint/claim/epoch.h"
#include "checkpoint/collect/prune_delete.h"
#include "checkpoint/collect/prune_jobs.h"
#include "checkpoint/collect/prune_scan.h"
#include "checkpoint/collect/prune_verdict.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdio.h>

static bool
is_deleting(const ckpt_prune_run *run)
{
    return run->collection->flags & CKPT_COLLECT_DELETE;
}

/* A NULL `reason` means garbage. */
static void
report(const ckpt_prune_run *run, int32_t kind, const char *url, uint64_t bytes, int64_t time_us,
       const char *reason)
{
    const ckpt_finding finding = {
        sizeof finding,
        url,
        bytes,
        time_us / 1000,
        kind,
        !reason,
        reason ? reason : "its job is dead",
    };

    run->collection->report(run->collection->context, &finding);
}

static void
report_checkpoints(const ckpt_prune_run *run, const ckpt_prune_job *job)
{
    for (size_t i = 0; i < job->location_count; i++) {
        const ckpt_prune_location *location = &job->locations[i];
        const ckpt_catalog_entry *entry = location->entry;
        const char *reason = location->kept ? location->kept : job->spared;

        if (!ckpt_location_is_complete(location))
            continue;
        if (!reason && (run->obstacle || is_deleting(run)))
            reason = "prune stopped before it";
        report(run, location->is_passed_over ? CKPT_FOUND_DAMAGED : CKPT_FOUND_CHECKPOINT,
               entry->folder, entry->bytes, entry->committed_us,
               location->is_passed_over ? location->reading->damage->message
               : location->is_removed   ? NULL
                                        : reason);
    }
}

static void
report_job(const ckpt_prune_run *run, const ckpt_prune_job *job)
{
    char url[CKPT_LONGEST_URL];
    uint64_t bytes = 0;

    for (const ckpt_prune_item *item = job->items; item; item = item->next)
        bytes += item->entry->size;
    report(run, CKPT_FOUND_JOB, job->url, bytes, ckpt_prune_activity(job).written_us, job->spared);
    report_checkpoints(run, job);

    for (const ckpt_prune_item *item = job->items; item; item = item->next) {
        const char *reason = item->is_deleted ? NULL : item->kept;

        if (reason && (job->spared || reason == ckpt_prune_unreported))
            continue;
        if (ckpt_item_goes(item) && is_deleting(run))
            reason = "prune stopped before it";
        (void)snprintf(url, sizeof url, "%s/%s", run->url, item->entry->name);
        report(run, item->is_upload ? CKPT_FOUND_UPLOAD : CKPT_FOUND_OBJECT, url, item->entry->size,
               item->entry->time_us, reason);
    }
}

static void
report_all(const ckpt_prune_run *run)
{
    for (size_t i = 0; i < run->jobs.count; i++) {
        if (run->jobs.items[i]->items)
            report_job(run, run->jobs.items[i]);
    }
    for (const ckpt_index_node *node = run->marks.folders.head.next[0]; node;
         node = node->next[0]) {
        const ckpt_folder_marks *folder = node->value;

        if (folder && folder->has_state_outside)
            report(run, CKPT_FOUND_OUTSIDE, node->key, 0, 0,
                   "it has state outside the URL, which is not pruned");
    }
    for (const ckpt_index_node *node = run->obstacles.head.next[0]; node; node = node->next[0])
        report(run, CKPT_FOUND_OBSTACLE, node->key, 0, 0, "what it needs cannot be read");
}

static bool
has_work(const ckpt_prune_run *run)
{
    for (size_t i = 0; i < run->item_count; i++) {
        if (ckpt_item_goes(&run->items[i]))
            return true;
    }

    /* A prune that was cut short may have left only a claim, or its mark. */
    for (size_t i = 0; i < run->jobs.count; i++) {
        const ckpt_prune_job *job = run->jobs.items[i];

        if (!job->spared && job->pruned_id >= 0 && !job->has_claims)
            return true;
        for (size_t each = 0; each < job->location_count; each++) {
            if (!job->locations[each].kept && job->locations[each].is_ours)
                return true;
        }
    }
    return false;
}

static ckpt_status
delete_all(ckpt_prune_run *run, ckpt_error **error)
{
    ckpt_status status = ckpt_epoch_check(run->storage, NULL, run->deadline, error);

    if (status == CKPT_OK)
        status = ckpt_prune_uncommit(run, error);
    if (status == CKPT_OK)
        status = ckpt_prune_scan_again(run, error);
    if (status == CKPT_OK)
        status = ckpt_epoch_check(run->storage, NULL, run->deadline, error);
    ckpt_prune_judge(run);
    return status == CKPT_OK ? ckpt_prune_delete_state(run, error) : status;
}

static ckpt_status
check_request(const char *url, const ckpt_collection *collection, ckpt_error **error)
{
    if (!collection->grace_ms && !(collection->flags & CKPT_COLLECT_NO_GRACE))
        return ckpt_fail(error, CKPT_INVALID, "prune has no default age; set grace_ms");
    if (ckpt_is_checkpoint_folder(url))
        return ckpt_fail(error, CKPT_INVALID, "%s is a checkpoint; name a job or a folder of jobs",
                         url);
    return CKPT_OK;
}

ckpt_status
ckpt_prune(ckpt_storage *storage, const char *url, const ckpt_collection *collection, uint64_t keep,
           const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_prune_run run = {storage, url, collection, keep, .deadline = deadline};
    ckpt_status status = check_request(url, collection, error);

    if (status == CKPT_OK && is_deleting(&run))
        status = ckpt_folder_read_clock(storage->store, url, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_prune_scan(&run, error);
    if (status == CKPT_OK)
        status = ckpt_prune_choose(&run, error);
    if (status == CKPT_OK) {
        ckpt_prune_judge(&run);
        if (is_deleting(&run) && !run.obstacle && has_work(&run))
            status = delete_all(&run, error);
        if (collection->report)
            report_all(&run);
    }
    if (status == CKPT_OK && run.obstacle)
        status = ckpt_error_wrap(error, ckpt_error_copy(run.obstacle, error),
                                 "a possible heir cannot be read");

    ckpt_prune_clear_jobs(&run);
    ckpt_readings_clear(&run.readings);
    ckpt_index_clear(&run.held_folders, false);
    ckpt_index_clear(&run.needed_names, false);
    ckpt_index_clear(&run.obstacles, false);
    ckpt_error_free(run.obstacle);
    ckpt_marks_clear(&run.marks);
    return status;
}
