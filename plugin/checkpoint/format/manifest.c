#include "checkpoint/format/manifest.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_manifest_add(ckpt_manifest *manifest, ckpt_handle *handle, const char *path,
                  ckpt_error **error)
{
    char *copy = path ? strdup(path) : NULL;
    ckpt_reference *reference = !path || copy ? ckpt_array_push(&manifest->references) : NULL;

    if (!reference) {
        free(copy);
        return ckpt_no_memory(error);
    }
    *reference = (ckpt_reference){.handle = ckpt_handle_retain(handle), .path = copy};
    return CKPT_OK;
}

static void
drop(ckpt_reference *reference)
{
    ckpt_handle_release(reference->handle);
    free(reference->path);
}

void
ckpt_manifest_truncate(ckpt_manifest *manifest, size_t count)
{
    while (manifest->references.count > count)
        drop(&manifest->references.items[--manifest->references.count]);
}

static int
compare_objects(const void *extent, const void *reference)
{
    const ckpt_extent *a = extent;
    const ckpt_extent *b = &((const ckpt_reference *)reference)->handle->extent;

    return a->scope != b->scope ? (int)a->scope - (int)b->scope : strcmp(a->name, b->name);
}

/* Of those that start at one offset, the whole object comes first, and then the longest. */
static int
compare_extents(const ckpt_reference *a, const ckpt_reference *b)
{
    const ckpt_extent *x = &a->handle->extent;
    const ckpt_extent *y = &b->handle->extent;
    int order = compare_objects(x, b);

    if (order == 0)
        order = (x->offset > y->offset) - (x->offset < y->offset);
    if (order == 0)
        order = (int)x->kind - (int)y->kind;
    return order ? order : (x->length < y->length) - (x->length > y->length);
}

/* Whether `earlier` has all the bytes of `later`, which sorts after it. */
static bool
covers(const ckpt_reference *earlier, const ckpt_reference *later)
{
    const ckpt_extent *x = &earlier->handle->extent;
    const ckpt_extent *y = &later->handle->extent;

    return compare_objects(x, later) == 0 &&
           (x->kind != CKPT_HANDLE_PACKED || x->offset + x->length >= y->offset + y->length);
}

/* Among duplicates, a handle with a pending write sorts first. It is then the one kept, so the
 * commit waits for its upload. */
static int
compare_references(const void *left, const void *right)
{
    const ckpt_reference *a = left;
    const ckpt_reference *b = right;
    int order = compare_extents(a, b);

    return order ? order : (b->handle->pending != NULL) - (a->handle->pending != NULL);
}

void
ckpt_manifest_sort(ckpt_manifest *manifest)
{
    ckpt_reference *all = manifest->references.items;
    size_t kept = 1;

    if (manifest->references.count == 0)
        return;
    qsort(all, manifest->references.count, sizeof *all, compare_references);
    for (size_t i = 1; i < manifest->references.count; i++) {
        if (covers(&all[kept - 1], &all[i]))
            drop(&all[i]);
        else
            all[kept++] = all[i];
    }
    manifest->references.count = kept;
}

const ckpt_reference *
ckpt_manifest_find(const ckpt_manifest *manifest, const ckpt_extent *extent)
{
    if (manifest->references.count == 0)
        return NULL;
    return bsearch(extent, manifest->references.items, manifest->references.count,
                   sizeof(ckpt_reference), compare_objects);
}

size_t
ckpt_manifest_next_object(const ckpt_manifest *manifest, size_t first)
{
    const ckpt_reference *all = manifest->references.items;
    size_t next = first + 1;

    while (next < manifest->references.count &&
           compare_objects(&all[first].handle->extent, &all[next]) == 0)
        next++;
    return next;
}

ckpt_size_bounds
ckpt_manifest_object_size(const ckpt_manifest *manifest, size_t first)
{
    size_t next = ckpt_manifest_next_object(manifest, first);
    const ckpt_extent *last = &manifest->references.items[next - 1].handle->extent;
    uint64_t end = last->offset + last->length;

    return (ckpt_size_bounds){end, last->kind == CKPT_HANDLE_PACKED ? UINT64_MAX : end};
}

void
ckpt_manifest_clear(ckpt_manifest *manifest)
{
    ckpt_manifest_truncate(manifest, 0);
    free(manifest->references.items);
    ckpt_handle_release(manifest->metadata);
    *manifest = (ckpt_manifest){0};
}
