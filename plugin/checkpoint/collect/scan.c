#include "checkpoint/collect/scan.h"

#include "checkpoint/claim/claim.h"
#include "checkpoint/collect/denial.h"
#include "checkpoint/collect/references.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PASSES = 8 };

/* The highest unclaimed checkpoint that has vanished from a job during the scan. */
typedef struct {
    int64_t id;
    bool needs_successor_check;
} vanished_checkpoint;

typedef struct {
    ckpt_marks *marks;
    ckpt_index *vanished; /* The vanished_checkpoint of each job; kept across passes. */
    ckpt_catalog catalog;
    bool saw_vanishing;
    ckpt_index read;           /* The folders of the complete checkpoints marked in this pass. */
    ckpt_index jobs_to_rescan; /* Jobs that may have an unclaimed checkpoint not yet marked. */
} pass;

/* The value under `key`, made zeroed if it is new. NULL when out of memory. */
static void *
entry_of(ckpt_index *index, const char *key, size_t size)
{
    ckpt_index_node *node = ckpt_index_add(index, key);

    if (node && !node->value)
        node->value = calloc(1, size);
    return node ? node->value : NULL;
}

static ckpt_status
add_obstacle(ckpt_marks *marks, const char *url, const char *reason, const ckpt_error *cause,
             ckpt_error **error)
{
    ckpt_obstacle *obstacle = ckpt_array_push(&marks->obstacles);

    if (!obstacle || !(obstacle->url = strdup(url)))
        return ckpt_no_memory(error);
    obstacle->reason = reason;
    ckpt_error_copy(cause, &obstacle->error);
    return CKPT_OK;
}

/* If the scan tolerates denial, turns a `status` of CKPT_DENIED into an obstacle. */
static ckpt_status
pass_over_denial(ckpt_marks *marks, ckpt_status status, ckpt_error **error)
{
    if (status != CKPT_DENIED || !marks->tolerates_denial)
        return status;

    ckpt_error *cause = *error;
    *error = NULL;
    status = add_obstacle(marks, cause->details.url ? cause->details.url : marks->url,
                          "it cannot be read", cause, error);
    ckpt_error_free(cause);
    return status;
}

static void
clear_obstacles(ckpt_marks *marks)
{
    while (marks->obstacles.count > 0) {
        ckpt_obstacle *obstacle = &marks->obstacles.items[--marks->obstacles.count];
        free(obstacle->url);
        ckpt_error_free(obstacle->error);
    }
}

/* Whether the entry looks like a checkpoint of a writer that takes no claims. */
static bool
is_unclaimed(const ckpt_marks *marks, const ckpt_catalog_entry *entry)
{
    return marks->collection->references && entry->id >= 0 && entry->has_metadata &&
           !entry->has_manifest;
}

static ckpt_status
note_unclaimed_vanishing(pass *state, const ckpt_catalog_entry *entry, ckpt_error **error)
{
    bool is_first = !ckpt_index_get(state->vanished, entry->job);
    vanished_checkpoint *last = entry_of(state->vanished, entry->job, sizeof *last);

    if (!last)
        return ckpt_no_memory(error);
    if (is_first || entry->id > last->id)
        *last = (vanished_checkpoint){entry->id, true};
    return ckpt_index_put_key(&state->jobs_to_rescan, entry->job, error);
}

/* If a job's newest checkpoint vanished, a job that the listing missed may have adopted its files.
 * Ask for one more pass over all jobs. */
static void
check_successor(pass *state, const char *job)
{
    const ckpt_job_marks *marked = ckpt_index_get(&state->marks->jobs, job);
    vanished_checkpoint *last = ckpt_index_get(state->vanished, job);

    if (last && last->needs_successor_check) {
        last->needs_successor_check = false;
        state->saw_vanishing |= !marked || marked->newest_us == 0 || marked->highest_id < last->id;
    }
}

static ckpt_status
note_vanishing(pass *state, const ckpt_catalog_entry *entry, ckpt_error **error)
{
    if (is_unclaimed(state->marks, entry))
        return note_unclaimed_vanishing(state, entry, error);
    state->saw_vanishing = true;
    return CKPT_OK;
}

static void
note_progress(ckpt_job_marks *job, const ckpt_catalog_entry *entry, const ckpt_stored *stored)
{
    int64_t committed_us = entry->committed_us ? entry->committed_us : stored->metadata.time_us;

    if (!job->oldest_us || committed_us < job->oldest_us)
        job->oldest_us = committed_us;
    job->newest_us = committed_us > job->newest_us ? committed_us : job->newest_us;
    job->highest_id = entry->id > job->highest_id ? entry->id : job->highest_id;
}

