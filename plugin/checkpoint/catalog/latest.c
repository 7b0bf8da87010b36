#include "checkpoint/catalog/latest.h"

#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_JOB = 4, STABLE_LISTINGS = 2, SECOND_US = 1000000 };

typedef CKPT_ARRAY(int64_t) id_list;

typedef struct {
    ckpt_storage *storage;
    const ckpt_deadline *deadline;
    ckpt_completed *best;
    ckpt_error **error;
    int deepest;
    bool has_close_rival; /* See doubt_us(). */
    bool has_copied_rival;
} search;

static int
highest_first(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a < b) - (a > b);
}

static ckpt_status
list_ids(search *state, const char *job, ckpt_listing *children, id_list *ids)
{
    ckpt_status status = ckpt_folder_list(state->storage->store, job, CKPT_LIST_CHILDREN, children,
                                          state->deadline, state->error);

    for (size_t i = 0; status == CKPT_OK && i < children->entries.count; i++) {
        int64_t id = ckpt_checkpoint_id(children->entries.items[i].name, "/");
        int64_t *slot = id < 0 ? NULL : ckpt_array_push(ids);

        if (slot)
            *slot = id;
        else if (id >= 0)
            status = ckpt_no_memory(state->error);
    }
    if (ids->count > 1)
        qsort(ids->items, ids->count, sizeof *ids->items, highest_first);
    return status;
}

/* Leaves *found alone when there is no complete checkpoint in `folder`. */
static ckpt_status
try_folder(search *state, const char *folder, ckpt_completed **found)
{
    ckpt_status status =
        folder ? ckpt_completed_open(state->storage, folder, state->deadline, found, state->error)
               : ckpt_no_memory(state->error);

    if (status != CKPT_NOT_FOUND)
        return status;
    ckpt_error_clear(state->error);
    return CKPT_OK;
}

/* Opens the job's highest complete checkpoint. Between our reads of two folders, a saver can commit
 * the newer and dispose the older, so that we miss both. So report none only after the job's ids
 * have stayed the same for STABLE_LISTINGS listings. */
static ckpt_status
search_job(search *state, const char *job, id_list *ids, ckpt_completed **found)
{
    ckpt_status status = CKPT_OK;

    for (int stable = 0; status == CKPT_OK && stable < STABLE_LISTINGS;) {
        for (size_t i = 0; status == CKPT_OK && !*found && i < ids->count; i++) {
            char *folder = ckpt_checkpoint_url(job, ids->items[i]);
            status = try_folder(state, folder, found);
            free(folder);
        }
        if (status != CKPT_OK || *found)
            break;

        ckpt_listing children = {0};
        id_list now = {0};
        status = list_ids(state, job, &children, &now);
        bool same =
            now.count == ids->count &&
            (now.count == 0 || memcmp(now.items, ids->items, now.count * sizeof *now.items) == 0);
        stable = same ? stable + 1 : 0;
        free(ids->items);
        *ids = now;
        ckpt_listing_clear(&children);
    }
    return status;
}

/* Takes the time of `_metadata` from a listing, which may be finer than a stat's whole seconds. */
static ckpt_status
refine_commit_time(search *state, ckpt_completed *completed)
{
    ckpt_stored *stored = &completed->stored;
    ckpt_listing listing = {0};
    const ckpt_folder_query query = {stored->folder, CKPT_LIST_CHILDREN, &listing, CKPT_METADATA};
    ckpt_status status =
        ckpt_folder_list_by(state->storage->store, &query, state->deadline, state->error);
    const ckpt_entry *entry = ckpt_listing_find(&listing, CKPT_METADATA);

    if (status == CKPT_OK && entry)
        stored->metadata.time_us = entry->time_us;
    ckpt_listing_clear(&listing);
    return status;
}

static int64_t
commit_time_us(const ckpt_completed *completed)
{
    const ckpt_stored *stored = &completed->stored;

    return stored->manifest.time_us ? stored->manifest.time_us : stored->metadata.time_us;
}

