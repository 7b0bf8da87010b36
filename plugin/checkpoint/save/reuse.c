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

static ckpt_check_depth
depth_for(const void *context, const ckpt_reference *reference)
{
    const ckpt_metadata *metadata = context;
    const ckpt_location *location = metadata->location;
    const ckpt_extent *extent = &reference->handle->extent;

    if (reference->is_fresh && !location->id_may_be_reused &&
        location->discards == location->resolver.storage->discards)
        return CKPT_CHECK_NOTHING;

    /* What was written for this checkpoint is rightly newer than the last one. */
    bool is_inherited = !metadata->is_copy && extent->scope == CKPT_SCOPE_SHARED &&
                        !(ckpt_name_is_ours(extent->name) && !reference->path &&
                          ckpt_name_has_id(extent->name, location->id));
    return is_inherited ? CKPT_CHECK_CHANGES : CKPT_CHECK_PRESENCE;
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

/* Keeps collectors away from the shared objects. *has_inherited tells whether any of those were
 * written for an earlier checkpoint. */
static ckpt_status
veto_purges(const ckpt_metadata *metadata, const ckpt_resolver *resolver,
            const ckpt_deadline *deadline, bool *has_inherited, ckpt_error **error)
{
    const ckpt_manifest *manifest = resolver->manifest;
    ckpt_store *store = resolver->storage->store;
    ckpt_index jobs = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_extent *extent = &manifest->references.items[i].handle->extent;
        ckpt_check_depth depth = depth_for(metadata, &manifest->references.items[i]);
        char *url = NULL;

        *has_inherited |= depth == CKPT_CHECK_CHANGES;
        if (depth != CKPT_CHECK_NOTHING && extent->scope == CKPT_SCOPE_SHARED &&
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

/* When the inherited objects were last known to be sound: at the commit of their origin, or with
 * none given, at the job's newest commit. */
static int64_t
find_sound_time(const ckpt_metadata *metadata, const ckpt_catalog *catalog, bool *origin_is_gone)
{
    const char *job = metadata->location->resolver.job;
    int64_t newest_us = 0;

    for (size_t i = 0; i < catalog->entries.count; i++) {
        const ckpt_catalog_entry *entry = &catalog->entries.items[i];

        if (metadata->origin && entry->has_metadata &&
            ckpt_url_equal(entry->folder, metadata->origin))
            return entry->committed_us;
        if (entry->id >= 0 && entry->committed_us > newest_us && strcmp(entry->job, job) == 0)
            newest_us = entry->committed_us;
    }
    *origin_is_gone = metadata->origin && ckpt_url_below(metadata->origin, job);
    if (metadata->origin)
        return metadata->origin_us + SECOND_US;
    return newest_us ? newest_us : INT64_MAX;
}

ckpt_status
ckpt_check_reused(const ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_resolver resolver = metadata->location->resolver;
    ckpt_check check = {.depth = depth_for, .context = metadata};
    ckpt_catalog catalog = {0};
    bool has_inherited = false;
    bool origin_is_gone = false;

    resolver.manifest = &metadata->result->stored.manifest;
    ckpt_status status = veto_purges(metadata, &resolver, deadline, &has_inherited, error);
    if (status == CKPT_OK && has_inherited) {
        status =
            ckpt_catalog_load(resolver.storage->store, resolver.job, &catalog, deadline, error);
        check.job_listing = &catalog.listing;
        check.sound_us = find_sound_time(metadata, &catalog, &origin_is_gone);
    }
    if (status == CKPT_OK)
        status = ckpt_check_objects(&resolver, &check, deadline, error);
    ckpt_catalog_clear(&catalog);

    if (status == CKPT_DAMAGED && origin_is_gone)
        return ckpt_error_wrap(error, CKPT_CONFLICT, "%s reuses state of %s, which was disposed",
                               resolver.folder, metadata->origin);
    if (status == CKPT_DAMAGED || status == CKPT_CONFLICT)
        return ckpt_error_wrap(error, status, "%s could not be restored", resolver.folder);
    return status;
}
