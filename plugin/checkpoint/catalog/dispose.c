#include "checkpoint/catalog/dispose.h"

#include "checkpoint/catalog/stored.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

static ckpt_status
refuse(const ckpt_removal *run, const char *reason)
{
    return ckpt_fail(run->error, CKPT_INVALID, "%s is not a checkpoint's folder: %s", run->folder,
                     reason);
}

static bool
is_commit_object(const char *name)
{
    return strcmp(name, CKPT_METADATA) == 0 || strcmp(name, CKPT_MANIFEST) == 0;
}

static bool
is_foreign(const char *name)
{
    return !ckpt_is_location_path(name);
}

static void
drop_from_listing(ckpt_listing *objects, bool (*is_dropped)(const char *name))
{
    size_t kept = 0;

    for (size_t i = 0; i < objects->entries.count; i++) {
        ckpt_entry *entry = &objects->entries.items[i];

        if (is_dropped(entry->name))
            free(entry->name);
        else
            objects->entries.items[kept++] = *entry;
    }
    objects->entries.count = kept;
}

/* Deletes `_metadata` and the manifest, and drops them from the listing. Once the manifest is gone,
 * even a late `_metadata` cannot make the checkpoint look complete again. */
static ckpt_status
uncommit(ckpt_removal *run, uint64_t *removed)
{
    static const char *const both[] = {CKPT_METADATA, CKPT_MANIFEST};
    ckpt_status status = CKPT_OK;

    /* Delete `_metadata` first, or else the checkpoint would look damaged in between. */
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(both); i++) {
        if (!ckpt_listing_find(&run->objects, both[i]))
            continue;
        status = ckpt_folder_delete(run->storage->store, run->folder, &both[i], 1, run->deadline,
                                    run->error);
        *removed += status == CKPT_OK;
    }
    drop_from_listing(&run->objects, is_commit_object);
    return status;
}

/* In a store that is still full, deletes the claim instead, unless it records the highest id. */
static ckpt_status
release(ckpt_removal *run, bool has_doubt)
{
    ckpt_store *store = run->storage->store;
    ckpt_listing claims = {0};
    ckpt_status status = CKPT_OK;

    if (has_doubt && !run->is_contended)
        status = ckpt_claim_retire(store, run->job, run->id, false, run->deadline, run->error);
    if (status == CKPT_OK && ckpt_claim_is_taken(&run->claim))
        status = ckpt_claim_release(store, run->claim_url, &run->claim, run->deadline, run->error);
    if (status == CKPT_OK || !(*run->error)->details.is_full)
        return status;

    status = ckpt_claims_list(store, run->job, &claims, run->deadline, run->error);
    if (status == CKPT_OK && ckpt_claims_highest(&claims, false) > run->id)
        status = ckpt_store_delete(store, run->claim_url, run->deadline, run->error);
    ckpt_listing_clear(&claims);
    return status;
}

static ckpt_status
remove_checkpoint(ckpt_removal *run, uint64_t *removed)
{
    ckpt_store *store = run->storage->store;
    ckpt_status status = ckpt_seize(run);

    if (status != CKPT_OK)
        return status;

    /* Nobody asked for this folder to go, so only what a save writes is garbage. */
    if (run->disposal->abandoned || run->disposal->commit)
        drop_from_listing(&run->objects, is_foreign);

    uint64_t doubts = store->doubtful_deletes;
    uint64_t before = *removed;
    status = uncommit(run, removed);

    /* Otherwise the job's next owner would finish a dispose that this caller may not make. */
    if (status == CKPT_DENIED && *removed == before && doubts == store->doubtful_deletes &&
        !run->is_contended && run->claim.state == CKPT_CLAIM_DISPOSING)
        ckpt_seize_undo(run);
    if (status == CKPT_OK)
        status = ckpt_folder_remove(store, run->folder, &run->objects, removed, run->deadline,
                                    run->error);
    if (status == CKPT_OK)
        status = release(run, doubts != store->doubtful_deletes);
    if (status == CKPT_OK && run->claim.state != CKPT_CLAIM_ABSENT &&
        !run->disposal->leaves_tidying)
        status = ckpt_claims_tidy(store, run->job, run->deadline, run->error);
    return status;
}

