/*
 * Shared state normally goes to its default URL, where later checkpoints can reuse it. But a copy
 * keeps object names. If an object of that name exists and no manifest references it, or the
 * name is in the purge log, a collector may be about to delete it. During a sweep, so may any name
 * that no complete checkpoint references. Then the state goes into the copy's own folder instead.
 */
#include "checkpoint/copy/placement.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/claim/purge_log.h"
#include "checkpoint/copy/overlap.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ckpt_resolver *target;
    ckpt_catalog catalog;
    ckpt_index purged;
    bool has_sweep;
    bool *referenced; /* One flag per object in catalog.listing. */
} job_objects;

static ckpt_status
name_savepoint(const char *source, const char *parent, char **folder, ckpt_error **error)
{
    const char *name = ckpt_url_name(source);
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = CKPT_OK;

    /* A renamed savepoint gets a savepoint's name again. It is a hash of the source's URL, so that
     * every run of the copy picks the same folder. */
    if (ckpt_is_savepoint_name(name))
        *folder = ckpt_url_child(parent, name);
    else if ((status = ckpt_sha256_hex(ckpt_url_place(source), strlen(ckpt_url_place(source)), hash,
                                       error)) == CKPT_OK)
        *folder = ckpt_format("%s/" CKPT_SAVEPOINT_PREFIX "copy-%.12s", parent, hash);
    return status;
}

static ckpt_status
find_mirrored(const ckpt_completed *source, const ckpt_storage *target, char **folder,
              ckpt_error **error)
{
    const char *root = source->resolver.storage->checkpoint_url;
    const char *path = root ? ckpt_url_below(source->resolver.folder, root) : NULL;

    if (!path || !target->checkpoint_url || ckpt_checkpoint_id(ckpt_last_segment(path), "") < 0)
        return ckpt_fail(error, CKPT_INVALID,
                         "%s is not a checkpoint of a job under the mirror's source",
                         source->resolver.folder);
    *folder = ckpt_url_child(target->checkpoint_url, path);
    return *folder ? CKPT_OK : ckpt_no_memory(error);
}

ckpt_status
ckpt_place_copy(const ckpt_completed *source, ckpt_storage *target, int64_t id, const char *url,
                char **folder, ckpt_error **error)
{
    const char *original = source->resolver.folder;
    char *given = NULL;
    ckpt_status status =
        !original ? ckpt_fail(error, CKPT_INVALID, "a checkpoint that is not stored has no copy")
        : url     ? ckpt_pointer_parse(url, &given, error)
                  : find_mirrored(source, target, &given, error);
    bool is_inside = false;

    *folder = NULL;
    if (status != CKPT_OK)
        return status;
    if (ckpt_is_checkpoint_folder(given))
        *folder = strdup(given);
    else if (id >= 0)
        *folder = ckpt_checkpoint_url(given, id);
    else
        status = name_savepoint(original, given, folder, error);
    free(given);

    if (status == CKPT_OK && !*folder)
        return ckpt_no_memory(error);
    if (status == CKPT_OK && ckpt_url_is_within(*folder, original))
        status = ckpt_same_server(source->resolver.storage, target, original, &is_inside, error);
    if (is_inside)
        status =
            ckpt_fail(error, CKPT_INVALID, "%s cannot be copied onto or into itself", original);
    if (status != CKPT_OK) {
        free(*folder);
        *folder = NULL;
    }
    return status;
}

static const ckpt_entry *
find_listed(const job_objects *existing, const char *url)
{
    const char *name = ckpt_url_below(url, existing->target->job);

    return name ? ckpt_listing_find(&existing->catalog.listing, name) : NULL;
}

static ckpt_status
note_references(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                bool *stop, ckpt_error **error)
{
    job_objects *existing = context;
    const ckpt_manifest *manifest = &stored->manifest;
    ckpt_resolver resolver = {.folder = entry->folder, .job = entry->job, .manifest = manifest};

    (void)stop;
    if (existing->has_sweep && !stored->complete)
        return CKPT_OK;
    for (size_t i = 0; stored->has_manifest && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        char *url = NULL;

        if (ckpt_resolver_url(&resolver, &manifest->references.items[i].handle->extent, &url,
                              NULL) == CKPT_NO_MEMORY)
            return ckpt_no_memory(error);

        const ckpt_entry *object = url ? find_listed(existing, url) : NULL;
        if (object)
            existing->referenced[object - existing->catalog.listing.entries.items] = true;
        free(url);
    }
    return CKPT_OK;
}

static ckpt_status
load_job_objects(job_objects *existing, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_store *store = existing->target->storage->store;
    ckpt_purge_query log = {.names = &existing->purged};
    ckpt_status status =
        ckpt_catalog_load(store, existing->target->job, &existing->catalog, deadline, error);

    if (status == CKPT_OK &&
        !(existing->referenced = calloc(existing->catalog.listing.entries.count + 1, sizeof(bool))))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_purges_list(store, existing->target->job, &log, deadline, error);
    existing->has_sweep = log.has_sweep;
    if (status == CKPT_OK)
        status = ckpt_catalog_visit(store, &existing->catalog, note_references, existing, deadline,
                                    error);
    return status;
}

static ckpt_status
check_usual_place(job_objects *existing, const ckpt_extent *extent, ckpt_size_bounds size,
                  const ckpt_deadline *deadline, bool *is_usable, ckpt_error **error)
{
    ckpt_status status =
        existing->referenced ? CKPT_OK : load_job_objects(existing, deadline, error);
    char *url = ckpt_resolver_default_url(existing->target, extent);

    if (status == CKPT_OK && !url)
        status = ckpt_no_memory(error);
    if (status == CKPT_OK) {
        const ckpt_entry *object = find_listed(existing, url);

        *is_usable = object
                         ? existing->referenced[object - existing->catalog.listing.entries.items] &&
                               ckpt_size_fits(size, object->size) && !object->is_archived
                         : !existing->has_sweep;
        *is_usable &= !ckpt_index_get(&existing->purged, extent->name);
    }
    free(url);
    return status;
}

ckpt_status
ckpt_place_objects(const ckpt_manifest *original, const ckpt_resolver *target, ckpt_manifest *plan,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_reference *all = original->references.items;
    job_objects existing = {.target = target};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < original->references.count;) {
        size_t next = ckpt_manifest_next_object(original, i);
        const ckpt_extent *extent = &all[i].handle->extent;
        bool is_usable = extent->scope == CKPT_SCOPE_EXCLUSIVE;

        if (!is_usable && !plan->savepoint)
            status = check_usual_place(&existing, extent, ckpt_manifest_object_size(original, i),
                                       deadline, &is_usable, error);
        for (; status == CKPT_OK && i < next; i++)
            status = ckpt_manifest_add(plan, all[i].handle, is_usable ? NULL : extent->name, error);
    }
    free(existing.referenced);
    ckpt_index_clear(&existing.purged, false);
    ckpt_catalog_clear(&existing.catalog);
    return status;
}
