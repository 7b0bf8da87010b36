#include "checkpoint/collect/usage.h"

#include "checkpoint/collect/scan.h"
#include "checkpoint/collect/usage_jobs.h"
#include "checkpoint/collect/usage_loans.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* Makes it if it is new. NULL when out of memory. */
static ckpt_ledger_checkpoint *
checkpoint_of(ckpt_ledger *ledger, const ckpt_catalog_entry *entry)
{
    ckpt_index_node *node = ckpt_index_add(&ledger->checkpoints, entry->folder);
    ckpt_ledger_checkpoint *checkpoint = node ? node->value : NULL;

    if (node && !checkpoint && (node->value = checkpoint = malloc(sizeof *checkpoint)))
        *checkpoint = (ckpt_ledger_checkpoint){.folder = node->key, .id = entry->id};
    return checkpoint;
}

static ckpt_status
note_reference(void *context, const ckpt_catalog_entry *entry, const char *url, ckpt_error **error)
{
    ckpt_ledger *ledger = context;
    const ckpt_listing *objects = &ledger->sweep.marks.candidates.listing;
    const char *name = ckpt_url_below(url, ledger->sweep.marks.url);
    const ckpt_entry *object = name ? ckpt_listing_find(objects, name) : NULL;

    if (!object)
        return CKPT_OK;

    ckpt_ledger_checkpoint *checkpoint = checkpoint_of(ledger, entry);
    size_t *position = checkpoint ? ckpt_array_push(&checkpoint->references) : NULL;
    if (!position)
        return ckpt_no_memory(error);
    *position = (size_t)(object - objects->entries.items);
    return CKPT_OK;
}

static ckpt_status
note_checkpoint(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                bool are_known, bool has_vanished, ckpt_error **error)
{
    ckpt_ledger_checkpoint *checkpoint = checkpoint_of(context, entry);

    if (!checkpoint)
        return ckpt_no_memory(error);
    checkpoint->committed_us = entry->committed_us ? entry->committed_us : stored->metadata.time_us;
    checkpoint->is_complete = stored->complete && !has_vanished;
    checkpoint->is_intact = are_known;
    return CKPT_OK;
}

static void
note_obstacles(ckpt_ledger *ledger)
{
    const ckpt_marks *marks = &ledger->sweep.marks;

    for (size_t i = 0; i < marks->obstacles.count; i++) {
        ckpt_ledger_checkpoint *checkpoint =
            ckpt_index_get(&ledger->checkpoints, marks->obstacles.items[i].url);

        if (checkpoint)
            checkpoint->is_intact = false;
    }
}

/* Finds the incomplete checkpoints that the collector would dispose. */
static ckpt_status
classify_locations(ckpt_ledger *ledger, ckpt_error **error)
{
    ckpt_sweep *sweep = &ledger->sweep;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < sweep->marks.candidates.entries.count; i++) {
        const ckpt_catalog_entry *entry = &sweep->marks.candidates.entries.items[i];
        const ckpt_folder_marks *folder = ckpt_index_get(&sweep->marks.folders, entry->folder);
        ckpt_ledger_checkpoint *checkpoint = checkpoint_of(ledger, entry);
        ckpt_contents inside;

        if (!checkpoint)
            return ckpt_no_memory(error);
        if (folder && !folder->complete &&
            (status = ckpt_find_contents(sweep, entry, &inside, error)) == CKPT_OK)
            checkpoint->is_garbage =
                ckpt_classify_location(sweep, entry, folder, &inside) == ckpt_verdict_garbage;
    }
    return status;
}

/* A folder with any other name and a `_metadata` that nobody can read may be anything. */
static bool
is_savepoint(const ckpt_ledger_checkpoint *checkpoint)
{
    return checkpoint->id < 0 &&
           (checkpoint->is_intact || ckpt_is_savepoint_name(ckpt_url_name(checkpoint->folder)));
}

static void
rank_checkpoint(ckpt_ledger *ledger, const ckpt_ledger_checkpoint *checkpoint)
{
    const ckpt_folder_marks *folder =
        ckpt_index_get(&ledger->sweep.marks.folders, checkpoint->folder);
    ckpt_ledger_job *job = checkpoint->job;

    if (!job || !checkpoint->is_complete)
        return;
    job->has_state_outside |= folder->has_state_outside;
    job->savepoints += is_savepoint(checkpoint);
    if (checkpoint->id < 0)
        return;
    job->checkpoints++;
    if (!job->latest || checkpoint->id > job->latest->id)
        job->latest = checkpoint;
    if (checkpoint->is_intact && !folder->needs_archived &&
        (!job->sound || checkpoint->id > job->sound->id))
        job->sound = checkpoint;
}