/* Deletes `_pending`, then lists. A savepoint's holder writes its manifest, then checks `_pending`.
 * So either the holder gives up, or this listing includes its manifest. */
static ckpt_status
remove_savepoint(ckpt_removal *run, uint64_t *removed)
{
    static const char *const pending[] = {CKPT_PENDING};
    ckpt_store *store = run->storage->store;
    ckpt_status status =
        ckpt_folder_delete(store, run->folder, pending, 1, run->deadline, run->error);

    if (status == CKPT_OK)
        status = ckpt_folder_list(store, run->folder, CKPT_LIST_TREE, &run->objects, run->deadline,
                                  run->error);

    /* Its `_metadata` may be in flight. See CKPT_FENCE_MS. */
    if (status == CKPT_OK && run->disposal->authority == CKPT_AS_OPERATOR &&
        ckpt_listing_find(&run->objects, CKPT_MANIFEST) &&
        !ckpt_listing_find(&run->objects, CKPT_METADATA)) {
        ckpt_listing_clear(&run->objects);
        if ((status = ckpt_sleep(CKPT_FENCE_MS, run->deadline, run->error)) == CKPT_OK)
            status = ckpt_folder_list(store, run->folder, CKPT_LIST_TREE, &run->objects,
                                      run->deadline, run->error);
    }
    if (status == CKPT_OK)
        status = ckpt_removal_check_listing(run);
    if (status == CKPT_OK)
        status = uncommit(run, removed);
    if (status == CKPT_OK)
        status = ckpt_folder_remove(store, run->folder, &run->objects, removed, run->deadline,
                                    run->error);
    return status;
}

/* A folder that is not named like a checkpoint may hold unrelated files, so delete only what the
 * manifest lists. The manifest goes last, so that an interrupted dispose can be repeated. */
static ckpt_status
remove_by_manifest(ckpt_removal *run, uint64_t *removed)
{
    ckpt_stored stored = {0};
    const ckpt_manifest *manifest = &stored.manifest;
    ckpt_status status =
        ckpt_stored_load(run->storage->store, run->folder, &stored, run->deadline, run->error);
    const char **names = calloc(manifest->references.count + 2, sizeof *names);
    size_t count = 0;

    if (status == CKPT_OK && !names)
        status = ckpt_no_memory(run->error);
    if (status == CKPT_OK && !(stored.has_manifest && manifest->declared))
        status = refuse(run, "it is not named chk-<id> or savepoint-<job>-<random>, and no "
                             "manifest says what belongs to it");
    if (status == CKPT_OK) {
        names[count++] = CKPT_METADATA;
        for (size_t i = 0; i < manifest->references.count;
             i = ckpt_manifest_next_object(manifest, i)) {
            const ckpt_reference *reference = &manifest->references.items[i];
            const ckpt_extent *extent = &reference->handle->extent;

            if (reference->path ? strcmp(reference->path, extent->name) == 0
                                : extent->scope == CKPT_SCOPE_EXCLUSIVE)
                names[count++] = extent->name;
        }
        names[count++] = CKPT_MANIFEST;
    }

    const size_t stages[] = {0, 1, count - 1, count};
    for (size_t i = 0; status == CKPT_OK && i + 1 < CKPT_COUNT(stages); i++)
        status = ckpt_folder_delete(run->storage->store, run->folder, names + stages[i],
                                    stages[i + 1] - stages[i], run->deadline, run->error);
    if (status == CKPT_OK)
        *removed += count;
    free((void *)names);
    ckpt_stored_clear(&stored);
    return status;
}

