#include "checkpoint/save/reuse.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/claim/borrower.h"
#include "checkpoint/claim/purge_log.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "checkpoint/restore/check.h"

#include <stdlib.h>
#include <string.h>

enum { SECOND_US = 1000000 };

typedef struct {
    const ckpt_metadata *metadata;
    ckpt_resolver resolver;
    bool has_inherited;
    bool lacks_origin; /* Some of the inherited state was declared with none. */

    /* An inherited object was sound at the commit of its origin. With none given, it was sound at
     * the job's newest commit, if that references it. */
    ckpt_catalog catalog;
    int64_t origin_us;
    bool origin_is_gone;
    int64_t newest_us;
    ckpt_stored newest;
} reuse_check;

static bool
is_trusted(const ckpt_location *location, const ckpt_reference *reference)
{
    return reference->is_fresh && !location->id_may_be_reused &&
           location->discards == location->resolver.storage->discards;
}

/* Whether it is shared state that was written for an earlier checkpoint. A copy has just verified
 * its own. */
static bool
is_inherited(const ckpt_metadata *metadata, const ckpt_reference *reference)
{
    const ckpt_extent *extent = &reference->handle->extent;

    return !metadata->is_copy && extent->scope == CKPT_SCOPE_SHARED &&
           !(ckpt_name_is_ours(extent->name) && !reference->has_origin &&
             ckpt_name_has_id(extent->name, metadata->location->id));
}

static bool
select_object(const void *context, const ckpt_reference *reference, int64_t *sound_us)
{
    const reuse_check *run = context;

    if (!is_inherited(run->metadata, reference))
        *sound_us = INT64_MAX;
    else if (reference->has_origin)
        *sound_us = run->origin_us;
    else if (ckpt_manifest_find(&run->newest.manifest, &reference->handle->extent))
        *sound_us = run->newest_us;
    else
        *sound_us = INT64_MIN;
    return !is_trusted(run->metadata->location, reference);
}

/* Adds the object at `url` to the set of its job, if it is in a `shared` folder. Cuts `url`. */
static ckpt_status
add_shared(ckpt_index *jobs, char *url, const char *name, ckpt_error **error)
{
    url[strlen(url) - strlen(name) - 1] = '\0';
    if (!ckpt_ends_with(url, "/" CKPT_SHARED))
        return CKPT_OK;
    url[strlen(url) - strlen("/" CKPT_SHARED)] = '\0';

    ckpt_index_node *job = ckpt_index_add(jobs, url);
    if (!job || (!job->value && !(job->value = calloc(1, sizeof(ckpt_index)))))
        return ckpt_no_memory(error);
    return ckpt_index_put_key(job->value, name, error);
}

/* Keeps collectors away from the shared objects. */
static ckpt_status
veto_purges(reuse_check *run, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver *resolver = &run->resolver;
    const ckpt_manifest *manifest = resolver->manifest;
    ckpt_store *store = resolver->storage->store;
    ckpt_index jobs = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];
        const ckpt_extent *extent = &reference->handle->extent;
        char *url = NULL;

        run->has_inherited |= is_inherited(run->metadata, reference);
        run->lacks_origin |= is_inherited(run->metadata, reference) && !reference->has_origin;
        if (!is_trusted(run->metadata->location, reference) && extent->scope == CKPT_SCOPE_SHARED &&
            (status = ckpt_resolver_url(resolver, extent, &url, error)) == CKPT_OK)
            status = add_shared(&jobs, url, extent->name, error);
        free(url);
    }
    for (const ckpt_index_node *job = jobs.head.next[0]; job; job = job->next[0]) {
        if (status == CKPT_OK && !ckpt_url_equal(job->key, resolver->job))
            status = ckpt_borrower_mark(store, job->key, resolver->job, deadline, error);
        if (status == CKPT_OK)
            status = ckpt_purges_veto(store, job->key, job->value, deadline, error);
        if (job->value)
            ckpt_index_clear(job->value, false);
    }
    ckpt_index_clear(&jobs, true);
    return status;
}

/* Takes the times from a listing, as those of the objects are, since a stat has whole seconds. */
static ckpt_status
find_sound_times(reuse_check *run, const ckpt_deadline *deadline, ckpt_error **error)
{
    const char *origin = run->metadata->origin;
    const char *job = run->resolver.job;
    ckpt_store *store = run->resolver.storage->store;
    const char *newest = NULL;
    ckpt_status status = ckpt_catalog_load(store, job, &run->catalog, deadline, error);

    run->origin_us = run->metadata->origin_us + SECOND_US;
    run->origin_is_gone = origin && ckpt_url_below(origin, job);
    for (size_t i = 0; i < run->catalog.entries.count; i++) {
        const ckpt_catalog_entry *entry = &run->catalog.entries.items[i];

        if (origin && entry->has_metadata && ckpt_url_equal(entry->folder, origin)) {
            run->origin_us = entry->committed_us;
            run->origin_is_gone = false;
        }
        if (entry->id >= 0 && entry->has_metadata && entry->committed_us >= run->newest_us &&
            strcmp(entry->job, job) == 0) {
            run->newest_us = entry->committed_us;
            newest = entry->folder;
        }
    }
    return status == CKPT_OK && run->lacks_origin && newest
               ? ckpt_stored_load(store, newest, &run->newest, deadline, error)
               : status;
}

static ckpt_status
refuse_discarded(const ckpt_resolver *resolver, ckpt_error **error)
{
    ckpt_storage *storage = resolver->storage;
    const ckpt_manifest *manifest = resolver->manifest;
    ckpt_status status = CKPT_OK;

    pthread_mutex_lock(&storage->mutex);
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count; i++) {
        const char *name = manifest->references.items[i].handle->extent.name;

        if (ckpt_index_get(&storage->doubtful_discards, name))
            status = ckpt_fail(error, CKPT_DAMAGED, "the state '%s' was discarded", name);
    }
    pthread_mutex_unlock(&storage->mutex);
    return status;
}

ckpt_status
ckpt_check_reused(const ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    reuse_check run = {metadata, .resolver = metadata->location->resolver};
    const ckpt_check check = {&run.catalog.listing, select_object, &run};

    run.resolver.manifest = &metadata->result->stored.manifest;
    ckpt_status status = veto_purges(&run, deadline, error);
    if (status == CKPT_OK && run.has_inherited)
        status = find_sound_times(&run, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_check_objects(&run.resolver, &check, deadline, error);
    if (status == CKPT_OK)
        status = refuse_discarded(&run.resolver, error);
    ckpt_catalog_clear(&run.catalog);
    ckpt_stored_clear(&run.newest);

    /* A copy has just stored its objects, so a collector took one and the source is not to blame.
     */
    if (status == CKPT_DAMAGED && metadata->is_copy)
        return ckpt_error_wrap(error, CKPT_CONFLICT,
                               "state of %s was removed meanwhile; copy again",
                               run.resolver.folder);
    if (status == CKPT_DAMAGED && run.origin_is_gone)
        return ckpt_error_wrap(error, CKPT_CONFLICT, "%s reuses state of %s, which was disposed",
                               run.resolver.folder, metadata->origin);
    if (status == CKPT_DAMAGED || status == CKPT_CONFLICT)
        return ckpt_error_wrap(error, status, "%s could not be restored", run.resolver.folder);
    return status;
}
