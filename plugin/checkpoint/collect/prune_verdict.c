#include "checkpoint/collect/prune_verdict.h"

#include "checkpoint/collect/prune_jobs.h"
#include "checkpoint/collect/prune_paths.h"
#include "checkpoint/collect/prune_scan.h"
#include "checkpoint/collect/purge.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/format/layout.h"

#include <string.h>

/* A copy can put the times of `_metadata` out of order, but hardly by more. */
#define REORDER_US (60 * 1000000LL)

const char ckpt_prune_needed[] = "a checkpoint that stays references it";
const char ckpt_prune_unreported[] = "(not reported)";
static const char HELD[] = "it is in a savepoint, or in a folder that a checkpoint references";
static const char IN_USE[] = "its folder holds something that has to stay";

/* As retention does, where the listing left a doubt. */
static ckpt_status
check_in_full(const ckpt_prune_run *run, ckpt_prune_job *job, const ckpt_prune_location *location,
              ckpt_error **error)
{
    static const ckpt_listing no_listing;
    ckpt_stored stored = {0};
    ckpt_status status = ckpt_stored_load(run->storage->store, location->entry->folder, &stored,
                                          run->deadline, error);

    if (status == CKPT_OK)
        status = stored.complete ? ckpt_check_soundness(run->storage, &no_listing, location->entry,
                                                        &stored, run->deadline, error)
                                 : CKPT_NOT_FOUND;
    ckpt_stored_clear(&stored);
    if (status == CKPT_NOT_FOUND)
        job->activity.has_changed = true;
    else if (status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED)
        ckpt_error_copy(*error, &location->reading->damage);
    else
        return status;
    return CKPT_OK;
}

/* A Flink job that restarts with the same id and no state counts from 1 again, so its last
 * checkpoint need not have the highest id. */
static void
keep_last_written(const ckpt_prune_job *job)
{
    ckpt_prune_location *last = NULL;

    for (size_t i = job->location_count; i-- > 0;) {
        ckpt_prune_location *each = &job->locations[i];

        if (ckpt_location_is_complete(each) && !each->is_ours && !each->reading->damage &&
            !each->reading->is_savepoint &&
            (!last || each->entry->committed_us > last->entry->committed_us + REORDER_US))
            last = each;
    }
    if (last && !last->kept)
        last->kept = "it was written after those with higher ids";
}

static ckpt_status
choose_in_job(void *context, size_t index, ckpt_error **error)
{
    const ckpt_prune_run *run = context;
    ckpt_prune_job *job = run->jobs.items[index];
    ckpt_status status = CKPT_OK;
    uint64_t sound = 0;

    for (size_t i = job->location_count; status == CKPT_OK && i-- > 0;) {
        ckpt_prune_location *location = &job->locations[i];
        const ckpt_reading *reading = location->reading;

        if ((location->kept = job->spared) || !ckpt_location_is_complete(location))
            continue;
        if (reading->is_savepoint) {
            location->kept = "it is a savepoint, or holds its own folder";
        } else if (reading->damage && reading->damage->status == CKPT_UNSUPPORTED) {
            location->kept = "its format is not known";
        } else if (sound < run->keep) {
            if (!reading->damage && reading->needs_check)
                status = check_in_full(run, job, location, error);
            location->is_passed_over = reading->damage != NULL;
            location->kept = reading->damage ? "it is damaged, and newer than those that count"
                                             : "it is among the newest";
            sound += !reading->damage;
        }
    }

    /* Someone else has removed one that was to stay, so the count above is void. */
    for (size_t i = 0; job->activity.has_changed && i < job->location_count; i++) {
        if (!job->locations[i].kept)
            job->locations[i].kept = ckpt_prune_changed;
    }
    if (run->keep > 0)
        keep_last_written(job);
    return status;
}

static bool
is_held(ckpt_prune_run *run, const char *path)
{
    char folder[CKPT_LONGEST_URL];
    bool is_found = ckpt_index_get(&run->held_folders, "") != NULL;

    ckpt_text_copy(folder, sizeof folder, path);
    for (char *slash; !is_found && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        is_found = ckpt_index_get(&run->held_folders, folder) != NULL;
    }
    return is_found;
}

