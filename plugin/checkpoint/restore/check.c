#include "checkpoint/restore/check.h"

#include "base/index.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/source.h"
#include "store/folder.h"
#include "store/scheme.h"

#include <stdlib.h>

typedef struct {
    const ckpt_resolver *resolver;
    const ckpt_check *check;
    const ckpt_deadline *deadline;
    ckpt_error **error;

    ckpt_index folders; /* The listing of each folder that was needed, by its URL. */
    CKPT_ARRAY(ckpt_handle *) changed;
} check_run;

static int
drop_bytes(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context, (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

ckpt_status
ckpt_check_bytes(const ckpt_resolver *resolver, ckpt_handle *const *handles, size_t count,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    static const ckpt_sink null_sink = {.size = sizeof null_sink, .open = drop_bytes};

    return ckpt_handles_read_into(resolver, handles, count, &null_sink, deadline, error);
}

/* Sets *found to NULL if there is no such object. */
static ckpt_status
find_object(check_run *run, const char *url, const ckpt_entry **found)
{
    const char *name = ckpt_url_below(url, run->resolver->job);

    if ((*found = name ? ckpt_listing_find(run->check->job_listing, name) : NULL))
        return CKPT_OK;

    char *folder = ckpt_url_parent(url);
    ckpt_index_node *node = folder ? ckpt_index_add(&run->folders, folder) : NULL;
    ckpt_status status = CKPT_OK;

    free(folder);
    if (node && !node->value && (node->value = calloc(1, sizeof(ckpt_listing))))
        status = ckpt_folder_list(run->resolver->storage->store, node->key, CKPT_LIST_CHILDREN,
                                  node->value, run->deadline, run->error);
    if (!node || !node->value)
        return ckpt_no_memory(run->error);
    *found = ckpt_listing_find(node->value, ckpt_url_name(url));
    return status;
}

/* Checks the object of the references from `first` to before `end`. */
static ckpt_status
check_object(check_run *run, size_t first, size_t end)
{
    const ckpt_manifest *manifest = run->resolver->manifest;
    const ckpt_reference *all = manifest->references.items;
    const ckpt_check *check = run->check;
    int64_t sound_us = 0;
    const ckpt_entry *object = NULL;
    char *url = NULL;

    if (!check->select(check->context, &all[first], &sound_us))
        return CKPT_OK;
    ckpt_status status =
        ckpt_resolver_url(run->resolver, &all[first].handle->extent, &url, run->error);
    if (status == CKPT_OK)
        status = find_object(run, url, &object);
    if (status == CKPT_OK && !object)
        status = ckpt_fail_at(run->error, CKPT_DAMAGED, url, "is missing");
    else if (status == CKPT_OK &&
             !ckpt_size_fits(ckpt_manifest_object_size(manifest, first), object->size))
        status = ckpt_fail_at(run->error, CKPT_DAMAGED, url, "has the wrong size");
    else if (status == CKPT_OK && object->is_archived)
        status = ckpt_fail_at(run->error, CKPT_DAMAGED, url, "is in an archive storage class");
    free(url);
    if (status != CKPT_OK || object->time_us <= sound_us)
        return status;

    for (size_t i = first; i < end; i++) {
        ckpt_handle **slot = ckpt_array_push(&run->changed);

        if (!slot)
            return ckpt_no_memory(run->error);
        *slot = all[i].handle;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_check_objects(const ckpt_resolver *resolver, const ckpt_check *check,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    check_run run = {resolver, check, deadline, .error = error};
    ckpt_status status = CKPT_OK;

    for (size_t first = 0, end; status == CKPT_OK && first < resolver->manifest->references.count;
         first = end) {
        end = ckpt_manifest_next_object(resolver->manifest, first);
        status = check_object(&run, first, end);
    }
    if (status == CKPT_DAMAGED)
        status = ckpt_classify_read_failure(resolver, status, deadline, error);
    else if (status == CKPT_OK && run.changed.count > 0)
        status = ckpt_check_bytes(resolver, run.changed.items, run.changed.count, deadline, error);

    for (const ckpt_index_node *node = run.folders.head.next[0]; node; node = node->next[0]) {
        if (node->value)
            ckpt_listing_clear(node->value);
    }
    ckpt_index_clear(&run.folders, true);
    free((void *)run.changed.items);
    return status;
}

static bool
select_all(const void *context, const ckpt_reference *reference, int64_t *sound_us)
{
    int64_t committed_us = *(const int64_t *)context;

    /* A commit that the listing missed is younger than all that it shows. */
    (void)reference;
    *sound_us = committed_us ? committed_us : INT64_MAX;
    return true;
}

/* The time of `_metadata` cannot show that it was overwritten, being that of the commit. On S3 its
 * label is then gone, and a local one is cheap to read. */
bool
ckpt_metadata_is_in_doubt(const ckpt_stored *stored)
{
    return stored->has_manifest && stored->metadata.size > 0 &&
           (!stored->metadata.labels.manifest[0] || !ckpt_store_traits(stored->folder).remote);
}

ckpt_status
ckpt_check_stored(const ckpt_resolver *resolver, const ckpt_stored *stored,
                  const ckpt_listing *job_listing, int64_t committed_us,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_check check = {job_listing, select_all, &committed_us};

    if (stored->damage)
        return ckpt_error_copy(stored->damage, error);
    if (stored->metadata.is_archived)
        return ckpt_fail(error, CKPT_DAMAGED, "%s/" CKPT_METADATA " is in an archive storage class",
                         resolver->folder);

    ckpt_status status = ckpt_check_objects(resolver, &check, deadline, error);
    if (status == CKPT_OK && ckpt_metadata_is_in_doubt(stored))
        status = ckpt_check_bytes(resolver, &stored->manifest.metadata, 1, deadline, error);
    return status;
}
