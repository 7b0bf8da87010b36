#include "checkpoint/collect/steady.h"

#include "base/clock.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/collect/expected.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"
#include "transfer/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEADY_STREAK = 3, /* A host that retains only once or twice has everything removed at once. */
    SWEEP_RENEWAL_MS = 3600 * 1000,
    SWEEP_VALID_MS = 2 * SWEEP_RENEWAL_MS,
    CLOSE_TIMEOUT_MS = 3000,
};

static const char DEFERRED[] = "it goes with the next retention";

/* One retention's deletes. */
typedef struct {
    const ckpt_catalog *job;
    ckpt_known *old; /* The checkpoint to dispose, out of the history. May be NULL. */
    CKPT_ARRAY(const char *) names;        /* Relative to the job, and borrowed from its listing. */
    CKPT_ARRAY(const ckpt_entry *) shared; /* Those that are shared state. */
    CKPT_ARRAY(const ckpt_entry *) next_shared; /* What only `old` references. */
    bool has_shared;
    bool is_short_of_memory;
} step;

/* A deferred claim looks abandoned after one lease, so the next retention should come sooner. */
static uint64_t
window_ms(const ckpt_storage *storage)
{
    return storage->options.claim_lease_ms / 2;
}

void
ckpt_steady_begin(const ckpt_reclaim_plan *plan, int64_t newest_id, ckpt_steady *run)
{
    ckpt_storage *storage = plan->storage;
    uint64_t now_ms = ckpt_clock_ms();

    *run = (ckpt_steady){.plan = plan, .newest_id = newest_id};
    storage->steady_until_ms = 0;
    pthread_mutex_lock(&storage->mutex);
    ckpt_history *history = storage->history;
    if (history && !history->is_retaining && strcmp(plan->job, storage->job_url) == 0) {
        if (now_ms > history->retained_ms + window_ms(storage))
            history->streak = 0;
        history->streak += history->streak < STEADY_STREAK;
        history->retained_ms = now_ms;
        history->is_retaining = true;
        run->history = history;
        run->commits = history->commits;
        run->is_frequent = history->streak == STEADY_STREAK && !history->is_closed;
    }
    pthread_mutex_unlock(&storage->mutex);
}

void
ckpt_steady_end(ckpt_steady *run)
{
    if (!run->history)
        return;
    pthread_mutex_lock(&run->plan->storage->mutex);
    run->history->is_retaining = false;
    pthread_mutex_unlock(&run->plan->storage->mutex);
}

void
ckpt_steady_forget(const ckpt_steady *run, int64_t id)
{
    if (!run->history)
        return;
    pthread_mutex_lock(&run->plan->storage->mutex);
    free(ckpt_history_take(run->history, id));
    pthread_mutex_unlock(&run->plan->storage->mutex);
}

static void
add_name(step *now, const ckpt_entry *entry)
{
    const char **slot = entry ? ckpt_array_push(&now->names) : NULL;

    if (slot)
        *slot = entry->name;
    now->is_short_of_memory |= entry && !slot;
}

/* Sorts the shared objects of `known` that no kept checkpoint references into this step's deletes,
 * or with `is_next`, into the next step's. */
static void
add_shared(step *now, const ckpt_history *history, const ckpt_known *known, bool is_next)
{
    for (size_t i = 0; i < known->count; i++) {
        const char *name = known->objects[i].name;
        char path[CKPT_KNOWN_PATH_SIZE];

        if (known->objects[i].scope != CKPT_SCOPE_SHARED)
            continue;
        now->has_shared = true;
        if (ckpt_history_has_shared(history, name) ||
            (!is_next && now->old && ckpt_known_has_shared(now->old, name)))
            continue;

        (void)snprintf(path, sizeof path, CKPT_SHARED "/%s", name);
        const ckpt_entry *entry = ckpt_listing_find(&now->job->listing, path);
        const ckpt_entry **slot = !entry    ? NULL
                                  : is_next ? ckpt_array_push(&now->next_shared)
                                            : ckpt_array_push(&now->shared);
        if (slot)
            *slot = entry;
        now->is_short_of_memory |= entry && !slot;
        add_name(now, is_next ? NULL : entry);
    }
}

