/*
 * Shared state goes where its scope says, for later checkpoints to reuse. But it keeps its name,
 * and an object of that name which no manifest references may be one that a collector has already
 * condemned. Such state goes into the copy's own folder instead.
 */
#include "checkpoint/copy/placement.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ckpt_resolver *target;
    ckpt_catalog catalog;
    bool *referenced; /* For each object in the catalog's listing. */
} census;

static ckpt_status
name_savepoint(const char *source, const char *parent, char **folder, ckpt_error **error)
{
    const char *name = ckpt_url_name(source);
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = CKPT_OK;

    /* One that was renamed needs a name by which it is known as a savepoint, the same each time. */
    if (ckpt_is_savepoint_name(name))
        *folder = ckpt_url_child(parent, name);
    else if ((status = ckpt_sha256_hex(ckpt_url_place(source), strlen(ckpt_url_place(source)), hash,
                                       error)) == CKPT_OK)
        *folder = ckpt_format("%s/" CKPT_SAVEPOINT_PREFIX "copy-%.12s", parent, hash);
    return status;
}

ckpt_status
ckpt_place_copy(const ckpt_completed *source, int64_t id, const char *url, char **folder,
                ckpt_error **error)
{
    const char *original = source->resolver.folder;
    char *given = NULL;
    ckpt_status status =
        original ? ckpt_pointer_parse(url, &given, error)
                 : ckpt_fail(error, CKPT_INVALID, "a checkpoint that is not stored has no copy");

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
    if (status == CKPT_OK &&
        (ckpt_url_equal(*folder, original) || ckpt_url_below(*folder, original))) {
        status =
            ckpt_fail(error, CKPT_INVALID, "%s cannot be copied onto or into itself", original);
        free(*folder);
        *folder = NULL;
    }
    return status;
}

static const ckpt_entry *
find_listed(const census *job, const char *url)
{
    const char *name = ckpt_url_below(url, job->target->job);

    return name ? ckpt_listing_find(&job->catalog.listing, name) : NULL;
}

static ckpt_status
note_references(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                bool *stop, ckpt_error **error)
{
    census *job = context;
    const ckpt_manifest *manifest = &stored->manifest;
    ckpt_resolver resolver = {.folder = entry->folder, .job = entry->job, .manifest = manifest};

    (void)stop;
    for (size_t i = 0; stored->has_manifest && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        char *url = NULL;

        if (ckpt_resolver_url(&resolver, &manifest->references.items[i].handle->extent, &url,
                              NULL) == CKPT_NO_MEMORY)
            return ckpt_no_memory(error);

        const ckpt_entry *object = url ? find_listed(job, url) : NULL;
        if (object)
            job->referenced[object - job->catalog.listing.entries.items] = true;
        free(url);
    }
    return CKPT_OK;
}

static ckpt_status
take_census(census *job, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_store *store = job->target->storage->store;
    ckpt_status status = ckpt_catalog_load(store, job->target->job, &job->catalog, deadline, error);

    if (status == CKPT_OK &&
        !(job->referenced = calloc(job->catalog.listing.entries.count + 1, sizeof(bool))))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_catalog_visit(store, &job->catalog, note_references, job, deadline, error);
    return status;
}

static ckpt_status
check_usual_place(census *job, const ckpt_extent *extent, ckpt_size_bounds size,
                  const ckpt_deadline *deadline, bool *is_usable, ckpt_error **error)
{
    ckpt_status status = job->referenced ? CKPT_OK : take_census(job, deadline, error);
    char *url = ckpt_resolver_default_url(job->target, extent);

    if (status == CKPT_OK && !url)
        status = ckpt_no_memory(error);
    if (status == CKPT_OK) {
        const ckpt_entry *object = find_listed(job, url);

        *is_usable = !object || (job->referenced[object - job->catalog.listing.entries.items] &&
                                 ckpt_size_fits(size, object->size));
    }
    free(url);
    return status;
}

ckpt_status
ckpt_place_objects(const ckpt_manifest *original, const ckpt_resolver *target, ckpt_manifest *plan,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_reference *all = original->references.items;
    census job = {.target = target};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < original->references.count;) {
        size_t next = ckpt_manifest_next_object(original, i);
        const ckpt_extent *extent = &all[i].handle->extent;
        bool is_usable = extent->scope == CKPT_SCOPE_EXCLUSIVE;

        if (!is_usable && !plan->savepoint)
            status = check_usual_place(&job, extent, ckpt_manifest_object_size(original, i),
                                       deadline, &is_usable, error);
        for (; status == CKPT_OK && i < next; i++)
            status = ckpt_manifest_add(plan, all[i].handle, is_usable ? NULL : extent->name, error);
    }
    free(job.referenced);
    ckpt_catalog_clear(&job.catalog);
    return status;
}
