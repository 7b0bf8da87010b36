#include "checkpoint/collect/scan.h"

#include "checkpoint/claim/claim.h"
#include "checkpoint/collect/references.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PASSES = 8 };

/* The longest that the option allows, for a claim that cannot be understood. */
#define LONGEST_LEASE_MS (7 * 86400000LL)

/* S3 gives its times in whole seconds. */
#define TIME_GRAIN_US 1000000

/* The highest checkpoint with no claim that has vanished from a job. */
typedef struct {
    int64_t id;
    bool awaits_heir;
} departure;

typedef struct {
    ckpt_marks *marks;
    ckpt_index *departures; /* By job, over all passes. */
    ckpt_catalog catalog;
    bool saw_vanishing;
    ckpt_index read;     /* The folders of the complete checkpoints that it has dealt with. */
    ckpt_index restless; /* Jobs that may have a checkpoint with no claim that it has not. */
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
note_departure(pass *state, const ckpt_catalog_entry *entry, ckpt_error **error)
{
    bool is_first = !ckpt_index_get(state->departures, entry->job);
    departure *last = entry_of(state->departures, entry->job, sizeof *last);

    if (!last)
        return ckpt_no_memory(error);
    if (is_first || entry->id > last->id)
        *last = (departure){entry->id, true};
    return ckpt_index_put_key(&state->restless, entry->job, error);
}

/* A checkpoint that went with no successor in its job may have one in any other, which claimed it
 * and which the listing missed. That is worth one more pass over them all. */
static void
seek_heir(pass *state, const char *job)
{
    const ckpt_job_marks *marked = ckpt_index_get(&state->marks->jobs, job);
    departure *last = ckpt_index_get(state->departures, job);

    if (last && last->awaits_heir) {
        last->awaits_heir = false;
        state->saw_vanishing |= !marked || marked->newest_us == 0 || marked->highest_id < last->id;
    }
}

static ckpt_status
note_vanishing(pass *state, const ckpt_catalog_entry *entry, ckpt_error **error)
{
    if (is_unclaimed(state->marks, entry))
        return note_departure(state, entry, error);
    state->saw_vanishing = true;
    return CKPT_OK;
}

static void
note_progress(ckpt_job_marks *job, const ckpt_catalog_entry *entry, const ckpt_stored *stored)
{
    int64_t committed_us = entry->committed_us ? entry->committed_us : stored->metadata.time_us;

    job->newest_us = committed_us > job->newest_us ? committed_us : job->newest_us;
    job->highest_id = entry->id > job->highest_id ? entry->id : job->highest_id;
}

/* `job` is NULL unless the checkpoint tells how far its job has come. */
static ckpt_status
mark_references(pass *state, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                ckpt_folder_marks *folder, ckpt_job_marks *job, ckpt_error **error)
{
    ckpt_marking found = {0};
    ckpt_status status =
        ckpt_mark_references(state->marks, &state->catalog.listing, entry, stored, &found, error);

    /* One whose references were never read must not make older state look like garbage. */
    if (job && !found.has_vanished)
        note_progress(job, entry, stored);
    folder->has_state_outside = found.has_state_outside;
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

    /* Savepoints, and copies under other names, say nothing of how far a job has come. */
    ckpt_job_marks *job = NULL;
    if (stored->complete && entry->id >= 0 &&
        !(job = entry_of(&state->marks->jobs, entry->job, sizeof *job)))
        return ckpt_no_memory(error);
    return mark_references(state, entry, stored, folder, job, error);
}

/* Lists the job until it has come to rest twice in a row: one listing can miss both a checkpoint
 * that goes and its successor. In a busy bucket, listing all of it again would never end. */
static ckpt_status
follow_job(pass *state, const char *job, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    ckpt_status status = CKPT_OK;
    int calm = 0;

    for (int rounds = 0; status == CKPT_OK && calm < 2 && rounds < MAX_PASSES; rounds++) {
        ckpt_catalog checkpoints = {0};

        ckpt_index_remove(&state->restless, job);
        status = ckpt_catalog_load_job(marks->store, job, &checkpoints, marks->deadline, error);
        if (status == CKPT_OK)
            status = ckpt_catalog_visit(marks->store, &checkpoints, visit, state, marks->deadline,
                                        error);
        calm = ckpt_index_remove(&state->restless, job) ? 0 : calm + 1;
        ckpt_catalog_clear(&checkpoints);
    }
    state->saw_vanishing |= calm < 2;
    seek_heir(state, job);
    return status;
}

/* Flink keeps a job beside the one that it was restored from, and may go on using its files. */
static ckpt_status
add_neighbours(pass *state, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    ckpt_listing children = {0};
    char *parent = ckpt_url_parent(marks->url);
    ckpt_status status = parent ? ckpt_folder_list(marks->store, parent, CKPT_LIST_CHILDREN,
                                                   &children, marks->deadline, error)
                                : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < children.entries.count; i++) {
        const char *name = children.entries.items[i].name;
        char *job = ckpt_format("%s/%.*s", parent, (int)strcspn(name, "/"), name);

        if (!job)
            status = ckpt_no_memory(error);
        else if (ckpt_ends_with(name, "/") && ckpt_is_flink_job_id(ckpt_url_name(job)))
            status = ckpt_index_put_key(&state->restless, job, error);
        free(job);
    }
    ckpt_listing_clear(&children);
    free(parent);
    return status;
}