static void
add_remains(step *now, const ckpt_known *deferred)
{
    const ckpt_listing *tree = &now->job->listing;
    char path[CKPT_KNOWN_PATH_SIZE];

    ckpt_known_path(deferred, "", path);
    for (size_t i = ckpt_listing_seek(tree, path);
         i < tree->entries.count && ckpt_starts_with(tree->entries.items[i].name, path); i++)
        add_name(now, &tree->entries.items[i]);
}

/* A claim may be deleted only below one that is disposing, as the deferred checkpoint's is. */
static void
add_claim(step *now, const ckpt_known *spent)
{
    const ckpt_listing *tree = &now->job->listing;
    char path[CKPT_KNOWN_PATH_SIZE];

    (void)snprintf(path, sizeof path, CKPT_CLAIMS "/%" PRId64 CKPT_LEASE_SUFFIX, spent->id);
    add_name(now, ckpt_listing_find(tree, path));
    add_name(now, ckpt_known_claim(spent, tree));
}

/* Forgets the checkpoints that were removed by other means. Returns whether there were any. */
static bool
forget_removed(const ckpt_steady *run, const ckpt_listing *tree)
{
    ckpt_history *history = run->history;
    size_t before = history->kept.count;
    char path[CKPT_KNOWN_PATH_SIZE];

    for (size_t i = before; i-- > 0;) {
        const ckpt_known *known = history->kept.items[i];

        if (known->number <= run->commits &&
            !ckpt_listing_find(tree, ckpt_known_path(known, CKPT_METADATA, path)))
            free(ckpt_history_take(history, known->id));
    }
    return history->kept.count < before;
}

static bool
has_valid_sweep(const ckpt_history *history, const ckpt_listing *tree, uint64_t lifetime_ms)
{
    return ckpt_entry_has_etag(ckpt_listing_find(tree, CKPT_CLAIMS "/" CKPT_PURGE_LOG),
                               history->sweep.log_etag) &&
           ckpt_clock_ms() < history->sweep.written_ms + lifetime_ms;
}

/* A name without the job's tag may have borrowers that only a purge finds. */
static bool
may_delete_shared(const ckpt_steady *run, const step *now)
{
    const ckpt_listing *tree = &now->job->listing;
    int64_t grace_us = (int64_t)run->plan->storage->options.retention_grace_ms * 1000;

    for (size_t i = 0; i < now->shared.count; i++) {
        const ckpt_entry *object = now->shared.items[i];

        if (!ckpt_name_has_job(ckpt_last_segment(object->name), run->plan->job) ||
            (grace_us && object->time_us >= tree->store_time_us - grace_us))
            return false;
    }
    return now->shared.count == 0 || has_valid_sweep(run->history, tree, SWEEP_VALID_MS);
}

/* Returns false if the general way is needed. Called with the mutex held. */
static bool
plan_step(const ckpt_steady *run, step *now)
{
    ckpt_history *history = run->history;
    const ckpt_known *deferred = history->deferred;
    const ckpt_listing *tree = &now->job->listing;
    uint64_t keep = run->plan->retention->count;
    size_t counted = 0;
    char path[CKPT_KNOWN_PATH_SIZE];

    if (forget_removed(run, tree))
        return false;
    while (counted < history->kept.count && history->kept.items[counted]->id <= run->newest_id)
        counted++;

    size_t surplus = keep > 0 && counted > keep ? counted - keep : 0;
    if (surplus > run->is_frequent || !(run->is_frequent || deferred) ||
        (surplus && deferred && deferred->id > history->kept.items[0]->id) ||
        !ckpt_job_is_as_expected(history, tree))
        return false;
    if (surplus) {
        now->old = ckpt_history_take(history, history->kept.items[0]->id);
        add_name(now, ckpt_listing_find(tree, ckpt_known_path(now->old, CKPT_METADATA, path)));
        add_name(now, ckpt_listing_find(tree, ckpt_known_path(now->old, CKPT_MANIFEST, path)));
        add_shared(now, history, now->old, true);
    }
    if (deferred) {
        add_shared(now, history, deferred, false);
        add_remains(now, deferred);
    }
    if (history->spent)
        add_claim(now, history->spent);
    return may_delete_shared(run, now) && !(now->has_shared && ckpt_needs_neighbours(run->plan));
}

