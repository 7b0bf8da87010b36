#include "checkpoint/collect/prune_delete.h"

#include "checkpoint/catalog/dispose.h"
#include "checkpoint/collect/prune_jobs.h"
#include "checkpoint/collect/prune_paths.h"
#include "checkpoint/collect/prune_scan.h"
#include "checkpoint/collect/prune_verdict.h"
#include "checkpoint/collect/purge.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef bool (*item_test)(const ckpt_prune_item *item);

/* Deletes the items of all jobs that go and that `is_due` picks, in batches. */
static ckpt_status
delete_items(ckpt_prune_run *run, item_test is_due, ckpt_error **error)
{
    const char **names = calloc(run->item_count + 1, sizeof *names);
    size_t count = 0;

    if (!names)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < run->item_count; i++) {
        if (ckpt_item_goes(&run->items[i]) && is_due(&run->items[i]))
            names[count++] = run->items[i].entry->name;
    }
    ckpt_status status =
        ckpt_folder_delete(run->storage->store, run->url, names, count, run->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < run->item_count; i++)
        run->items[i].is_deleted |= ckpt_item_goes(&run->items[i]) && is_due(&run->items[i]);
    free((void *)names);
    return status;
}

static bool
is_unclaimed_commit(const ckpt_prune_item *item)
{
    return item->location && !item->location->is_ours && !item->is_upload &&
           strcmp(ckpt_last_segment(item->entry->name), CKPT_METADATA) == 0;
}

/* A batch has no order. So a job's newest goes in a later one, or `latest` might fall back. */
static bool
is_older_unclaimed_commit(const ckpt_prune_item *item)
{
    if (!is_unclaimed_commit(item))
        return false;

    const ckpt_prune_location *end = item->job->locations + item->job->location_count;
    const ckpt_prune_location *newer = item->location + 1;
    while (newer < end && !ckpt_location_is_complete(newer))
        newer++;
    return newer < end;
}

static bool
has_location_to_remove(const ckpt_prune_job *job, bool is_ours)
{
    for (size_t i = 0; !job->spared && i < job->location_count; i++) {
        if (!job->locations[i].kept && job->locations[i].is_ours == is_ours)
            return true;
    }
    return false;
}

/* Whether the job's last `_metadata` may go, and with it the only proof that its files are a job's.
 */
static bool
may_lose_proof(const ckpt_prune_run *run, const ckpt_prune_job *job)
{
    return run->keep == 0 && job->is_home && (!job->is_proven || job->family->has_changelog) &&
           has_location_to_remove(job, false);
}

static int64_t
mark_id(const ckpt_prune_job *job)
{
    return job->highest_id > 0 ? job->highest_id : 0;
}

static char *
mark_url(const ckpt_prune_job *job)
{
    return ckpt_format("%s/" CKPT_CLAIMS "/" CKPT_PRUNED "%" PRId64, job->url, job->pruned_id);
}

/* The mark lets a later prune finish this one's work. Without it, as in a full store, that prune
 * only keeps more. */
static ckpt_status
leave_mark(void *context, size_t index, ckpt_error **error)
{
    const ckpt_prune_run *run = context;
    ckpt_prune_job *job = run->jobs.items[index];

    if (job->pruned_id >= mark_id(job) ||
        !(has_location_to_remove(job, true) || may_lose_proof(run, job)))
        return CKPT_OK;
    job->pruned_id = mark_id(job);

    ckpt_body empty = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = mark_url(job), .body = &empty};
    ckpt_status status = op.url ? ckpt_store_run(run->storage->store, &op, run->deadline, error)
                                : ckpt_no_memory(error);
    ckpt_ops_release(&op, 1);
    return status == CKPT_DENIED || (status != CKPT_OK && (*error)->details.is_full) ? CKPT_OK
                                                                                     : status;
}

/* A job of Flink's has no other use for `_claims`. */
static ckpt_status
remove_mark(void *context, size_t index, ckpt_error **error)
{
    const ckpt_prune_run *run = context;
    const ckpt_prune_job *job = run->jobs.items[index];

    if (job->pruned_id < 0 || job->has_claims || has_location_to_remove(job, true) ||
        (job->spared && !ckpt_prune_activity(job).has_changed))
        return CKPT_OK;

    char *url = mark_url(job);
    ckpt_status status = url ? ckpt_store_delete(run->storage->store, url, run->deadline, error)
                             : ckpt_no_memory(error);
    free(url);
    return status;
}

