#include "checkpoint/collect/prune_scan.h"

#include "checkpoint/collect/prune_heirs.h"
#include "checkpoint/collect/prune_jobs.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/check.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_prune_run *run;
    ckpt_index *readings;
} scan;

/* NULL when out of memory. */
static ckpt_reading *
reading_of(ckpt_index *readings, const char *folder)
{
    ckpt_index_node *node = ckpt_index_add(readings, folder);

    if (node && !node->value)
        node->value = calloc(1, sizeof(ckpt_reading));
    return node ? node->value : NULL;
}

static bool
covers(const char *folder, const char *url)
{
    return ckpt_url_equal(folder, url) || ckpt_url_below(url, folder);
}

static ckpt_status
note_folder(void *context, const ckpt_catalog_entry *entry, const char *url, ckpt_error **error)
{
    const scan *state = context;
    const char *path = covers(url, state->run->url) ? "" : ckpt_url_below(url, state->run->url);
    ckpt_reading *reading = reading_of(state->readings, entry->folder);

    if (!reading)
        return ckpt_no_memory(error);
    reading->is_savepoint |= covers(url, entry->folder);
    if (path)
        ckpt_buffer_add(&reading->folders, path, strlen(path) + 1);
    return ckpt_buffer_check(&reading->folders, error);
}

static ckpt_status
note_object(void *context, const ckpt_catalog_entry *entry, const char *url, ckpt_error **error)
{
    const scan *state = context;
    const ckpt_listing *listing = &state->run->marks.candidates.listing;
    const char *path = ckpt_url_below(url, state->run->url);
    const ckpt_entry *object = path ? ckpt_listing_find(listing, path) : NULL;
    ckpt_reading *reading = reading_of(state->readings, entry->folder);
    size_t *slot = reading && object ? ckpt_array_push(&reading->objects) : NULL;

    if (!reading || (object && !slot))
        return ckpt_no_memory(error);
    if (object)
        *slot = (size_t)(object - listing->entries.items);
    if (object && object->is_archived && !reading->damage)
        ckpt_error_set_at(&reading->damage, CKPT_DAMAGED, url, "is in an archive storage class");
    reading->needs_check |= !object || object->time_us > entry->committed_us;

    /* A link, a mount or a copy can give the same file another URL. */
    if (!ckpt_url_below(url, entry->job))
        ckpt_buffer_add(&reading->names, ckpt_url_name(url), strlen(ckpt_url_name(url)) + 1);
    return ckpt_buffer_check(&reading->names, error);
}

static ckpt_status
note_checkpoint(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                bool are_known, bool has_vanished, ckpt_error **error)
{
    const scan *state = context;
    ckpt_reading *reading = reading_of(state->readings, entry->folder);

    if (!reading)
        return ckpt_no_memory(error);
    reading->is_complete = stored->complete && !has_vanished;
    reading->is_known = are_known;
    reading->is_savepoint |= stored->has_manifest && stored->manifest.savepoint;
    reading->is_ours =
        stored->has_manifest || stored->damage || (stored->has_metadata && !stored->complete);
    reading->needs_check =
        stored->has_manifest && (reading->needs_check || ckpt_metadata_is_in_doubt(stored));
    reading->metadata = stored->metadata;
    return CKPT_OK;
}

static ckpt_status
add_heirs(void *context, ckpt_index *jobs, ckpt_error **error)
{
    ckpt_prune_run *run = ((const scan *)context)->run;
    ckpt_status status = CKPT_OK;

    if (!run->items) {
        uint64_t age_ms = ckpt_min(run->collection->grace_ms, INT64_MAX / 2000);

        run->cutoff_us = run->collection->flags & CKPT_COLLECT_NO_GRACE
                             ? INT64_MAX
                             : run->marks.candidates.listing.store_time_us - (int64_t)age_ms * 1000;
        if ((status = ckpt_prune_find_jobs(run, error)) == CKPT_OK)
            ckpt_prune_judge_jobs(run);
    }
    return status == CKPT_OK ? ckpt_prune_find_heirs(run, jobs, error) : status;
}

static ckpt_status
take_obstacles(const scan *state, const ckpt_marks *marks, ckpt_error **error)
{
    for (size_t i = 0; i < marks->obstacles.count; i++) {
        const ckpt_obstacle *obstacle = &marks->obstacles.items[i];
        ckpt_reading *reading = reading_of(state->readings, obstacle->url);

        if (!reading)
            return ckpt_no_memory(error);
        ckpt_error_copy(obstacle->error, &reading->damage);
        reading->is_known &= obstacle->error->status == CKPT_DAMAGED;
    }
    return CKPT_OK;
}