/* Moves the disposes on by one step. Without `old`, they are all over. */
static void
defer(const ckpt_steady *run, ckpt_known *old)
{
    ckpt_history *history = run->history;

    pthread_mutex_lock(&run->plan->storage->mutex);
    free(history->spent);
    history->spent = old ? history->deferred : NULL;
    if (!old)
        free(history->deferred);
    history->deferred = old;
    pthread_mutex_unlock(&run->plan->storage->mutex);
}

/* Keeps savers from the shared state whose delete may still land: others by the sweep, and this
 * storage by the names. With no memory for those, it treats the sweep as another's. */
static void
note_doubt(const ckpt_steady *run, const step *now)
{
    ckpt_storage *storage = run->plan->storage;
    ckpt_status status = CKPT_OK;

    pthread_mutex_lock(&storage->mutex);
    for (size_t i = 0; status == CKPT_OK && i < now->shared.count; i++)
        status = ckpt_index_put_key(&storage->doubtful_discards,
                                    ckpt_last_segment(now->shared.items[i]->name), NULL);
    run->history->sweep_must_stay |= now->shared.count > 0;
    if (status != CKPT_OK)
        run->history->sweep = (ckpt_sweep_entry){0};
    pthread_mutex_unlock(&storage->mutex);
}

static ckpt_status
resume_dispose(ckpt_steady *run, const ckpt_known *known, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;

    if (!known)
        return CKPT_OK;

    const ckpt_disposal disposal = {.authority = CKPT_AS_SUCCESSOR,
                                    .resumed = &known->claim,
                                    .is_in_doubt = known->is_in_doubt};
    char *folder = ckpt_checkpoint_url(plan->job, known->id);
    ckpt_status status = folder ? ckpt_dispose(plan->storage, folder, &disposal, &(uint64_t){0},
                                               plan->deadline, error)
                                : ckpt_no_memory(error);

    run->has_changed = true;
    free(folder);
    return status == CKPT_CONFLICT ? CKPT_OK : status;
}

/* Disposes what is deferred the general way, and leaves its shared state to a purge. After a
 * failure its deletes may be on their way, as any later dispose assumes. */
static ckpt_status
finish_deferred(ckpt_steady *run, ckpt_error **error)
{
    ckpt_status status = resume_dispose(run, run->history->spent, error);

    if (status == CKPT_OK)
        status = resume_dispose(run, run->history->deferred, error);
    defer(run, NULL);
    return status;
}

static ckpt_status
move_claim(const ckpt_steady *run, ckpt_known *known, ckpt_claim_state state, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    char *url = ckpt_claim_url(plan->job, known->id);
    ckpt_status status = url ? CKPT_OK : ckpt_no_memory(error);

    known->claim.is_deferred = true;
    if (status == CKPT_OK)
        status =
            state == CKPT_CLAIM_RELEASED
                ? ckpt_claim_release(plan->storage->store, url, &known->claim, plan->deadline,
                                     error)
                : ckpt_claim_move(plan->storage, url, &known->claim, state, plan->deadline, error);
    free(url);
    return status;
}

static ckpt_status
report_shared(const ckpt_steady *run, const ckpt_entry *const *entries, size_t count,
              const char *reason, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;

    for (size_t i = 0; plan->retention->report && i < count; i++) {
        char *url = ckpt_url_child(plan->job, entries[i]->name);

        if (!url)
            return ckpt_no_memory(error);
        ckpt_retention_report(plan->retention, CKPT_FOUND_OBJECT, url, entries[i]->size,
                              entries[i]->time_us, reason);
        free(url);
    }
    return CKPT_OK;
}