static bool
is_needed(ckpt_prune_run *run, const ckpt_prune_item *item)
{
    return item->is_needed ||
           ckpt_index_get(&run->needed_names, ckpt_last_segment(item->entry->name));
}

/* A dispose takes the whole folder, except for other programs' objects right in it. */
static bool
pins_location(ckpt_prune_run *run, const ckpt_prune_item *item)
{
    return is_held(run, item->entry->name) ||
           (item->location->is_ours && (is_needed(run, item) || item->location->has_subfolder ||
                                        (item->is_upload && item->area != CKPT_AREA_LOCATION)));
}

/* What a pinned checkpoint needs can pin another. */
static ckpt_status
pin_locations(ckpt_prune_run *run, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (bool again = true; again;) {
        again = false;
        for (size_t i = 0; status == CKPT_OK && i < run->item_count; i++) {
            ckpt_prune_location *location = run->items[i].location;

            if (!location || location->kept || !pins_location(run, &run->items[i]))
                continue;
            location->kept = IN_USE;
            again = true;
            if (location->reading)
                status = ckpt_prune_keep_references(run, location->entry->folder, location->reading,
                                                    error);
        }
    }
    return status;
}

static void
attach_readings(ckpt_prune_run *run, ckpt_prune_job *job)
{
    for (size_t i = 0; i < job->location_count; i++) {
        ckpt_prune_location *location = &job->locations[i];

        if ((location->reading = ckpt_index_get(&run->readings, location->entry->folder))) {
            location->reading->location = location;
            location->is_ours |= location->reading->is_ours;
        }

        /* It was committed or removed between the listing and the read. Only debris is no sign. */
        if (location->entry->has_metadata != ckpt_location_is_complete(location) &&
            !(location->entry->has_metadata && location->is_ours))
            job->activity.has_changed = true;
    }
}

ckpt_status
ckpt_prune_choose(ckpt_prune_run *run, ckpt_error **error)
{
    for (size_t i = 0; i < run->jobs.count; i++)
        attach_readings(run, run->jobs.items[i]);
    ckpt_prune_judge_jobs(run);

    ckpt_status status =
        ckpt_parallel(run->jobs.count, ckpt_prune_width(run), choose_in_job, run, error);
    for (const ckpt_index_node *node = run->readings.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        const ckpt_reading *reading = node->value;

        if (!reading->location || reading->location->kept)
            status = ckpt_prune_keep_references(run, node->key, reading, error);
    }
    return status == CKPT_OK ? pin_locations(run, error) : status;
}

static const char *
judge_item(ckpt_prune_run *run, const ckpt_prune_item *item)
{
    const char *path = item->entry->name;
    const ckpt_prune_location *location = item->location;

    if (!item->job || item->area == CKPT_AREA_CLAIMS)
        return ckpt_prune_unreported;
    if (item->job->spared)
        return item->job->spared;
    if (location && location->kept && ckpt_location_is_complete(location))
        return "it is in a checkpoint that stays";
    if (is_held(run, path))
        return HELD;
    if (item->area == CKPT_AREA_FOREIGN || (item->area == CKPT_AREA_LOCATION && !location))
        return "it is not a checkpoint's state";
    if (is_needed(run, item))
        return ckpt_prune_needed;
    if (location && location->kept)
        return location->kept;

    /* Only shared state has a purge log, by which a saver that wakes up could stop the delete. */
    if (ckpt_path_is_ours(path) && !location && item->area != CKPT_AREA_SHARED)
        return "it is owned by a task";
    if (ckpt_path_is_ours(path) && !location && run->has_old_writer)
        return ckpt_kept_for_writer;
    if (location && run->has_old_metadata && !location->is_ours &&
        !ckpt_location_is_complete(location))
        return "a savepoint of Flink 1.4 or earlier may need it";
    return run->obstacle ? "an obstacle stops all deletion" : NULL;
}

void
ckpt_prune_judge(ckpt_prune_run *run)
{
    ckpt_prune_judge_jobs(run);
    for (size_t i = 0; i < run->item_count; i++) {
        if (ckpt_item_goes(&run->items[i]))
            run->items[i].kept = judge_item(run, &run->items[i]);
    }
}
