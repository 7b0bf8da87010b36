#include "checkpoint/save/reuse.h"

#include "checkpoint/claim/borrower.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "checkpoint/restore/check.h"
#include "checkpoint/save/witness.h"

#include <stdlib.h>
#include <string.h>

enum { SECOND_US = 1000000 };

typedef struct {
    const ckpt_metadata *metadata;
    ckpt_resolver resolver;
    bool has_inherited;

    /* An inherited object was sound at the commit of its origin. With none given, it was sound at
     * the newest commit that is known to reference it. */
    const ckpt_catalog *catalog; /* NULL until it is loaded, and again if it is out of date. */
    ckpt_catalog loaded;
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

bool
ckpt_has_reused(const ckpt_metadata *metadata)
{
    const ckpt_manifest *manifest = &metadata->result->stored.manifest;

    for (size_t i = 0; i < manifest->references.count; i++) {
        if (!is_trusted(metadata->location, &manifest->references.items[i]))
            return true;
    }
    return false;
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

/* Whether an earlier checkpoint may have referenced it, even one with the same id. */
static bool
may_be_old(const ckpt_metadata *metadata, const ckpt_reference *reference)
{
    return is_inherited(metadata, reference) ||
           (metadata->location->id_may_be_reused && !reference->is_fresh && !metadata->is_copy);
}

static int64_t
find_known_witness(const reuse_check *run, const ckpt_reference *reference)
{
    return reference->path ? 0
                           : ckpt_find_known_witness(run->resolver.storage, &run->catalog->listing,
                                                     reference->handle->extent.name);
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
        *sound_us = find_known_witness(run, reference);
    return !is_trusted(run->metadata->location, reference);
}

/* The reused objects in one job's `shared` folder, as sets of names. */
typedef struct {
    ckpt_index names;
    ckpt_index old; /* Those that may_be_old(). */
} loan;

/* Adds the object at `url` to the loan of its job, if it is in a `shared` folder. Cuts `url`. */
static ckpt_status
add_shared(ckpt_index *jobs, char *url, const char *name, bool is_old, ckpt_error **error)
{
    url[strlen(url) - strlen(name) - 1] = '\0';
    if (!ckpt_ends_with(url, "/" CKPT_SHARED))
        return CKPT_OK;
    url[strlen(url) - strlen("/" CKPT_SHARED)] = '\0';

    ckpt_index_node *job = ckpt_index_add(jobs, url);
    if (!job || (!job->value && !(job->value = calloc(1, sizeof(loan)))))
        return ckpt_no_memory(error);

    loan *objects = job->value;
    ckpt_status status = ckpt_index_put_key(&objects->names, name, error);
    return status == CKPT_OK && is_old ? ckpt_index_put_key(&objects->old, name, error) : status;
}

/* Whether the catalog alone shows that no collector can delete the object. */
static bool
is_known_safe(const reuse_check *run, const ckpt_reference *reference)
{
    bool has_sweep;

    return run->catalog && !reference->path &&
           ckpt_log_is_known(run->resolver.storage, &run->catalog->listing, &has_sweep) &&
           (!has_sweep || !may_be_old(run->metadata, reference) ||
            find_known_witness(run, reference) != 0);
}

/* The lender's retention looks at no other job unless it has a mark. One that lies elsewhere may
 * well be an archive that nobody can write to. */
static bool
needs_mark(const ckpt_resolver *resolver, const char *lender)
{
    const char *jobs = resolver->storage->checkpoint_url;

    return resolver->storage->job_id && ckpt_url_below(lender, jobs);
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
        if (!is_trusted(run->metadata->location, reference) && extent->scope == CKPT_SCOPE_SHARED &&
            !is_known_safe(run, reference) &&
            (status = ckpt_resolver_url(resolver, extent, &url, error)) == CKPT_OK)
            status =
                add_shared(&jobs, url, extent->name, may_be_old(run->metadata, reference), error);
        free(url);
    }
    for (const ckpt_index_node *job = jobs.head.next[0]; job; job = job->next[0]) {
        loan *objects = job->value;

        if (!objects)
            continue;

        if (status == CKPT_OK && !ckpt_url_equal(job->key, resolver->job))
            status = ckpt_borrower_mark(store, job->key, resolver->job,
                                        needs_mark(resolver, job->key), deadline, error);
        if (status == CKPT_OK)
            status = ckpt_guard_shared(run->metadata, job->key, &objects->names, &objects->old,
                                       deadline, error);

        /* The objects must be seen to exist after this. */
        run->catalog = NULL;
        ckpt_index_clear(&objects->names, false);
        ckpt_index_clear(&objects->old, false);
    }
    ckpt_index_clear(&jobs, true);
    return status;
}

/* Whether some inherited state has no origin, and no commit of this storage to vouch for it. */
static bool
needs_newest(const reuse_check *run)
{
    const ckpt_manifest *manifest = run->resolver.manifest;

    for (size_t i = 0; i < manifest->references.count; i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];

        if (is_inherited(run->metadata, reference) && !reference->has_origin &&
            !find_known_witness(run, reference))
            return true;
    }
    return false;
}

/* Takes the times from a listing, as those of the objects are, since a stat has whole seconds. */
static ckpt_status
find_sound_times(reuse_check *run, const ckpt_deadline *deadline, ckpt_error **error)
{
    const char *origin = run->metadata->origin;
    const char *job = run->resolver.job;
    ckpt_store *store = run->resolver.storage->store;
    const char *newest = NULL;
    ckpt_status status = CKPT_OK;

    if (!run->catalog) {
        run->catalog = &run->loaded;
        status = ckpt_catalog_load(store, job, &run->loaded, deadline, error);
    }

    run->origin_us = run->metadata->origin_us + SECOND_US;
    run->origin_is_gone = origin && ckpt_url_below(origin, job);
    for (size_t i = 0; i < run->catalog->entries.count; i++) {
        const ckpt_catalog_entry *entry = &run->catalog->entries.items[i];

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
    return status == CKPT_OK && newest && needs_newest(run)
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
ckpt_check_reused(const ckpt_metadata *metadata, const ckpt_catalog *job,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    reuse_check run = {metadata, .resolver = metadata->location->resolver, .catalog = job};

    run.resolver.manifest = &metadata->result->stored.manifest;
    ckpt_status status = veto_purges(&run, deadline, error);
    if (status == CKPT_OK && run.has_inherited)
        status = find_sound_times(&run, deadline, error);

    const ckpt_check check = {&(run.catalog ? run.catalog : &run.loaded)->listing, select_object,
                              &run};
    if (status == CKPT_OK)
        status = ckpt_check_objects(&run.resolver, &check, deadline, error);
    if (status == CKPT_OK)
        status = refuse_discarded(&run.resolver, error);
    ckpt_catalog_clear(&run.loaded);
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