/* Large state is worth two more requests at once, and may have left an unfinished upload. */
static ckpt_status
remove_large_state(const ckpt_steady *run, const step *now, const char *folder, ckpt_error **error)
{
    const ckpt_listing *tree = &now->job->listing;
    char path[CKPT_KNOWN_PATH_SIZE];
    size_t name_at = strlen(ckpt_known_path(now->old, "", path));
    ckpt_listing state = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = ckpt_listing_seek(tree, path);
         status == CKPT_OK && i < tree->entries.count &&
         ckpt_starts_with(tree->entries.items[i].name, path);
         i++) {
        const char *name = tree->entries.items[i].name + name_at;

        if (name[0] != '_' && !ckpt_listing_add(&state, name, strlen(name)))
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_folder_remove(run->plan->storage->store, folder, &state, &(uint64_t){0},
                                    run->plan->deadline, error);
    ckpt_listing_clear(&state);
    return status;
}

static ckpt_status
account_for_old(ckpt_steady *run, const step *now, ckpt_error **error)
{
    const ckpt_retention *retention = run->plan->retention;
    const ckpt_catalog_entry *entry = now->job->entries.items;
    char path[CKPT_KNOWN_PATH_SIZE];
    ckpt_status status = CKPT_OK;

    while (entry->id != now->old->id)
        entry++;

    uint64_t state_bytes =
        entry->bytes - entry->manifest_bytes -
        ckpt_listing_find(&now->job->listing, ckpt_known_path(now->old, CKPT_METADATA, path))->size;
    run->disposed = 1;
    ckpt_retention_report(retention, CKPT_FOUND_DISPOSED, entry->folder, entry->bytes,
                          entry->committed_us, NULL);
    if (entry->bytes >= CKPT_SMALLEST_PART) {
        status = remove_large_state(run, now, entry->folder, error);
    } else if (state_bytes > 0) {
        run->held_back_bytes = state_bytes;
        ckpt_retention_report(retention, CKPT_FOUND_LOCATION, entry->folder, state_bytes,
                              entry->committed_us, DEFERRED);
    }
    for (size_t i = 0; i < now->next_shared.count; i++)
        run->held_back_bytes += now->next_shared.items[i]->size;
    return status == CKPT_OK
               ? report_shared(run, now->next_shared.items, now->next_shared.count, DEFERRED, error)
               : status;
}

/* The next retention can delete shared state only if the sweep is in the log before its listing. */
static ckpt_status
renew_sweep(const ckpt_steady *run, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    ckpt_sweep_entry sweep = run->history->sweep;
    ckpt_status status =
        ckpt_sweep_announce(plan->storage->store, plan->job, &sweep, plan->deadline, error);

    pthread_mutex_lock(&plan->storage->mutex);
    run->history->sweep = sweep;
    pthread_mutex_unlock(&plan->storage->mutex);
    return status != CKPT_OK && (*error)->details.is_full ? CKPT_OK : status;
}

static ckpt_status
take_step(ckpt_steady *run, step *now, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    ckpt_store *store = plan->storage->store;
    ckpt_known *old = now->old;
    ckpt_known *deferred = run->history->deferred;
    uint64_t doubts = store->doubtful_deletes;
    ckpt_status status = old ? move_claim(run, old, CKPT_CLAIM_DISPOSING, error) : CKPT_OK;

    if (status != CKPT_OK) {
        free(old);
        run->has_changed = true;
        return status == CKPT_CONFLICT || (*error)->details.is_full ? CKPT_OK : status;
    }
    status = may_delete_shared(run, now)
                 ? ckpt_folder_delete(store, plan->job, now->names.items, now->names.count,
                                      plan->deadline, error)
                 : ckpt_fail(error, CKPT_TIMED_OUT, "the retention of %s was held up for too long",
                             plan->job);

    bool is_in_doubt = doubts != store->doubtful_deletes;
    if (status == CKPT_OK && !old && deferred &&
        (status = move_claim(run, deferred, CKPT_CLAIM_RELEASED, error)) == CKPT_OK)
        status = ckpt_claims_tidy(store, plan->job, plan->deadline, error);
    if (old) {
        old->is_in_doubt = is_in_doubt;
        old->has_failed = is_in_doubt || status != CKPT_OK;
    }
    if (is_in_doubt)
        note_doubt(run, now);
    defer(run, old);

    /* The general way undoes a dispose that this caller may not make. */
    if (status != CKPT_OK)
        return status == CKPT_DENIED && old ? CKPT_OK : status;
    status = report_shared(run, now->shared.items, now->shared.count, NULL, error);
    if (status == CKPT_OK && old)
        status = account_for_old(run, now, error);
    run->is_done = !(old && old->has_failed);
    if (status == CKPT_OK && old && run->is_done && now->has_shared &&
        !has_valid_sweep(run->history, &now->job->listing, SWEEP_RENEWAL_MS))
        status = renew_sweep(run, error);
    if (status == CKPT_OK && old && run->is_done)
        plan->storage->steady_until_ms = run->history->retained_ms + window_ms(plan->storage);
    return status;
}