static ckpt_status
dispose_unfinished(ckpt_prune_run *run, ckpt_prune_job *job, ckpt_error **error)
{
    ckpt_abandoned *all = calloc(job->location_count + 1, sizeof *all);
    ckpt_status status = all ? CKPT_OK : ckpt_no_memory(error);
    size_t count = 0;

    for (size_t i = 0; status == CKPT_OK && i < job->location_count; i++) {
        const ckpt_prune_location *location = &job->locations[i];
        const ckpt_catalog_entry *entry = location->entry;
        if (location->kept || !location->is_ours || ckpt_location_is_complete(location))
            continue;

        const ckpt_folder_marks *folder = ckpt_index_get(&run->marks.folders, entry->folder);
        ckpt_abandoned *each = &all[count++];
        *each = (ckpt_abandoned){entry->folder, .newest_us = entry->newest_us};
        if (folder)
            each->claim = folder->abandoned;
        if (!entry->claimed_us || ckpt_claim_is_taken(&each->claim))
            continue;

        /* Its lease has not run out. That is a dispose that was cut short, unless it is held. */
        char *url = ckpt_claim_url(job->url, entry->id);
        status = url ? ckpt_claim_read(run->storage->store, url, &each->claim, run->deadline, error)
                     : ckpt_no_memory(error);
        job->activity.has_changed |= each->claim.state == CKPT_CLAIM_HELD;
        free(url);
    }
    if (status == CKPT_OK && !job->activity.has_changed)
        status = ckpt_dispose_abandoned(run->storage, all, count, CKPT_AS_OPERATOR, run->deadline,
                                        error);
    for (size_t i = 0, next = 0; next < count; i++) {
        if (job->locations[i].entry->folder != all[next].folder)
            continue;
        job->locations[i].is_removed = all[next++].is_removed;
        job->activity.has_changed |= status == CKPT_OK && !job->locations[i].is_removed;
    }
    free(all);
    return status;
}

static ckpt_status
look_at_job(const ckpt_prune_run *run, ckpt_prune_job *job, ckpt_error **error)
{
    ckpt_listing tree = {0};
    ckpt_status status = ckpt_folder_list(run->storage->store, job->url, CKPT_LIST_TREE, &tree,
                                          run->deadline, error);

    job->activity.has_changed |= status == CKPT_OK && ckpt_prune_job_has_woken(run, job, &tree);
    ckpt_listing_clear(&tree);
    return status;
}

/* Oldest first, so that `latest` never falls back to an older checkpoint midway. */
static ckpt_status
dispose_in_job(void *context, size_t index, ckpt_error **error)
{
    ckpt_prune_run *run = context;
    ckpt_prune_job *job = run->jobs.items[index];
    bool needs_tidying = false;

    if (!has_location_to_remove(job, true))
        return CKPT_OK;

    /* This job's turn may have come long after the last look at all of them. */
    ckpt_status status = look_at_job(run, job, error);
    if (status == CKPT_OK && !job->activity.has_changed)
        status = dispose_unfinished(run, job, error);
    for (size_t i = 0; status == CKPT_OK && !job->activity.has_changed && i < job->location_count;
         i++) {
        ckpt_prune_location *location = &job->locations[i];
        if (location->kept || !location->is_ours || !ckpt_location_is_complete(location))
            continue;

        const ckpt_disposal disposal = {.commit = &location->reading->metadata,
                                        .leaves_tidying = true};
        status = ckpt_dispose(run->storage, location->entry->folder, &disposal, &(uint64_t){0},
                              run->deadline, error);
        needs_tidying |= location->is_removed = status == CKPT_OK;
        if (status == CKPT_CONFLICT || status == CKPT_INVALID) {
            job->activity.has_changed = true;
            status = CKPT_OK;
        }
    }
    return status == CKPT_OK && needs_tidying
               ? ckpt_claims_tidy(run->storage->store, job->url, run->deadline, error)
               : status;
}

ckpt_status
ckpt_prune_uncommit(ckpt_prune_run *run, ckpt_error **error)
{
    size_t width = ckpt_prune_width(run);
    ckpt_status status = ckpt_parallel(run->jobs.count, width, leave_mark, run, error);

    if (status == CKPT_OK)
        status = ckpt_prune_look_again(run, error);
    ckpt_prune_judge(run);
    if (status == CKPT_OK)
        status = delete_items(run, is_older_unclaimed_commit, error);
    if (status == CKPT_OK)
        status = delete_items(run, is_unclaimed_commit, error);
    if (status == CKPT_OK)
        status = ckpt_parallel(run->jobs.count, width, dispose_in_job, run, error);

    for (size_t i = 0; i < run->item_count; i++) {
        ckpt_prune_item *item = &run->items[i];

        if (item->is_deleted && item->location)
            item->location->is_removed = true;
        else if (item->location && item->location->is_ours && item->location->is_removed)
            item->is_deleted = !item->kept;
    }
    return status;
}

static bool
is_our_shared(const ckpt_prune_item *item)
{
    return item->area == CKPT_AREA_SHARED && !item->is_upload &&
           ckpt_name_is_ours(ckpt_last_segment(item->entry->name));
}

/* Our shared state is deleted by a purge, and our locations by a dispose. */
static bool
is_plain(const ckpt_prune_item *item)
{
    return !is_our_shared(item) && !(item->location && item->location->is_ours);
}

