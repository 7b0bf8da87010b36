/* Reusing an object that cannot be restored would pass the damage on to every later checkpoint. */
#include "tree/reusable.h"

#include "checkpoint/format/layout.h"
#include "checkpoint/restore/source.h"
#include "store/folder.h"

#include <stdlib.h>

typedef enum { UNWANTED, SOUND, LOST, ARCHIVED, MODIFIED, CONDITION_COUNT } condition;

static const char *const REASONS[CONDITION_COUNT] = {
    [LOST] = "missing from its job's folder, or of the wrong size",
    [ARCHIVED] = "archived",
    [MODIFIED] = "modified after its commit",
};

typedef struct {
    const ckpt_tree_call *call;
    const ckpt_completed *completed;
    const ckpt_manifest *manifest;
    condition *conditions; /* One for each reference. */
    size_t *suspects;      /* The references that are being read. */
} survey;

static bool
is_own_shared(const ckpt_reference *reference)
{
    return reference->handle->extent.scope == CKPT_SCOPE_SHARED && !reference->path;
}

static condition
classify(const ckpt_manifest *manifest, size_t first, size_t end, const ckpt_listing *shared,
         int64_t committed_us)
{
    const ckpt_reference *references = manifest->references.items;
    const ckpt_entry *object = ckpt_listing_find(shared, references[first].handle->extent.name);
    uint64_t used = 0;

    if (!object || !ckpt_size_fits(ckpt_manifest_object_size(manifest, first), object->size))
        return LOST;
    if (object->is_archived)
        return ARCHIVED;

    /* One reused range keeps its whole object alive, so what is left of a mostly unused one is sent
     * again. */
    for (size_t i = first; i < end; i++)
        used += references[i].handle->extent.length;
    if (used < object->size / 2)
        return UNWANTED;
    return object->time_us > committed_us ? MODIFIED : SOUND;
}

/* Both times come from listings, since a look-up of one object gives only whole seconds. A
 * checkpoint that was disposed meanwhile has only that time, so it gets the end of its second. */
static ckpt_status
classify_all(const survey *run, bool needs_home, ckpt_error **error)
{
    const ckpt_resolver *resolver = &run->completed->resolver;
    ckpt_listing own = {0};
    ckpt_listing shared = {0};
    char *folder = ckpt_url_child(resolver->job, CKPT_SHARED);
    const ckpt_folder_query queries[] = {
        {resolver->folder, CKPT_LIST_CHILDREN, &own, CKPT_METADATA},
        {folder, CKPT_LIST_CHILDREN, &shared, NULL}};
    ckpt_status status =
        ckpt_folder_list_both(resolver->storage->store, queries, run->call->deadline, error);
    const ckpt_entry *commit = ckpt_listing_find(&own, CKPT_METADATA);
    int64_t committed_us =
        commit ? commit->time_us : run->completed->info.time_ms / 1000 * 1000000 + 999999;
    uint32_t home = ckpt_resolver_home(resolver, CKPT_SCOPE_SHARED);

    for (size_t i = 0; status == CKPT_OK && i < run->manifest->references.count;) {
        const ckpt_reference *first = &run->manifest->references.items[i];
        size_t end = ckpt_manifest_next_object(run->manifest, i);
        condition found =
            is_own_shared(first) && (!needs_home || first->handle->extent.home == home)
                ? classify(run->manifest, i, end, &shared, committed_us)
                : UNWANTED;

        while (i < end)
            run->conditions[i++] = found;
    }
    ckpt_listing_clear(&shared);
    ckpt_listing_clear(&own);
    free(folder);
    return status;
}

static int
open_nothing(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context, (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

static int
note_checked(void *context, size_t index, int fd, ckpt_status status)
{
    const survey *run = context;

    (void)fd;
    if (status == CKPT_OK)
        run->conditions[run->suspects[index]] = SOUND;
    return 0;
}

/* A plain copy of a job gives its objects later times, just as overwriting does, so only their
 * checksums tell. The first failure ends the check, and what it did not reach is sent again. */
static ckpt_status
check_modified(survey *run, ckpt_error **error)
{
    size_t total = run->manifest->references.count;
    ckpt_handle **handles = calloc(total, sizeof(ckpt_handle *));
    const ckpt_sink sink = {sizeof sink, run, open_nothing, note_checked};
    ckpt_error *ignored = NULL;
    size_t count = 0;

    run->suspects = calloc(total, sizeof *run->suspects);
    ckpt_status status = handles && run->suspects ? CKPT_OK : ckpt_no_memory(error);
    for (size_t i = 0; status == CKPT_OK && i < total; i++) {
        if (run->conditions[i] == MODIFIED) {
            handles[count] = run->manifest->references.items[i].handle;
            run->suspects[count++] = i;
        }
    }
    if (count > 0)
        ckpt_handles_read_into(&run->completed->resolver, handles, count, &sink,
                               run->call->deadline, &ignored);
    ckpt_error_free(ignored);
    free(run->suspects);
    free((void *)handles);
    return status == CKPT_OK ? ckpt_deadline_check(run->call->deadline, error) : status;
}

/* An object is only as good as its worst range. */
static void
conclude(const survey *run, bool *is_reusable)
{
    size_t counts[CONDITION_COUNT] = {0};

    for (size_t i = 0; i < run->manifest->references.count;) {
        size_t end = ckpt_manifest_next_object(run->manifest, i);
        condition worst = SOUND;

        for (size_t each = i; worst == SOUND && each < end; each++)
            worst = run->conditions[each];
        counts[worst]++;
        while (i < end)
            is_reusable[i++] = worst == SOUND;
    }
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        if (REASONS[i] && counts[i] > 0)
            ckpt_tree_warn(&run->call->storage->observer,
                           "%zu of the shared objects of '%s' cannot be reused: %s", counts[i],
                           run->completed->info.pointer, REASONS[i]);
    }
}

ckpt_status
ckpt_find_reusable(const ckpt_tree_call *call, const ckpt_completed *completed, bool needs_home,
                   bool **is_reusable, ckpt_error **error)
{
    survey run = {call, completed, .manifest = &completed->stored.manifest};
    size_t count = run.manifest->references.count;
    bool has_shared = false;

    if (!(*is_reusable = calloc(count + 1, sizeof(bool))))
        return ckpt_no_memory(error);
    for (size_t i = 0; i < count; i++)
        has_shared |= is_own_shared(&run.manifest->references.items[i]);
    if (!has_shared)
        return CKPT_OK;
    if (!(run.conditions = calloc(count, sizeof *run.conditions)))
        return ckpt_no_memory(error);

    ckpt_status status = classify_all(&run, needs_home, error);
    if (status == CKPT_OK && (status = check_modified(&run, error)) == CKPT_OK)
        conclude(&run, *is_reusable);
    free(run.conditions);
    return status;
}