ckpt_status
ckpt_steady_retain(ckpt_steady *run, const ckpt_catalog *job, ckpt_error **error)
{
    step now = {.job = job};
    ckpt_status status = CKPT_OK;

    if (!run->history)
        return CKPT_OK;
    pthread_mutex_lock(&run->plan->storage->mutex);
    bool is_possible = plan_step(run, &now);
    pthread_mutex_unlock(&run->plan->storage->mutex);

    if (now.is_short_of_memory)
        status = ckpt_no_memory(error);
    if (status == CKPT_OK && is_possible)
        status = take_step(run, &now, error);
    else
        free(now.old);
    if (status == CKPT_OK && !run->is_done)
        status = finish_deferred(run, error);
    free((void *)now.names.items);
    free((void *)now.shared.items);
    free((void *)now.next_shared.items);
    return status;
}

static ckpt_status
end_sweep(const ckpt_steady *run, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    const ckpt_sweep_entry sweep = run->history->sweep;

    if (!sweep.id[0] || run->history->sweep_must_stay)
        return CKPT_OK;
    pthread_mutex_lock(&plan->storage->mutex);
    run->history->sweep = (ckpt_sweep_entry){0};
    pthread_mutex_unlock(&plan->storage->mutex);
    return ckpt_sweep_withdraw(plan->storage->store, plan->job, &sweep, plan->deadline, error);
}

void
ckpt_steady_close(ckpt_storage *storage)
{
    const ckpt_deadline deadline = {.at_ms = ckpt_clock_ms() + CLOSE_TIMEOUT_MS};
    const ckpt_reclaim_plan plan = {storage, storage->job_url, &(ckpt_retention){0},
                                    .deadline = &deadline};
    ckpt_catalog job = {0};
    ckpt_error *error = NULL;
    ckpt_status status = CKPT_OK;
    ckpt_steady run;

    pthread_mutex_lock(&storage->mutex);
    if (storage->history)
        storage->history->is_closed = true;
    pthread_mutex_unlock(&storage->mutex);

    ckpt_steady_begin(&plan, INT64_MAX, &run);
    if (run.history && run.history->deferred) {
        status = ckpt_catalog_load(storage->store, plan.job, &job, &deadline, &error);
        if (status == CKPT_OK)
            status = ckpt_epoch_check_listed(
                storage, plan.job, ckpt_listing_find(&job.listing, CKPT_CLAIMS "/" CKPT_EPOCH),
                &deadline, &error);
        if (status == CKPT_OK)
            status = ckpt_steady_retain(&run, &job, &error);
    }
    if (run.history && (status == CKPT_OK || status == CKPT_CONFLICT))
        status = end_sweep(&run, &error);
    if (status != CKPT_OK && status != CKPT_CONFLICT)
        ckpt_log(&storage->observer, CKPT_LOG_WARNING,
                 "the last disposed checkpoint's state is left for a later retention: %s",
                 error->message);
    ckpt_steady_end(&run);
    ckpt_catalog_clear(&job);
    ckpt_error_free(error);
}