static bool
is_plain_object(const ckpt_prune_item *item)
{
    return is_plain(item) && !item->is_upload;
}

static ckpt_status
abort_uploads(ckpt_prune_run *run, ckpt_error **error)
{
    size_t first = run->marks.candidates.listing.entries.count;
    ckpt_entry *uploads = calloc(run->item_count - first + 1, sizeof *uploads);
    size_t count = 0;

    if (!uploads)
        return ckpt_no_memory(error);
    for (size_t i = first; i < run->item_count; i++) {
        if (ckpt_item_goes(&run->items[i]) && is_plain(&run->items[i]))
            uploads[count++] = *run->items[i].entry;
    }
    ckpt_status status = ckpt_folder_abort_uploads(run->storage->store, run->url, uploads, count,
                                                   run->deadline, error);
    for (size_t i = first; status == CKPT_OK && i < run->item_count; i++)
        run->items[i].is_deleted |= ckpt_item_goes(&run->items[i]) && is_plain(&run->items[i]);
    free(uploads);
    return status;
}

static ckpt_status
purge_in_job(void *context, size_t index, ckpt_error **error)
{
    const ckpt_prune_run *run = context;
    const ckpt_prune_job *job = run->jobs.items[index];
    const ckpt_listing *listing = &run->marks.candidates.listing;
    const ckpt_purge_plan plan = {run->storage, CKPT_AS_OPERATOR, listing->store_time_us,
                                  false,        !run->has_writer, run->deadline};
    CKPT_ARRAY(ckpt_purge_item) names = {0};
    char prefix[CKPT_LONGEST_URL];
    ckpt_status status = CKPT_OK;

    (void)snprintf(prefix, sizeof prefix, "%s%s" CKPT_SHARED "/", job->path, *job->path ? "/" : "");
    size_t first = ckpt_listing_seek(listing, prefix);
    size_t end = first;
    for (; status == CKPT_OK && end < listing->entries.count &&
           ckpt_starts_with(listing->entries.items[end].name, prefix);
         end++) {
        ckpt_prune_item *item = &run->items[end];
        if (item->job != job || !is_our_shared(item) || !ckpt_item_goes(item))
            continue;

        ckpt_purge_item *name = ckpt_array_push(&names);
        if (name)
            *name = (ckpt_purge_item){ckpt_last_segment(item->entry->name), &item->kept};
        else
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK && names.count > 0)
        status = ckpt_purge_shared(&plan, job->url, names.items, names.count, error);
    for (size_t i = first; status == CKPT_OK && i < end; i++) {
        if (run->items[i].job == job && is_our_shared(&run->items[i]))
            run->items[i].is_deleted = !run->items[i].kept;
    }
    free(names.items);
    return status;
}

/* A borrower that has come since the scan, with a manifest that cannot be read. */
static ckpt_status
find_late_obstacles(ckpt_prune_run *run, ckpt_error **error)
{
    static const ckpt_error cause = {CKPT_DAMAGED, .message = ckpt_kept_for_damaged};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < run->item_count; i++) {
        if (run->items[i].kept == ckpt_kept_for_damaged)
            status = ckpt_prune_add_obstacle(run, run->items[i].job->url, &cause, error);
    }
    return status;
}

/* A file system keeps the folders that the deleted files lay in. */
static ckpt_status
remove_empty_folders(const ckpt_prune_run *run, ckpt_error **error)
{
    ckpt_index folders = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < run->item_count; i++) {
        const char *path = run->items[i].entry->name;
        if (!run->items[i].is_deleted || run->items[i].job->spared)
            continue;

        char *url =
            ckpt_format("%s/%.*s", run->url, (int)(ckpt_position_of(path).rest - 1 - path), path);
        status = url ? ckpt_index_put_key(&folders, url, error) : ckpt_no_memory(error);
        free(url);
    }
    for (const ckpt_index_node *node = folders.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        ckpt_op op = {.kind = CKPT_OP_REMOVE_FOLDERS, .url = node->key};

        status = ckpt_store_run(run->storage->store, &op, run->deadline, error);
        ckpt_op_clear(&op);
    }
    ckpt_index_clear(&folders, false);
    return status;
}

ckpt_status
ckpt_prune_delete_state(ckpt_prune_run *run, ckpt_error **error)
{
    size_t width = ckpt_prune_width(run);
    ckpt_status status = abort_uploads(run, error);

    if (status == CKPT_OK)
        status = delete_items(run, is_plain_object, error);
    if (status == CKPT_OK)
        status = ckpt_parallel(run->jobs.count, width, purge_in_job, run, error);
    if (status == CKPT_OK)
        status = find_late_obstacles(run, error);
    if (status == CKPT_OK && !run->obstacle)
        status = ckpt_parallel(run->jobs.count, width, remove_mark, run, error);
    return status == CKPT_OK && !ckpt_store_traits(run->url).remote
               ? remove_empty_folders(run, error)
               : status;
}