/* The use of an object of `job` that a complete checkpoint needs. */
static int
use_by(const ckpt_ledger_checkpoint *checkpoint, const ckpt_ledger_job *job)
{
    if (checkpoint->job != job)
        return CKPT_USE_LENT;
    if (checkpoint->id < 0)
        return is_savepoint(checkpoint) ? CKPT_USE_SAVEPOINTS : CKPT_USE_OTHER;
    return checkpoint == job->latest ? CKPT_USE_LATEST : CKPT_USE_OLDER;
}

static ckpt_status
note_needs(ckpt_ledger *ledger, ckpt_error **error)
{
    const ckpt_listing *objects = &ledger->sweep.marks.candidates.listing;
    const ckpt_ledger_job **owners = calloc(objects->entries.count + 1, sizeof(ckpt_ledger_job *));
    ckpt_status status = owners ? CKPT_OK : ckpt_no_memory(error);
    ckpt_ledger_place place;

    for (size_t i = 0; status == CKPT_OK && i < objects->entries.count; i++) {
        status = ckpt_ledger_locate(ledger, &objects->entries.items[i], &place, error);
        if (status == CKPT_OK)
            owners[i] = place.job;
    }
    for (const ckpt_index_node *node = ledger->checkpoints.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        const ckpt_ledger_checkpoint *checkpoint = node->value;

        for (size_t i = 0; checkpoint->is_complete && i < checkpoint->references.count; i++) {
            size_t position = checkpoint->references.items[i];
            ledger->needed_by[position] |= (uint8_t)(1 << use_by(checkpoint, owners[position]));
        }
    }
    free((void *)owners);
    return status;
}

/* Whether a purge would spare the shared object at the sweep's URL, which the collector's rules
 * call garbage. It spares what was written for a claim that has no checkpoint and stays. */
static bool
is_spared_by_purge(ckpt_ledger *ledger, const ckpt_ledger_place *place)
{
    ckpt_marks *marks = &ledger->sweep.marks;
    const char *url = ledger->sweep.url.data;
    const char *name = ckpt_url_name(url);
    char prefix[CKPT_LONGEST_URL];

    if (!ckpt_name_is_ours(name))
        return false;
    if (place->job->has_unread_borrower)
        return true;
    (void)snprintf(prefix, sizeof prefix, "%.*s" CKPT_CHECKPOINT_PREFIX, (int)(place->in_job - url),
                   url);
    for (const ckpt_index_node *node = ckpt_index_seek(&marks->folders, prefix);
         node && ckpt_starts_with(node->key, prefix); node = node->next[0]) {
        const ckpt_folder_marks *folder = node->value;
        if (folder->complete || !(folder->claim_is_live || ckpt_claim_is_taken(&folder->abandoned)))
            continue;

        const ckpt_ledger_checkpoint *checkpoint = ckpt_index_get(&ledger->checkpoints, node->key);
        if (checkpoint && !checkpoint->is_garbage && ckpt_name_has_id(name, checkpoint->id))
            return true;
    }
    return false;
}

/* The use of the object at `position`, whose URL the sweep has. */
static int
use_of(ckpt_ledger *ledger, size_t position, const ckpt_ledger_place *place)
{
    ckpt_sweep *sweep = &ledger->sweep;
    const ckpt_entry *object = &sweep->marks.candidates.listing.entries.items[position];
    const ckpt_ledger_checkpoint *checkpoint = place->checkpoint;

    for (int use = 0; use < CKPT_USE_COUNT; use++) {
        if (ledger->needed_by[position] & (1 << use))
            return use;
    }
    if (ckpt_is_folder_marker(sweep->url.data) || ckpt_is_upload_record(sweep->url.data))
        return CKPT_USE_OTHER;
    if (checkpoint && checkpoint->is_complete)
        return use_by(checkpoint, place->job);
    if (checkpoint && !ckpt_is_location_path(place->in_checkpoint))
        return CKPT_USE_OTHER;
    if (checkpoint)
        return checkpoint->is_garbage ? CKPT_USE_GARBAGE : CKPT_USE_HELD;

    /* Only the manifest of an unfinished save can have marked it. */
    if (sweep->marks.referenced[position])
        return CKPT_USE_HELD;
    if (!ckpt_starts_with(place->in_job, CKPT_SHARED "/") ||
        !ckpt_is_shared_path(place->in_job + strlen(CKPT_SHARED "/")))
        return CKPT_USE_OTHER;
    return ckpt_classify_key(sweep, false, object->time_us) == ckpt_verdict_garbage &&
                   !is_spared_by_purge(ledger, place)
               ? CKPT_USE_GARBAGE
               : CKPT_USE_HELD;
}