/* `job` is NULL unless the checkpoint is a complete `chk-<id>`, which counts as its progress. */
static ckpt_status
mark_references(pass *state, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                ckpt_folder_marks *folder, ckpt_job_marks *job, ckpt_error **error)
{
    ckpt_marking found = {0};
    ckpt_status status =
        ckpt_mark_references(state->marks, &state->catalog.listing, entry, stored, &found, error);

    const ckpt_scan_watcher *watcher = state->marks->watcher;
    if (status == CKPT_OK && watcher)
        status = watcher->checkpoint(watcher->context, entry, stored, found.are_known,
                                     found.has_vanished, error);

    /* A checkpoint that vanished unread must not count as the job's newest: the older state that it
     * referenced is unmarked, and would look like garbage. */
    if (job && !found.has_vanished)
        note_progress(job, entry, stored);
    folder->has_state_outside = found.has_state_outside;
    folder->needs_archived = found.needs_archived || stored->metadata.is_archived;
    if (status == CKPT_OK && found.obstacle)
        status = add_obstacle(state->marks, entry->folder, found.obstacle, found.cause, error);
    else if (status == CKPT_OK && stored->has_manifest && found.are_known)
        memcpy(folder->writer, stored->manifest.token, sizeof folder->writer);

    if (status == CKPT_OK && (found.has_vanished || (entry->has_metadata && !stored->has_metadata)))
        status = note_vanishing(state, entry, error);
    else if (status == CKPT_OK && stored->complete && state->marks->collection->references)
        status = ckpt_index_put_key(&state->read, entry->folder, error);
    ckpt_error_free(found.cause);
    return status;
}

static ckpt_status
visit(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
      ckpt_error **error)
{
    pass *state = context;
    ckpt_folder_marks *folder = entry_of(&state->marks->folders, entry->folder, sizeof *folder);

    (void)stop;
    if (!folder)
        return ckpt_no_memory(error);
    if (ckpt_index_get(&state->read, entry->folder))
        return CKPT_OK;
    folder->complete = stored->complete;
    folder->is_declared = stored->manifest.declared;
    for (size_t i = 0; i < stored->manifest.references.count; i++)
        state->marks->has_borrower |= stored->manifest.references.items[i].path != NULL;

    /* Only `chk-<id>` folders show a job's progress; savepoints and renamed copies do not. */
    ckpt_job_marks *job = NULL;
    if (stored->complete && entry->id >= 0 &&
        !(job = entry_of(&state->marks->jobs, entry->job, sizeof *job)))
        return ckpt_no_memory(error);
    return mark_references(state, entry, stored, folder, job, error);
}

static ckpt_status
visit_all(void *context, const ckpt_catalog *catalog, ckpt_error **error)
{
    const ckpt_marks *marks = ((pass *)context)->marks;

    return ckpt_catalog_visit(marks->storage->store, catalog, visit, context, marks->deadline,
                              error);
}

/* Lists and marks one job until two rounds in a row see nothing vanish, since one listing can miss
 * both a deleted checkpoint and its successor. Only this job is listed: in a busy bucket, listing
 * everything again would never settle. */
static ckpt_status
rescan_job(pass *state, const char *job, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    ckpt_status status = CKPT_OK;
    int stable_rounds = 0;

    for (int rounds = 0; status == CKPT_OK && stable_rounds < 2 && rounds < MAX_PASSES; rounds++) {
        ckpt_catalog checkpoints = {0};

        ckpt_index_remove(&state->jobs_to_rescan, job);
        status =
            ckpt_catalog_load_job(marks->storage->store, job, &checkpoints, marks->deadline, error);
        if (status == CKPT_OK)
            status = ckpt_catalog_visit(marks->storage->store, &checkpoints, visit, state,
                                        marks->deadline, error);
        stable_rounds = ckpt_index_remove(&state->jobs_to_rescan, job) ? 0 : stable_rounds + 1;
        ckpt_catalog_clear(&checkpoints);
    }
    state->saw_vanishing |= stable_rounds < 2;
    check_successor(state, job);
    return status;
}

/* Queues the Flink jobs beside marks->url for scanning. A job restored from this one lies next to
 * it, and may still use its files. */
