#include "checkpoint/collect/purge.h"

#include "base/clock.h"
#include "checkpoint/catalog/catalog.h"
#include "checkpoint/claim/borrower.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/claim/purge_log.h"
#include "checkpoint/collect/siblings.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* Half the time for which the log remembers a purge. */
#define LONGEST_PURGE_MS (12 * 3600000ULL)

const char ckpt_kept_referenced[] = "a checkpoint references it after all";
const char ckpt_kept_for_writer[] = "a checkpoint that is being written may use it";
const char ckpt_kept_for_damaged[] = "a checkpoint whose manifest is damaged may reference it";

typedef struct {
    const ckpt_purge_plan *plan;
    const char *job;
    char *shared;
    ckpt_index names;    /* The ckpt_purge_item of each name that is still garbage. */
    ckpt_index complete; /* The folders of the complete checkpoints that were read. */
} purge_run;

static void
spare(purge_run *run, const char *name, const char *reason)
{
    ckpt_purge_item *item = ckpt_index_remove(&run->names, name);

    if (item)
        *item->kept = reason;
}

/* Spares the objects that were written for checkpoint `id`, or with -1, all of them. */
static void
spare_by_id(purge_run *run, int64_t id, const char *reason)
{
    for (ckpt_index_node *node = run->names.head.next[0], *next; node; node = next) {
        const ckpt_purge_item *item = node->value;

        next = node->next[0];
        if (id < 0 || ckpt_name_has_id(item->name, id))
            spare(run, item->name, reason);
    }
}

static ckpt_status
spare_references(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                 bool *stop, ckpt_error **error)
{
    purge_run *run = context;
    const ckpt_manifest *manifest = &stored->manifest;

    (void)stop;
    if (stored->damage && !stored->has_manifest)
        spare_by_id(run, -1, ckpt_kept_for_damaged);

    /* Match by name alone, since a link or a mount can give one object several URLs. */
    for (size_t i = 0; stored->has_manifest && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];
        const char *name = reference->handle->extent.name;
        bool is_own = strcmp(entry->job, run->job) == 0;

        if (reference->path ? strcmp(reference->path, name) != 0 : is_own)
            spare(run, name, ckpt_kept_referenced);
    }
    return stored->complete && manifest->declared
               ? ckpt_index_put_key(&run->complete, entry->folder, error)
               : CKPT_OK;
}

static ckpt_status
read_manifests(purge_run *run, const char *job, ckpt_error **error)
{
    ckpt_store *store = run->plan->storage->store;
    ckpt_catalog catalog = {0};
    ckpt_status status = ckpt_catalog_load_job(store, job, &catalog, run->plan->deadline, error);

    if (status == CKPT_OK)
        status =
            ckpt_catalog_visit(store, &catalog, spare_references, run, run->plan->deadline, error);
    ckpt_catalog_clear(&catalog);
    return status;
}

/* A saver does not check what it has just uploaded, so its claim has to protect that. The claims
 * were listed before the manifests were read, so a commit in between shows as one or the other. */
static ckpt_status
spare_uncommitted(purge_run *run, const ckpt_listing *claims, ckpt_error **error)
{
    for (size_t i = 0; i < claims->entries.count; i++) {
        int64_t id = ckpt_claims_id(&claims->entries.items[i]);
        if (id < 0 || claims->entries.items[i].size == 0)
            continue;

        char *folder = ckpt_checkpoint_url(run->job, id);
        if (!folder)
            return ckpt_no_memory(error);
        if (!ckpt_index_get(&run->complete, folder))
            spare_by_id(run, id, ckpt_kept_for_writer);
        free(folder);
    }
    return CKPT_OK;
}

static bool
has_untagged(const purge_run *run)
{
    const ckpt_index_node *node = run->names.head.next[0];

    while (node && ckpt_name_has_job(node->key, run->job))
        node = node->next[0];
    return node != NULL;
}

static ckpt_status
rescan(purge_run *run, ckpt_error **error)
{
    const ckpt_purge_plan *plan = run->plan;
    ckpt_store *store = plan->storage->store;
    ckpt_listing claims = {0};
    ckpt_index borrowers = {0};
    ckpt_status status = ckpt_claims_list(store, run->job, &claims, plan->deadline, error);

    if (status == CKPT_OK && !plan->is_dry)
        status = plan->authority == CKPT_AS_WRITER
                     ? ckpt_epoch_check_listed(plan->storage, run->job,
                                               ckpt_listing_find(&claims, CKPT_EPOCH),
                                               plan->deadline, error)
                     : ckpt_epoch_check(plan->storage, NULL, plan->deadline, error);
    if (status == CKPT_OK)
        status = read_manifests(run, run->job, error);
    if (status == CKPT_OK)
        status = spare_uncommitted(run, &claims, error);
    if (status == CKPT_OK && has_untagged(run))
        status = ckpt_find_old_borrowers(store, run->job, &claims, plan->is_dry, &borrowers,
                                         plan->deadline, error);
    if (status == CKPT_OK)
        status = ckpt_borrowers_read(store, run->job, &claims, &borrowers, plan->deadline, error);
    for (const ckpt_index_node *job = borrowers.head.next[0]; status == CKPT_OK && job;
         job = job->next[0])
        status = read_manifests(run, job->key, error);
    ckpt_index_clear(&borrowers, false);
    ckpt_listing_clear(&claims);
    return status;
}