/* A copy that passes through a client drops the labels. */
static bool
has_time_of_copy(const ckpt_completed *completed)
{
    const ckpt_stored *stored = &completed->stored;

    return !stored->manifest.time_us && stored->has_manifest &&
           !stored->metadata.labels.manifest[0] && !stored->metadata.lacks_labels;
}

/* Copying two jobs gives their objects times this close, in any order. */
static int64_t
doubt_us(const ckpt_completed *completed)
{
    return completed->stored.manifest.time_us ? 0 : 30 * (int64_t)SECOND_US;
}

/* Keeps the newer of `found` and state->best as state->best, and releases the other. */
static ckpt_status
keep_newer(search *state, ckpt_completed *found)
{
    ckpt_completed *best = state->best;
    ckpt_status status = CKPT_OK;

    state->best = found;
    if (!best)
        return CKPT_OK;

    int64_t gap_us = llabs(commit_time_us(best) - commit_time_us(found));
    bool are_close = gap_us < doubt_us(best) + doubt_us(found);
    if (are_close && gap_us <= SECOND_US && (status = refine_commit_time(state, best)) == CKPT_OK)
        status = refine_commit_time(state, found);

    bool is_newer = commit_time_us(found) >= commit_time_us(best);
    state->has_close_rival = are_close || (state->has_close_rival && !is_newer);
    state->has_copied_rival |= has_time_of_copy(best) || has_time_of_copy(found);
    state->best = is_newer ? found : best;
    ckpt_completed_release(is_newer ? best : found);
    return status;
}

static bool
may_hold_jobs(const char *name)
{
    return ckpt_ends_with(name, "/") && name[0] != '/' && strcmp(name, CKPT_CLAIMS "/") != 0 &&
           !ckpt_starts_with(name, CKPT_SAVEPOINT_PREFIX);
}

static ckpt_status
search_folder(search *state, const char *url, int depth) // NOLINT(misc-no-recursion): bounded
{
    ckpt_listing children = {0};
    id_list ids = {0};
    ckpt_completed *found = NULL;
    ckpt_status status = list_ids(state, url, &children, &ids);
    bool is_job = ids.count > 0 || ckpt_listing_find(&children, CKPT_CLAIMS "/");

    if (status == CKPT_OK && depth == 0 && ckpt_listing_find(&children, CKPT_METADATA))
        status = try_folder(state, url, &found);
    if (status == CKPT_OK && !found && is_job)
        status = search_job(state, url, &ids, &found);

    for (size_t i = 0; status == CKPT_OK && !found && !is_job && i < children.entries.count; i++) {
        const char *name = children.entries.items[i].name;
        if (depth == state->deepest || !may_hold_jobs(name))
            continue;

        char *child = ckpt_format("%s/%.*s", url, (int)strlen(name) - 1, name);
        status = child ? search_folder(state, child, depth + 1) : ckpt_no_memory(state->error);
        free(child);
    }
    if (found)
        status = keep_newer(state, found);
    free(ids.items);
    ckpt_listing_clear(&children);
    return status;
}

ckpt_status
ckpt_latest(ckpt_storage *storage, const char *url, bool may_descend, const ckpt_deadline *deadline,
            ckpt_completed **completed, ckpt_error **error)
{
    search state = {storage, deadline, .error = error, .deepest = may_descend ? DEEPEST_JOB : 0};
    ckpt_status status = CKPT_OK;

    /* Try the URL itself first, to avoid listing a checkpoint's folder, which may be large. */
    if (ckpt_is_checkpoint_folder(url))
        status = try_folder(&state, url, &state.best);
    if (status == CKPT_OK && !state.best)
        status = search_folder(&state, url, 0);
    if (status == CKPT_OK && !state.best)
        status = ckpt_fail(error, CKPT_NOT_FOUND, "no complete checkpoint %s %s",
                           may_descend ? "at or under" : "in", url);
    if (status == CKPT_OK && (state.has_close_rival || state.has_copied_rival))
        state.best->info.flags |= CKPT_CHECKPOINT_UNCERTAIN;

    if (status == CKPT_OK)
        *completed = state.best;
    else
        ckpt_completed_release(state.best);
    return status;
}