static ckpt_status
follow_unclaimed_jobs(pass *state, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    bool is_unclaimed_job = false;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < marks->candidates.entries.count; i++) {
        if (!is_unclaimed(marks, &entries[i]))
            continue;
        is_unclaimed_job |= strcmp(entries[i].job, marks->url) == 0;
        if (!ckpt_index_get(&state->read, entries[i].folder))
            status = note_departure(state, &entries[i], error);
    }
    if (status == CKPT_OK && is_unclaimed_job && ckpt_is_flink_job_id(ckpt_url_name(marks->url)))
        status = add_neighbours(state, error);

    for (const ckpt_index_node *next;
         status == CKPT_OK && (next = ckpt_index_seek(&state->restless, ""));) {
        char *job = strdup(next->key);

        status = job ? follow_job(state, job, error) : ckpt_no_memory(error);
        free(job);
    }
    return status;
}

static ckpt_status
mark_checkpoints(ckpt_marks *marks, int64_t *began_us, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    ckpt_index departures = {0};
    bool again = true;

    for (int passes = 0; status == CKPT_OK && again && passes < MAX_PASSES; passes++) {
        pass state = {.marks = marks, .departures = &departures};

        clear_obstacles(marks);
        status =
            ckpt_catalog_load(marks->store, marks->url, &state.catalog, marks->deadline, error);
        if (status == CKPT_OK)
            status = ckpt_catalog_visit(marks->store, &state.catalog, visit, &state,
                                        marks->deadline, error);
        if (status == CKPT_OK)
            status = follow_unclaimed_jobs(&state, error);
        *began_us = state.catalog.listing.store_time_us;
        again = state.saw_vanishing;
        ckpt_index_clear(&state.read, false);
        ckpt_index_clear(&state.restless, false);
        ckpt_catalog_clear(&state.catalog);
    }
    ckpt_index_clear(&departures, true);
    if (status == CKPT_OK && again)
        status =
            add_obstacle(marks, marks->url, "its checkpoints vanish faster than they can be read",
                         &(ckpt_error){.status = CKPT_CONFLICT,
                                       .message = "checkpoints kept vanishing; try again"},
                         error);
    return status;
}

/* A holder writes its manifest before its lease ends. So if the lease had ended when the marking
 * began, whatever it may yet commit has been marked. */