static ckpt_status
add_neighbours(pass *state, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    ckpt_listing children = {0};
    char *parent = ckpt_url_parent(marks->url);
    ckpt_status status = parent
                             ? ckpt_folder_list(marks->storage->store, parent, CKPT_LIST_CHILDREN,
                                                &children, marks->deadline, error)
                             : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < children.entries.count; i++) {
        const char *name = children.entries.items[i].name;
        char *job = ckpt_format("%s/%.*s", parent, (int)strcspn(name, "/"), name);

        if (!job)
            status = ckpt_no_memory(error);
        else if (ckpt_ends_with(name, "/") && ckpt_is_flink_job_id(ckpt_url_name(job)))
            status = ckpt_index_put_key(&state->jobs_to_rescan, job, error);
        free(job);
    }
    ckpt_listing_clear(&children);
    free(parent);
    return status;
}

static ckpt_status
rescan_unclaimed_jobs(pass *state, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    bool is_unclaimed_job = marks->seeks_heirs && !ckpt_index_get(&marks->jobs, marks->url);
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < marks->candidates.entries.count; i++) {
        if (!is_unclaimed(marks, &entries[i]))
            continue;
        is_unclaimed_job |= strcmp(entries[i].job, marks->url) == 0;
        if (!ckpt_index_get(&state->read, entries[i].folder))
            status = note_unclaimed_vanishing(state, &entries[i], error);
    }
    if (status == CKPT_OK && is_unclaimed_job && ckpt_is_flink_job_id(ckpt_url_name(marks->url)))
        status = add_neighbours(state, error);
    if (status == CKPT_OK && marks->watcher && marks->watcher->add_jobs)
        status = marks->watcher->add_jobs(marks->watcher->context, &state->jobs_to_rescan, error);

    for (const ckpt_index_node *next;
         status == CKPT_OK && (next = ckpt_index_seek(&state->jobs_to_rescan, ""));) {
        char *job = strdup(next->key);

        status = job ? rescan_job(state, job, error) : ckpt_no_memory(error);
        free(job);
    }
    return status;
}

static ckpt_status
mark_checkpoints(ckpt_marks *marks, int64_t *began_us, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    ckpt_index vanished = {0};
    bool again = true;

    for (int passes = 0; status == CKPT_OK && again && passes < MAX_PASSES; passes++) {
        pass state = {.marks = marks, .vanished = &vanished};

        state.catalog.reads_foreign = marks->collection->references != NULL;
        clear_obstacles(marks);
        status = ckpt_catalog_load(marks->storage->store, marks->url, &state.catalog,
                                   marks->deadline, error);
        if (status == CKPT_OK)
            status = marks->tolerates_denial ? ckpt_visit_despite_denial(&state.catalog, visit_all,
                                                                         visit, &state, error)
                                             : visit_all(&state, &state.catalog, error);
        if (status == CKPT_OK)
            status = pass_over_denial(marks, rescan_unclaimed_jobs(&state, error), error);
        *began_us = state.catalog.listing.store_time_us;
        again = state.saw_vanishing && !marks->only_in;
        ckpt_index_clear(&state.read, false);
        ckpt_index_clear(&state.jobs_to_rescan, false);
        ckpt_catalog_clear(&state.catalog);
    }
    ckpt_index_clear(&vanished, true);
    if (status == CKPT_OK && again)
        status =
            add_obstacle(marks, marks->url, "its checkpoints vanish faster than they can be read",
                         &(ckpt_error){.status = CKPT_CONFLICT,
                                       .message = "checkpoints kept vanishing; try again"},
                         error);
    return status;
}

static void
clear_writers(ckpt_marks *marks)
{
    while (marks->writers.count > 0)
        free(marks->writers.items[--marks->writers.count].job);
}

/* Decides whether a claim is live. A holder writes its manifest before its lease ends. So if the
 * lease had expired by `began_us`, when the marking began, anything that the holder may still
 * commit has been marked. */
static ckpt_status
classify_claim(ckpt_marks *marks, const ckpt_catalog_entry *entry, const ckpt_claim *claim,
               int64_t began_us, ckpt_error **error)
{
    ckpt_folder_marks *folder = entry_of(&marks->folders, entry->folder, sizeof *folder);

    if (!folder)
        return ckpt_no_memory(error);
    if (ckpt_claim_is_abandoned(marks->storage, claim, entry->renewed_us, began_us)) {
        folder->abandoned = *claim;
        return CKPT_OK;
    }

    /* A claim released or deleted since the listing counts as live: a saver that claimed after the
     * listing may be reusing state from its checkpoint. A steady job always has a deferred claim,
     * and its next checkpoints have claims of their own. */
    bool is_scanned = ckpt_same_writer(folder->writer, claim->token);
    folder->claim_is_live = true;
    marks->has_old_writer |= claim->token[0] && !claim->has_epoch;
    marks->has_unscanned_writer |= !is_scanned && !claim->is_deferred;
    if (folder->complete || !claim->token[0] || claim->state == CKPT_CLAIM_DISPOSING)
        return CKPT_OK;

    ckpt_live_writer *writer = ckpt_array_push(&marks->writers);
    if (!writer)
        return ckpt_no_memory(error);
    *writer =
        (ckpt_live_writer){strdup(entry->job), entry->id, entry->claimed_us, *claim, is_scanned};
    return writer->job ? CKPT_OK : ckpt_no_memory(error);
}

