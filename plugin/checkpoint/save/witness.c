#include "checkpoint/save/witness.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/history.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

bool
ckpt_log_is_known(ckpt_storage *storage, const ckpt_listing *tree, bool *has_sweep)
{
    const ckpt_entry *log = ckpt_listing_find(tree, CKPT_CLAIMS "/" CKPT_PURGE_LOG);

    pthread_mutex_lock(&storage->mutex);
    const ckpt_history *history = storage->history;
    bool is_known = !log || (history && !history->sweep.log_has_names &&
                             ckpt_entry_has_etag(log, history->sweep.log_etag));
    pthread_mutex_unlock(&storage->mutex);
    *has_sweep = log != NULL;
    return is_known;
}

int64_t
ckpt_find_known_witness(ckpt_storage *storage, const ckpt_listing *tree, const char *name)
{
    const ckpt_entry *commit = NULL;

    pthread_mutex_lock(&storage->mutex);
    const ckpt_history *history = storage->history;
    for (size_t i = history ? history->kept.count : 0; !commit && i-- > 0;) {
        if (ckpt_known_has_shared(history->kept.items[i], name))
            commit = ckpt_known_commit(history->kept.items[i], tree);
    }
    pthread_mutex_unlock(&storage->mutex);
    return commit ? commit->time_us : 0;
}

typedef struct {
    char *shared;
    ckpt_index *names; /* Those that still lack a witness. */
} search;

static ckpt_status
drop_referenced(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                bool *stop, ckpt_error **error)
{
    const search *run = context;
    const ckpt_manifest *manifest = &stored->manifest;
    const ckpt_resolver resolver = {
        .folder = entry->folder, .job = entry->job, .manifest = manifest};

    for (size_t i = 0; stored->complete && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_extent *extent = &manifest->references.items[i].handle->extent;
        char *url = NULL;

        if (ckpt_index_get(run->names, extent->name) &&
            ckpt_resolver_url(&resolver, extent, &url, NULL) == CKPT_NO_MEMORY)
            return ckpt_no_memory(error);
        if (url && ckpt_url_below(url, run->shared))
            ckpt_index_remove(run->names, extent->name);
        free(url);
    }
    *stop = run->names->head.next[0] == NULL;
    return CKPT_OK;
}

static ckpt_status
find_witnesses(const ckpt_metadata *metadata, const char *lender, ckpt_index *names,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver *resolver = &metadata->location->resolver;
    ckpt_store *store = resolver->storage->store;
    search run = {ckpt_url_child(lender, CKPT_SHARED), names};
    char *origin_job = ckpt_url_parent(metadata->origin ? metadata->origin : resolver->folder);
    const char *jobs[] = {origin_job, resolver->job, lender};
    ckpt_status status = run.shared && origin_job ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && names->head.next[0] && i < CKPT_COUNT(jobs); i++) {
        ckpt_catalog catalog = {0};

        if (i > 0 && strcmp(jobs[i], jobs[i - 1]) == 0)
            continue;
        status = ckpt_catalog_load_job(store, jobs[i], &catalog, deadline, error);
        ckpt_catalog_keep_job(&catalog, jobs[i]);
        if (status == CKPT_OK)
            status = ckpt_catalog_visit(store, &catalog, drop_referenced, &run, deadline, error);
        ckpt_catalog_clear(&catalog);
    }
    if (status == CKPT_OK && names->head.next[0])
        status = ckpt_fail(error, CKPT_CONFLICT,
                           "no checkpoint references the shared state '%s' any more, so retention "
                           "may be deleting it",
                           names->head.next[0]->key);
    free(origin_job);
    free(run.shared);
    return status;
}

/* Whether this storage's own sweep, which had the id `sweep`, may delete one of the names. */
static bool
may_sweep(ckpt_storage *storage, const char *sweep, const ckpt_index *names)
{
    pthread_mutex_lock(&storage->mutex);
    const ckpt_history *history = storage->history;
    bool may = *sweep && strcmp(sweep, history->sweep.id) != 0;

    for (const ckpt_index_node *node = names->head.next[0];
         *sweep && history->deferred && !may && node; node = node->next[0])
        may = ckpt_known_has_shared(history->deferred, node->key) &&
              !ckpt_history_has_shared(history, node->key);
    pthread_mutex_unlock(&storage->mutex);
    return may;
}

ckpt_status
ckpt_guard_shared(const ckpt_metadata *metadata, const char *job, ckpt_index *names,
                  ckpt_index *old, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_storage *storage = metadata->location->resolver.storage;
    char sweep[CKPT_PURGE_ID_DIGITS + 1] = "";
    ckpt_purge_query query = {names, sweep, false};

    pthread_mutex_lock(&storage->mutex);
    if (storage->history)
        memcpy(sweep, storage->history->sweep.id, sizeof sweep);
    pthread_mutex_unlock(&storage->mutex);

    ckpt_status status = ckpt_purges_veto(storage->store, job, &query, deadline, error);
    return status == CKPT_OK && (query.has_sweep || may_sweep(storage, sweep, old))
               ? find_witnesses(metadata, job, old, deadline, error)
               : status;
}