static ckpt_status
count_entries(ckpt_ledger *ledger, const ckpt_listing *listing, ckpt_error **error)
{
    bool are_uploads = listing == &ledger->sweep.marks.uploads;

    for (size_t i = 0; i < listing->entries.count; i++) {
        const ckpt_entry *entry = &listing->entries.items[i];
        ckpt_ledger_place place;
        ckpt_status status = ckpt_ledger_locate(ledger, entry, &place, error);
        if (status != CKPT_OK)
            return status;

        int use = are_uploads ? CKPT_USE_UPLOADS : use_of(ledger, i, &place);
        place.job->bytes[use] += entry->size;
        place.job->objects[use]++;
        if (entry->time_us > place.job->written_us)
            place.job->written_us = entry->time_us;
    }
    return CKPT_OK;
}

static ckpt_status
fill_ledger(ckpt_ledger *ledger, ckpt_error **error)
{
    ckpt_marks *marks = &ledger->sweep.marks;
    ckpt_status status = ckpt_marks_scan(marks, error);

    if (status == CKPT_OK &&
        !(ledger->needed_by = calloc(marks->candidates.listing.entries.count + 1, 1)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = classify_locations(ledger, error);
    if (status == CKPT_OK)
        status = ckpt_ledger_find_jobs(ledger, error);
    if (status != CKPT_OK)
        return status;

    note_obstacles(ledger);
    for (const ckpt_index_node *node = ledger->checkpoints.head.next[0]; node; node = node->next[0])
        rank_checkpoint(ledger, node->value);
    status = note_needs(ledger, error);
    if (status == CKPT_OK)
        status = ckpt_ledger_find_loans(ledger, error);
    if (status == CKPT_OK)
        status = count_entries(ledger, &marks->candidates.listing, error);
    if (status == CKPT_OK)
        status = count_entries(ledger, &marks->uploads, error);
    return status;
}

static void
report(const ckpt_ledger *ledger, const ckpt_usage *usage)
{
    const ckpt_marks *marks = &ledger->sweep.marks;

    for (const ckpt_index_node *node = ledger->jobs.head.next[0]; node; node = node->next[0]) {
        const ckpt_ledger_job *job = node->value;
        ckpt_job_usage found = {
            .size = sizeof found,
            .url = node->key,
            .kind = job->kind,
            .has_state_outside = job->has_state_outside,
            .use_count = CKPT_USE_COUNT,
            .bytes = job->bytes,
            .objects = job->objects,
            .checkpoints = job->checkpoints,
            .savepoints = job->savepoints,
            .now_ms = marks->candidates.listing.store_time_us / 1000,
            .written_ms = job->written_us / 1000,
            .latest_id = job->latest ? job->latest->id : -1,
            .sound_id = job->sound ? job->sound->id : -1,
            .sound_pointer = job->sound ? job->sound->folder : NULL,
            .sound_ms = job->sound ? job->sound->committed_us / 1000 : 0,
        };

        usage->visit(usage->context, &found);
    }
    for (size_t i = 0; usage->report && i < marks->obstacles.count; i++) {
        const ckpt_obstacle *obstacle = &marks->obstacles.items[i];
        ckpt_finding finding = {.size = sizeof finding,
                                .url = obstacle->url,
                                .kind = CKPT_FOUND_OBSTACLE,
                                .reason = obstacle->error->message};

        usage->report(usage->context, &finding);
    }
}

static void
clear_ledger(ckpt_ledger *ledger)
{
    for (ckpt_index_node *node = ledger->checkpoints.head.next[0]; node; node = node->next[0]) {
        if (node->value)
            free(((ckpt_ledger_checkpoint *)node->value)->references.items);
    }
    ckpt_index_clear(&ledger->checkpoints, true);
    ckpt_index_clear(&ledger->jobs, true);
    ckpt_index_clear(&ledger->homes, false);
    free(ledger->needed_by);
    ckpt_buffer_free(&ledger->sweep.url);
    ckpt_marks_clear(&ledger->sweep.marks);
}

ckpt_status
ckpt_measure_usage(ckpt_storage *storage, const char *url, const ckpt_usage *usage,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_collection collection = {
        .size = sizeof collection, .context = usage->context, .references = usage->references};
    ckpt_ledger ledger = {.sweep.cutoff_us = INT64_MAX};
    const ckpt_scan_watcher watcher = {
        .context = &ledger, .object = note_reference, .checkpoint = note_checkpoint};

    ledger.sweep.marks = (ckpt_marks){
        .storage = storage,
        .url = url,
        .collection = &collection,
        .deadline = deadline,
        .watcher = &watcher,
        .tolerates_denial = true,
        .seeks_heirs = true,
        .skips_uploads = usage->flags & CKPT_USAGE_NO_UPLOADS,
    };

    ckpt_status status = fill_ledger(&ledger, error);
    if (status == CKPT_OK)
        report(&ledger, usage);
    clear_ledger(&ledger);
    return status;
}