static void
take_writers(ckpt_prune_run *run, const ckpt_marks *marks)
{
    for (size_t i = 0; i < marks->writers.count; i++) {
        const ckpt_live_writer *writer = &marks->writers.items[i];
        ckpt_prune_job *job = ckpt_prune_job_at(run, writer->job);

        if (writer->claim.state != CKPT_CLAIM_HELD)
            continue;
        run->has_writer = true;
        run->has_old_writer |= !writer->claim.has_epoch && !writer->is_scanned;
        if (job)
            job->has_live_claim = true;
    }
}

static ckpt_status
run_scan(ckpt_prune_run *run, ckpt_marks *marks, ckpt_index *readings, ckpt_error **error)
{
    scan state = {run, readings};
    const ckpt_scan_watcher watcher = {&state, note_object, note_folder, note_checkpoint,
                                       add_heirs};

    *marks = (ckpt_marks){.storage = run->storage,
                          .url = run->url,
                          .collection = run->collection,
                          .deadline = run->deadline,
                          .watcher = &watcher};
    ckpt_status status = ckpt_marks_scan(marks, error);
    marks->watcher = NULL;
    if (status != CKPT_OK)
        return status;
    take_writers(run, marks);
    return take_obstacles(&state, marks, error);
}

ckpt_status
ckpt_prune_scan(ckpt_prune_run *run, ckpt_error **error)
{
    return run_scan(run, &run->marks, &run->readings, error);
}

static ckpt_status
put_keys(ckpt_index *set, const ckpt_buffer *keys, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t at = 0; status == CKPT_OK && at < keys->length; at += strlen(keys->data + at) + 1)
        status = ckpt_index_put_key(set, keys->data + at, error);
    return status;
}

ckpt_status
ckpt_prune_keep_references(ckpt_prune_run *run, const char *folder, const ckpt_reading *reading,
                           ckpt_error **error)
{
    ckpt_status status = put_keys(&run->needed_names, &reading->names, error);

    for (size_t i = 0; i < reading->objects.count; i++)
        run->items[reading->objects.items[i]].is_needed = true;
    if (status == CKPT_OK && reading->damage && !reading->is_known)
        status = ckpt_prune_add_obstacle(run, folder, reading->damage, error);
    return status == CKPT_OK ? put_keys(&run->held_folders, &reading->folders, error) : status;
}

ckpt_status
ckpt_prune_add_obstacle(ckpt_prune_run *run, const char *url, const ckpt_error *cause,
                        ckpt_error **error)
{
    if (!run->obstacle || (run->obstacle->status != CKPT_DAMAGED && cause->status == CKPT_DAMAGED))
        ckpt_error_copy(cause, &run->obstacle);
    return ckpt_index_put_key(&run->obstacles, url, error);
}

ckpt_status
ckpt_prune_scan_again(ckpt_prune_run *run, ckpt_error **error)
{
    ckpt_marks marks;
    ckpt_index readings = {0};
    ckpt_status status = run_scan(run, &marks, &readings, error);

    for (const ckpt_index_node *node = readings.head.next[0]; status == CKPT_OK && node;
         node = node->next[0])
        status = ckpt_prune_keep_references(run, node->key, node->value, error);
    for (size_t i = 0; status == CKPT_OK && i < marks.candidates.entries.count; i++) {
        const ckpt_catalog_entry *entry = &marks.candidates.entries.items[i];
        const char *path = ckpt_url_below(entry->folder, run->url);

        if (entry->id < 0)
            status = ckpt_index_put_key(&run->held_folders, path ? path : "", error);
    }
    if (status == CKPT_OK)
        ckpt_prune_notice_changes(run, &marks.candidates.listing, &marks.uploads);
    ckpt_readings_clear(&readings);
    ckpt_marks_clear(&marks);
    return status;
}

ckpt_status
ckpt_prune_look_again(ckpt_prune_run *run, ckpt_error **error)
{
    ckpt_store *store = run->storage->store;
    ckpt_listing objects = {0};
    ckpt_listing uploads = {0};
    ckpt_status status =
        ckpt_folder_list(store, run->url, CKPT_LIST_TREE, &objects, run->deadline, error);

    if (status == CKPT_OK)
        status =
            ckpt_folder_list_uploads(store, run->url, &objects, &uploads, run->deadline, error);
    if (status == CKPT_OK)
        ckpt_prune_notice_changes(run, &objects, &uploads);
    ckpt_listing_clear(&uploads);
    ckpt_listing_clear(&objects);
    return status;
}

void
ckpt_readings_clear(ckpt_index *readings)
{
    for (const ckpt_index_node *node = readings->head.next[0]; node; node = node->next[0]) {
        ckpt_reading *reading = node->value;

        if (!reading)
            continue;
        ckpt_error_free(reading->damage);
        free(reading->objects.items);
        ckpt_buffer_free(&reading->names);
        ckpt_buffer_free(&reading->folders);
    }
    ckpt_index_clear(readings, true);
}