static ckpt_status
remember_claim(ckpt_index *known, const char *folder, const ckpt_claim *claim, ckpt_error **error)
{
    ckpt_claim *kept = entry_of(known, folder, sizeof *kept);

    if (!kept)
        return ckpt_no_memory(error);
    *kept = *claim;
    return CKPT_OK;
}

/* `known` keeps the claims by folder, so that a second call reads only those that have changed. */
static ckpt_status
classify_claims(ckpt_marks *marks, int64_t began_us, ckpt_index *known, size_t *count,
                ckpt_error **error)
{
    ckpt_catalog catalog = {0};
    ckpt_claim *claims = NULL;
    ckpt_status status =
        ckpt_catalog_load(marks->storage->store, marks->url, &catalog, marks->deadline, error);

    *count = 0;
    clear_writers(marks);
    if (status == CKPT_OK)
        status = ckpt_catalog_update_claims(marks->storage->store, &catalog, known, &claims,
                                            marks->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < catalog.entries.count; i++) {
        if (!catalog.entries.items[i].claimed_us)
            continue;
        ++*count;
        status = classify_claim(marks, &catalog.entries.items[i], &claims[i], began_us, error);
        if (status == CKPT_OK && !marks->only_in)
            status = remember_claim(known, catalog.entries.items[i].folder, &claims[i], error);
    }
    free(claims);
    ckpt_catalog_clear(&catalog);
    return status;
}

ckpt_status
ckpt_marks_scan(ckpt_marks *marks, ckpt_error **error)
{
    const ckpt_listing *objects = &marks->candidates.listing;
    int64_t began_us = 0;
    ckpt_index known = {0};
    size_t claims = 0;
    const char *folder = marks->only_in ? marks->only_in : marks->url;
    ckpt_status status = ckpt_catalog_load(marks->storage->store, folder, &marks->candidates,
                                           marks->deadline, error);

    if (status == CKPT_OK && !marks->skips_uploads)
        status = ckpt_folder_list_uploads(marks->storage->store, folder, objects, &marks->uploads,
                                          marks->deadline, error);
    if (status == CKPT_OK &&
        !(marks->referenced = calloc(objects->entries.count + 1, sizeof(bool))))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = mark_checkpoints(marks, &began_us, error);
    if (status == CKPT_OK)
        status = pass_over_denial(marks, classify_claims(marks, began_us, &known, &claims, error),
                                  error);

    /* A listing is not atomic. It can miss both an old claim, deleted before the listing reaches
     * it, and a new claim, created at a key already passed. A second listing sees the new one. */
    if (status == CKPT_OK && claims > 0 && !marks->has_unscanned_writer && !marks->only_in)
        status = classify_claims(marks, began_us, &known, &claims, error);
    ckpt_index_clear(&known, true);
    return status;
}

ckpt_status
ckpt_marks_keep_upload(ckpt_marks *marks, const ckpt_entry *upload, ckpt_error **error)
{
    const ckpt_listing *objects = &marks->candidates.listing;
    char *record = ckpt_upload_record_of(upload->name);

    if (!record)
        return ckpt_no_memory(error);
    const ckpt_entry *entry = ckpt_listing_find(objects, record);
    if (entry)
        marks->referenced[entry - objects->entries.items] = true;
    free(record);
    return CKPT_OK;
}

void
ckpt_marks_clear(ckpt_marks *marks)
{
    clear_obstacles(marks);
    free(marks->obstacles.items);
    clear_writers(marks);
    free(marks->writers.items);
    ckpt_catalog_clear(&marks->candidates);
    ckpt_listing_clear(&marks->uploads);
    free(marks->referenced);
    ckpt_index_clear(&marks->jobs, true);
    ckpt_index_clear(&marks->folders, true);
    ckpt_index_clear(&marks->held_folders, false);
    ckpt_index_clear(&marks->external_names, false);
}
