#include "checkpoint/collect/expected.h"

#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <string.h>

static const ckpt_entry *
find_object(const ckpt_known *known, const ckpt_known_object *object, const ckpt_listing *tree)
{
    char path[CKPT_KNOWN_PATH_SIZE];

    if (object->scope == CKPT_SCOPE_EXCLUSIVE)
        ckpt_known_path(known, object->name, path);
    else
        (void)snprintf(path, sizeof path, "%s/%s",
                       object->scope == CKPT_SCOPE_SHARED ? CKPT_SHARED : CKPT_TASK_OWNED,
                       object->name);
    return ckpt_listing_find(tree, path);
}

static bool
is_sound(const ckpt_known *known, const ckpt_listing *tree)
{
    const ckpt_entry *commit = ckpt_known_commit(known, tree);

    for (size_t i = 0; commit && i < known->count; i++) {
        const ckpt_entry *object = find_object(known, &known->objects[i], tree);

        if (!object || !ckpt_size_fits(known->objects[i].size, object->size) ||
            object->is_archived || object->time_us > commit->time_us)
            return false;
    }
    return commit != NULL;
}

static bool
is_kept(const ckpt_history *history, int64_t id)
{
    for (size_t i = 0; i < history->kept.count; i++) {
        if (history->kept.items[i]->id == id)
            return true;
    }
    return false;
}

static bool
has_id(const ckpt_known *known, int64_t id)
{
    return known && known->id == id;
}

static bool
expects_claim(const ckpt_history *history, const char *name, uint64_t size)
{
    int64_t id = -1;
    const char *suffix = ckpt_scan_id(name, &id);

    if (!suffix)
        return size == 0 || strcmp(name, CKPT_EPOCH) == 0 || strcmp(name, CKPT_PURGE_LOG) == 0;
    return *suffix || size == 0 || is_kept(history, id) || has_id(history->deferred, id) ||
           has_id(history->spent, id);
}

static bool
expects_shared(const ckpt_history *history, const char *name)
{
    if (!ckpt_name_is_ours(name))
        return !ckpt_is_upload_record(name);
    return ckpt_history_has_shared(history, name) ||
           (history->deferred && ckpt_known_has_shared(history->deferred, name));
}

/* State with no claim is a late upload for a failed checkpoint, which only the collector takes. */
static bool
expects_in_folder(const ckpt_history *history, int64_t id, const char *name)
{
    bool is_commit = strcmp(name, CKPT_METADATA) == 0 || strcmp(name, CKPT_MANIFEST) == 0;

    return is_commit ? is_kept(history, id)
                     : ckpt_name_is_ours(name) && !has_id(history->spent, id);
}

static bool
is_still_disposing(const ckpt_known *known, const ckpt_listing *tree)
{
    return !known || (!known->has_failed && ckpt_known_claim(known, tree));
}

/* A checkpoint that was renamed may still reference shared state. A savepoint never does. */
static bool
is_renamed_checkpoint(const char *path)
{
    const char *name = ckpt_last_segment(path);
    const char *folder = name;

    if (strcmp(name, CKPT_METADATA) != 0 && strcmp(name, CKPT_MANIFEST) != 0)
        return false;
    for (folder -= folder > path; folder > path && folder[-1] != '/';)
        folder--;
    return !ckpt_starts_with(folder, CKPT_SAVEPOINT_PREFIX);
}

static bool
expects(const ckpt_history *history, const ckpt_entry *entry)
{
    const char *path = entry->name;
    const char *rest = NULL;
    int64_t id = -1;

    if (ckpt_starts_with(path, CKPT_CLAIMS "/"))
        return expects_claim(history, path + strlen(CKPT_CLAIMS "/"), entry->size);
    if (ckpt_starts_with(path, CKPT_SHARED "/"))
        return expects_shared(history, path + strlen(CKPT_SHARED "/"));
    if (ckpt_starts_with(path, CKPT_CHECKPOINT_PREFIX))
        rest = ckpt_scan_id(path + strlen(CKPT_CHECKPOINT_PREFIX), &id);
    return rest && *rest == '/' ? expects_in_folder(history, id, rest + 1)
                                : !is_renamed_checkpoint(path);
}

bool
ckpt_job_is_as_expected(const ckpt_history *history, const ckpt_listing *tree)
{
    bool holds =
        is_still_disposing(history->deferred, tree) && is_still_disposing(history->spent, tree);

    for (size_t i = 0; holds && i < history->kept.count; i++)
        holds = is_sound(history->kept.items[i], tree);
    for (size_t i = 0; holds && i < tree->entries.count; i++)
        holds = expects(history, &tree->entries.items[i]);
    return holds;
}