static ckpt_status
remove_any(ckpt_removal *run, uint64_t *removed)
{
    bool is_link;
    ckpt_status status =
        ckpt_folder_is_link(run->storage->store, run->folder, &is_link, run->deadline, run->error);

    if (status == CKPT_OK && is_link)
        status = refuse(run, "it is a symbolic link; remove the link, or name its target");
    if (status != CKPT_OK || run->claim_url)
        return status == CKPT_OK ? remove_checkpoint(run, removed) : status;
    if ((status = ckpt_removal_check_epoch(run)) != CKPT_OK)
        return status;
    return (ckpt_is_checkpoint_folder(run->folder) ? remove_savepoint
                                                   : remove_by_manifest)(run, removed);
}

ckpt_status
ckpt_dispose(ckpt_storage *storage, const char *folder, const ckpt_disposal *disposal,
             uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_error *failure = NULL; /* The steps look at it, and `error` may be NULL. */
    ckpt_removal run = {storage,
                        folder,
                        disposal,
                        deadline,
                        &failure,
                        .job = ckpt_url_parent(folder),
                        .id = ckpt_checkpoint_id(ckpt_url_name(folder), "")};
    ckpt_status status =
        !run.job || (run.id >= 0 && !(run.claim_url = ckpt_claim_url(run.job, run.id)))
            ? ckpt_no_memory(&failure)
            : remove_any(&run, removed);

    if (status != CKPT_OK)
        ckpt_error_copy(failure, error);
    ckpt_error_free(failure);
    ckpt_listing_clear(&run.objects);
    free(run.claim_url);
    free(run.job);
    return status;
}

/* A failure is left for the dispose of that location to meet again. */
static ckpt_status
revoke_all(ckpt_storage *storage, ckpt_abandoned *locations, size_t count,
           const ckpt_deadline *deadline, ckpt_error **error)
{
    bool has_revoked = false;

    for (size_t i = 0; i < count; i++) {
        ckpt_abandoned *each = &locations[i];
        char *job = ckpt_url_parent(each->folder);
        char *url =
            job ? ckpt_claim_url(job, ckpt_checkpoint_id(ckpt_url_name(each->folder), "")) : NULL;

        if (url && each->claim.state == CKPT_CLAIM_HELD)
            ckpt_claim_move(storage, url, &each->claim, CKPT_CLAIM_REVOKED, deadline, NULL);
        has_revoked |= each->claim.state == CKPT_CLAIM_REVOKED;
        free(url);
        free(job);
    }
    return has_revoked ? ckpt_sleep(CKPT_FENCE_MS, deadline, error) : CKPT_OK;
}

static bool
is_in_job(const char *folder, const char *job)
{
    const char *name = ckpt_url_below(folder, job);

    return name && !strchr(name, '/');
}

ckpt_status
ckpt_dispose_abandoned(ckpt_storage *storage, ckpt_abandoned *locations, size_t count,
                       ckpt_authority authority, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = revoke_all(storage, locations, count, deadline, error);
    bool needs_tidying = false;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ckpt_abandoned *each = &locations[i];
        ckpt_disposal disposal = {
            .authority = authority,
            .abandoned = &each->claim,
            .is_fenced = each->claim.state == CKPT_CLAIM_REVOKED,
            .newest_us = each->newest_us,
            .leaves_tidying = true,
        };
        char *job = ckpt_url_parent(each->folder);

        status =
            job ? ckpt_dispose(storage, each->folder, &disposal, &(uint64_t){0}, deadline, error)
                : ckpt_no_memory(error);
        each->is_removed = status == CKPT_OK;
        needs_tidying |= each->is_removed;
        if (status == CKPT_CONFLICT || status == CKPT_INVALID)
            status = CKPT_OK;
        if (status == CKPT_OK && needs_tidying &&
            (i + 1 == count || !is_in_job(locations[i + 1].folder, job))) {
            status = ckpt_claims_tidy(storage->store, job, deadline, error);
            needs_tidying = false;
        }
        free(job);
    }
    return status;
}
