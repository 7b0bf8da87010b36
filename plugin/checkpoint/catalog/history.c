#include "checkpoint/catalog/history.h"

#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* These bound its memory to about 2 MiB. The oldest are forgotten first. */
enum { MAX_CHECKPOINTS = 128, MAX_OBJECTS = 32768 };

static void
free_history(ckpt_history *history)
{
    for (size_t i = 0; i < history->kept.count; i++)
        free(history->kept.items[i]);
    free((void *)history->kept.items);
    free(history->deferred);
    free(history->spent);
    free(history);
}

static ckpt_known *
describe(const ckpt_manifest *manifest)
{
    size_t count = 0;

    for (size_t i = 0; i < manifest->references.count; i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];

        if (reference->path || !ckpt_name_is_ours(reference->handle->extent.name) ||
            ++count > MAX_OBJECTS)
            return NULL;
    }

    ckpt_known *known = calloc(1, sizeof *known + count * sizeof known->objects[0]);
    for (size_t i = 0; known && known->count < count; i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_extent *extent = &manifest->references.items[i].handle->extent;
        ckpt_known_object *object = &known->objects[known->count++];

        *object = (ckpt_known_object){extent->scope, "", ckpt_manifest_object_size(manifest, i)};
        memcpy(object->name, extent->name, CKPT_NAME_DIGITS);
    }
    return known;
}

ckpt_known *
ckpt_history_take(ckpt_history *history, int64_t id)
{
    ckpt_known **kept = history->kept.items;

    for (size_t i = 0; i < history->kept.count; i++) {
        ckpt_known *known = kept[i];

        if (known->id == id) {
            memmove((void *)&kept[i], (void *)&kept[i + 1],
                    (--history->kept.count - i) * sizeof(ckpt_known *));
            return known;
        }
    }
    return NULL;
}

static bool
is_over_limit(const ckpt_history *history)
{
    size_t objects = 0;

    for (size_t i = 0; i < history->kept.count; i++)
        objects += history->kept.items[i]->count;
    return history->kept.count > MAX_CHECKPOINTS || objects > MAX_OBJECTS;
}

static bool
insert(ckpt_history *history, ckpt_known *known)
{
    free(ckpt_history_take(history, known->id));

    ckpt_known **slot = ckpt_array_push(&history->kept);
    if (!slot)
        return false;
    for (; slot > history->kept.items && slot[-1]->id > known->id; slot--)
        slot[0] = slot[-1];
    *slot = known;
    known->number = ++history->commits;
    while (is_over_limit(history))
        free(ckpt_history_take(history, history->kept.items[0]->id));
    return true;
}

void
ckpt_history_add(ckpt_storage *storage, int64_t id, const ckpt_stored *stored,
                 const ckpt_lease *lease, const char *manifest_etag)
{
    bool is_worthwhile = stored->manifest.declared && ckpt_store_traits(stored->folder).lists_etags;
    ckpt_known *known = is_worthwhile ? describe(&stored->manifest) : NULL;

    if (!known)
        return;
    known->id = id;
    known->claim = *ckpt_lease_claim(lease);
    memcpy(known->metadata_etag, stored->metadata.etag, CKPT_ETAG_SIZE);
    ckpt_text_copy(known->manifest_etag, CKPT_ETAG_SIZE, manifest_etag);

    pthread_mutex_lock(&storage->mutex);
    if (!storage->history)
        storage->history = calloc(1, sizeof *storage->history);
    storage->free_history = free_history;
    if (!storage->history || !insert(storage->history, known))
        free(known);
    pthread_mutex_unlock(&storage->mutex);
}

const char *
ckpt_known_path(const ckpt_known *known, const char *name, char path[CKPT_KNOWN_PATH_SIZE])
{
    (void)snprintf(path, CKPT_KNOWN_PATH_SIZE, CKPT_CHECKPOINT_PREFIX "%" PRId64 "/%s", known->id,
                   name);
    return path;
}

static const ckpt_entry *
find_unchanged(const ckpt_listing *tree, const char *path, const char *etag)
{
    const ckpt_entry *entry = ckpt_listing_find(tree, path);

    return ckpt_entry_has_etag(entry, etag) && !entry->is_archived ? entry : NULL;
}

const ckpt_entry *
ckpt_known_claim(const ckpt_known *known, const ckpt_listing *tree)
{
    char path[CKPT_KNOWN_PATH_SIZE];

    (void)snprintf(path, sizeof path, CKPT_CLAIMS "/%" PRId64, known->id);
    return find_unchanged(tree, path, known->claim.object.etag);
}

const ckpt_entry *
ckpt_known_commit(const ckpt_known *known, const ckpt_listing *tree)
{
    char path[CKPT_KNOWN_PATH_SIZE];

    if (!ckpt_known_claim(known, tree) ||
        !find_unchanged(tree, ckpt_known_path(known, CKPT_MANIFEST, path), known->manifest_etag))
        return NULL;
    return find_unchanged(tree, ckpt_known_path(known, CKPT_METADATA, path), known->metadata_etag);
}

static int
compare_shared(const void *name, const void *item)
{
    const ckpt_known_object *object = item;
    int order = CKPT_SCOPE_SHARED - (int)object->scope;

    return order ? order : strcmp(name, object->name);
}

bool
ckpt_known_has_shared(const ckpt_known *known, const char *name)
{
    return bsearch(name, known->objects, known->count, sizeof known->objects[0], compare_shared) !=
           NULL;
}

bool
ckpt_history_has_shared(const ckpt_history *history, const char *name)
{
    for (size_t i = history->kept.count; i-- > 0;) {
        if (ckpt_known_has_shared(history->kept.items[i], name))
            return true;
    }
    return false;
}
