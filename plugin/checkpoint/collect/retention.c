#include "checkpoint/collect/retention.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/collect/collect.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ckpt_completed *newest;
    CKPT_ARRAY(const ckpt_catalog_entry *) older; /* Complete ones, oldest first. */
    bool newest_exists;
} inventory;

static ckpt_status
add_checkpoint(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
               bool *stop, ckpt_error **error)
{
    inventory *found = context;
    int64_t newest_id = found->newest->info.id;

    (void)stop;

    /* Skip damaged checkpoints: they must not count as kept, and operators may want to see them. */
    if (!stored->complete || stored->damage || entry->id < 0 || entry->id > newest_id ||
        strcmp(entry->job, found->newest->job) != 0)
        return CKPT_OK;
    if (entry->id == newest_id) {
        found->newest_exists = true;
        return CKPT_OK;
    }
    const ckpt_catalog_entry **slot = ckpt_array_push(&found->older);
    if (!slot)
        return ckpt_no_memory(error);
    *slot = entry;
    return CKPT_OK;
}

/* Collects the job's `shared` folder. Other jobs may reference state in it, so scan every job under
 * the storage's checkpoint URL. */
static ckpt_status
collect_shared(const ckpt_completed *newest, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_storage *storage = newest->resolver.storage;
    const char *jobs = storage->checkpoint_url;
    const char *below = jobs ? ckpt_url_below(newest->job, jobs) : NULL;
    char *shared = ckpt_url_child(newest->job, CKPT_SHARED);
    uint64_t grace_ms = storage->options.retention_grace_ms;
    ckpt_collection collection = {
        .flags = CKPT_COLLECT_DELETE | (grace_ms ? 0 : CKPT_COLLECT_NO_GRACE),
        .grace_ms = grace_ms,
    };
    ckpt_status status = shared ? ckpt_collect(storage->store, below ? jobs : newest->job, shared,
                                               &collection, deadline, error)
                                : ckpt_no_memory(error);

    free(shared);

    /* A conflict means that concurrent retention kept deleting checkpoints. It will collect too. */
    return status == CKPT_CONFLICT ? CKPT_OK : status;
}

ckpt_status
ckpt_retain(const ckpt_completed *newest, uint64_t count, uint64_t *disposed,
            const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_store *store = newest->resolver.storage->store;
    inventory found = {.newest = newest};
    ckpt_catalog catalog = {0};

    if (count == 0)
        return ckpt_fail(error, CKPT_INVALID, "at least one checkpoint must be kept");
    if (!newest->job)
        return CKPT_OK;
    if (ckpt_checkpoint_id(ckpt_url_name(newest->resolver.folder), "") < 0)
        return ckpt_fail(error, CKPT_INVALID, "%s is not one of a job's checkpoints",
                         newest->resolver.folder);

    ckpt_status status = ckpt_catalog_load(store, newest->job, &catalog, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_catalog_visit(store, &catalog, add_checkpoint, &found, deadline, error);

    /* Oldest first, so that `latest` never falls back to an older checkpoint midway. */
    for (size_t i = 0; status == CKPT_OK && found.older.count - i > count - found.newest_exists;
         i++) {
        status =
            ckpt_dispose(store, found.older.items[i]->folder,
                         &(ckpt_disposal){.leaves_tidying = true}, &(uint64_t){0}, deadline, error);
        *disposed += status == CKPT_OK;
    }
    if (status == CKPT_OK && *disposed > 0)
        status = ckpt_claims_tidy(store, newest->job, deadline, error);

    size_t at = ckpt_listing_seek(&catalog.listing, CKPT_SHARED "/");
    bool has_shared = at < catalog.listing.entries.count &&
                      ckpt_starts_with(catalog.listing.entries.items[at].name, CKPT_SHARED "/");
    free((void *)found.older.items);
    ckpt_catalog_clear(&catalog);
    return status == CKPT_OK && has_shared ? collect_shared(newest, deadline, error) : status;
}