static ckpt_status
weigh_claim(ckpt_marks *marks, const ckpt_catalog_entry *entry, const ckpt_op *fetch,
            int64_t began_us, ckpt_error **error)
{
    ckpt_folder_marks *folder = entry_of(&marks->folders, entry->folder, sizeof *folder);
    ckpt_claim claim;
    ckpt_status status = folder ? ckpt_claim_from_op(fetch, &claim, error) : ckpt_no_memory(error);

    if (status != CKPT_OK)
        return status;

    /* One that went since the listing may have served as a base for one that came since. */
    int64_t lease_us = (claim.lease_ms ? (int64_t)claim.lease_ms : LONGEST_LEASE_MS) * 1000;
    int64_t claimed_us =
        fetch->object.time_us > entry->claimed_us ? fetch->object.time_us : entry->claimed_us;
    bool expired =
        claim.state == CKPT_CLAIM_HELD && claimed_us + lease_us + TIME_GRAIN_US < began_us;

    if (expired)
        memcpy(folder->expired_token, claim.token, sizeof folder->expired_token);
    folder->claim_is_live |= !expired;
    marks->saver_at_work |= !expired && !ckpt_same_writer(folder->writer, claim.token);
    return CKPT_OK;
}

static ckpt_status
weigh_claims(ckpt_marks *marks, int64_t began_us, size_t *count, ckpt_error **error)
{
    ckpt_catalog catalog = {0};
    ckpt_status status =
        ckpt_catalog_load(marks->store, marks->url, &catalog, marks->deadline, error);
    ckpt_op *ops = calloc(catalog.entries.count + 1, sizeof *ops);

    *count = 0;
    if (status == CKPT_OK && !ops)
        status = ckpt_no_memory(error);
    for (size_t i = 0; status == CKPT_OK && i < catalog.entries.count; i++) {
        ckpt_catalog_entry *entry = &catalog.entries.items[i];
        if (!entry->claimed_us)
            continue;
        ops[*count] = ckpt_claim_fetch_op(ckpt_claim_url(entry->job, entry->id));
        ops[*count].context = entry;
        if (!ops[(*count)++].url)
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_all(marks->store, ops, *count, marks->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < *count; i++)
        status = weigh_claim(marks, ops[i].context, &ops[i], began_us, error);
    ckpt_ops_release(ops, *count);
    free(ops);
    ckpt_catalog_clear(&catalog);
    return status;
}

ckpt_status
ckpt_marks_scan(ckpt_marks *marks, ckpt_error **error)
{
    const ckpt_listing *objects = &marks->candidates.listing;
    int64_t began_us = 0;
    size_t claims = 0;
    ckpt_status status =
        ckpt_catalog_load(marks->store, marks->url, &marks->candidates, marks->deadline, error);

    if (status == CKPT_OK)
        status = ckpt_folder_list_uploads(marks->store, marks->url, objects, &marks->uploads,
                                          marks->deadline, error);
    if (status == CKPT_OK &&
        !(marks->referenced = calloc(objects->entries.count + 1, sizeof(bool))))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = mark_checkpoints(marks, &began_us, error);
    if (status == CKPT_OK)
        status = weigh_claims(marks, began_us, &claims, error);

    /* A listing is not taken in one instant: a claim can go before it gets there, just as its
     * successor comes where it has been. A second listing sees that one. */
    if (status == CKPT_OK && claims > 0 && !marks->saver_at_work)
        status = weigh_claims(marks, began_us, &claims, error);
    return status;
}

void
ckpt_marks_clear(ckpt_marks *marks)
{
    clear_obstacles(marks);
    free(marks->obstacles.items);
    ckpt_catalog_clear(&marks->candidates);
    ckpt_listing_clear(&marks->uploads);
    free(marks->referenced);
    ckpt_index_clear(&marks->jobs, true);
    ckpt_index_clear(&marks->folders, true);
    ckpt_index_clear(&marks->held_folders, false);
    ckpt_index_clear(&marks->namesakes, false);
}