static ckpt_status
delete_garbage(purge_run *run, ckpt_purge_item *items, size_t count, ckpt_error **error)
{
    const char **names = calloc(count + 1, sizeof *names);
    size_t found = 0;

    if (!names)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (ckpt_index_get(&run->names, items[i].name))
            names[found++] = items[i].name;
    }
    ckpt_status status = ckpt_folder_delete(run->plan->storage->store, run->shared, names, found,
                                            run->plan->deadline, error);
    free((void *)names);
    return status;
}

static bool
is_full(ckpt_status status, ckpt_error *const *error)
{
    return status != CKPT_OK && (*error)->details.is_full;
}

/* Condemns the names that are left, and gives a reason to those that a saver took back. */
static ckpt_status
condemn(purge_run *run, ckpt_purge *purge, ckpt_purge_item *items, size_t count, ckpt_error **error)
{
    bool *was_garbage = calloc(count + 1, sizeof *was_garbage);

    if (!was_garbage)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < count; i++)
        was_garbage[i] = ckpt_index_get(&run->names, items[i].name) != NULL;

    ckpt_status status = ckpt_purge_condemn(purge, run->plan->deadline, error);
    for (size_t i = 0; i < count; i++) {
        if (was_garbage[i] && !ckpt_index_get(&run->names, items[i].name))
            *items[i].kept = ckpt_kept_referenced;
    }
    free(was_garbage);
    return status;
}

static ckpt_status
purge_logged(purge_run *run, ckpt_purge_item *items, size_t count, ckpt_error **error)
{
    const ckpt_purge_plan *plan = run->plan;
    ckpt_store *store = plan->storage->store;
    uint64_t started_ms = ckpt_clock_ms();
    uint64_t doubts = store->doubtful_deletes;
    ckpt_purge purge;
    ckpt_status status = ckpt_purge_propose(&purge, store, run->job, &run->names, plan->now_us,
                                            plan->deadline, error);
    bool is_logged = !(is_full(status, error) && plan->is_quiet);

    if (status == CKPT_OK || !is_logged)
        status = rescan(run, error);
    if (status == CKPT_OK && is_logged)
        status = condemn(run, &purge, items, count, error);
    if (status == CKPT_OK && ckpt_clock_ms() - started_ms > LONGEST_PURGE_MS)
        status = ckpt_fail(error, CKPT_TIMED_OUT, "the purge of %s was held up for too long",
                           run->shared);
    if (status == CKPT_OK)
        status = delete_garbage(run, items, count, error);
    if (status == CKPT_OK && is_logged && run->names.head.next[0] &&
        doubts == store->doubtful_deletes) {
        status = ckpt_purge_finish(&purge, plan->deadline, error);
        status = is_full(status, error) ? CKPT_OK : status;
    }
    ckpt_purge_clear(&purge);
    return status;
}

ckpt_status
ckpt_purge_shared(const ckpt_purge_plan *plan, const char *job, ckpt_purge_item *items,
                  size_t count, ckpt_error **error)
{
    purge_run run = {plan, job, .shared = ckpt_url_child(job, CKPT_SHARED)};
    ckpt_status status = run.shared ? CKPT_OK : ckpt_no_memory(error);

    for (size_t first = 0; status == CKPT_OK && first < count; first += CKPT_PURGE_MAX_NAMES) {
        size_t taken = ckpt_min(count - first, CKPT_PURGE_MAX_NAMES);

        for (size_t i = first; status == CKPT_OK && i < first + taken; i++) {
            ckpt_index_node *node = ckpt_index_add(&run.names, items[i].name);

            if (node)
                node->value = &items[i];
            else
                status = ckpt_no_memory(error);
        }
        if (status == CKPT_OK)
            status = plan->is_dry ? rescan(&run, error)
                                  : purge_logged(&run, items + first, taken, error);
        ckpt_index_clear(&run.names, false);
        ckpt_index_clear(&run.complete, false);
    }
    free(run.shared);
    return status;
}
