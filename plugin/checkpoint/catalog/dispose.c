#include "checkpoint/catalog/dispose.h"

#include "checkpoint/catalog/stored.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROUNDS = 5 };

typedef struct {
    ckpt_store *store;
    const char *folder;
    const ckpt_disposal *disposal;
    const ckpt_deadline *deadline;
    ckpt_error **error;

    char *claim_url; /* NULL for a savepoint. */
    ckpt_claim claim;
    ckpt_listing objects;
} removal;

static ckpt_status
check_holder(const removal *run, const ckpt_op *metadata)
{
    const ckpt_lease *lease = run->disposal->lease;
    const char *label = metadata->object.labels.manifest;

    /* A file system without extended attributes keeps no labels. */
    bool unlabelled =
        !*label && !ckpt_store_traits(run->folder).keeps_labels && run->disposal->has_committed;
    if (!metadata->error && !unlabelled &&
        !ckpt_same_writer(label, ckpt_lease_token(lease)->writer))
        return ckpt_fail(run->error, CKPT_CONFLICT, "another writer has finalized %s", run->folder);
    if (run->claim.state != CKPT_CLAIM_HELD && run->disposal->lease_may_be_released)
        return CKPT_OK;
    return ckpt_lease_compare(lease, &run->claim, run->error);
}

/* Overwrites the claim with a random token. It stays held, so no new writer can take the location
 * during the dispose. */
static ckpt_status
revoke_claim(removal *run)
{
    ckpt_status status = ckpt_random_hex(run->claim.token, CKPT_WRITER_DIGITS, run->error);

    run->claim.lease_ms = run->store->options->claim_lease_ms;
    if (status == CKPT_OK)
        status = ckpt_claim_overwrite(run->store, run->claim_url, &run->claim, run->deadline,
                                      run->error);
    return status;
}

static ckpt_status
fence_holder(removal *run)
{
    ckpt_status status = revoke_claim(run);

    return status == CKPT_OK ? ckpt_sleep(CKPT_FENCE_MS, run->deadline, run->error) : status;
}

/* Revokes an expired claim for the collector. Its holder starts no new commit, but one may be in
 * flight. If that has landed once the claim is ours, the holder may have reported success, so
 * restore the claim and keep the checkpoint. */
static ckpt_status
revoke_expired_claim(removal *run)
{
    ckpt_claim expired = run->claim;
    ckpt_stored stored = {0};
    ckpt_status status = CKPT_OK;

    if (strcmp(expired.token, run->disposal->expired_token) != 0)
        return ckpt_fail(run->error, CKPT_CONFLICT, "%s has been claimed anew", run->folder);
    if (expired.state == CKPT_CLAIM_HELD)
        status = revoke_claim(run);
    if (status == CKPT_OK)
        status = ckpt_stored_load(run->store, run->folder, &stored, run->deadline, run->error);
    if (status == CKPT_OK && stored.complete && expired.state == CKPT_CLAIM_HELD)
        status =
            ckpt_claim_overwrite(run->store, run->claim_url, &expired, run->deadline, run->error);
    if (status == CKPT_OK && stored.complete)
        status =
            ckpt_fail(run->error, CKPT_CONFLICT, "%s has been committed after all", run->folder);
    ckpt_stored_clear(&stored);
    return status;
}

/* Checks that this dispose is allowed, and revokes the claim if its holder might still commit.
 * Afterwards nobody can complete the checkpoint without claiming it again. */
static ckpt_status
prevent_commit(removal *run)
{
    ckpt_op ops[] = {
        ckpt_claim_fetch_op(run->claim_url),
        {.kind = CKPT_OP_STAT, .url = ckpt_url_child(run->folder, CKPT_METADATA)},
    };
    const ckpt_op *metadata = &ops[1];
    const char *label = metadata->object.labels.manifest;
    ckpt_status status = metadata->url ? ckpt_store_run_all(run->store, ops, CKPT_COUNT(ops),
                                                            run->deadline, run->error)
                                       : ckpt_no_memory(run->error);

    if (status == CKPT_OK)
        status = ckpt_claim_from_op(&ops[0], &run->claim, run->error);

    bool holder_is_done =
        !metadata->error && (!*label || ckpt_same_writer(label, run->claim.token));
    if (status == CKPT_OK && run->disposal->lease)
        status = check_holder(run, metadata);
    else if (status == CKPT_OK && run->disposal->expired_token)
        status = revoke_expired_claim(run);
    else if (status == CKPT_OK && run->claim.state == CKPT_CLAIM_HELD && !holder_is_done)
        status = fence_holder(run);
    ckpt_op_clear(&ops[0]);
    ckpt_ops_release(&ops[1], 1);
    return status;
}

/* Writers claim before writing. If the claim is unchanged after the listing, no listed object
 * belongs to a new writer. If it has changed, start over. */
static ckpt_status
list_under_claim(removal *run)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        ckpt_claim after;
        ckpt_status status = prevent_commit(run);

        ckpt_listing_clear(&run->objects);
        if (status == CKPT_OK)
            status = ckpt_folder_list(run->store, run->folder, CKPT_LIST_TREE, &run->objects,
                                      run->deadline, run->error);
        if (status == CKPT_OK)
            status = ckpt_claim_read(run->store, run->claim_url, &after, run->deadline, run->error);
        if (status != CKPT_OK)
            return status;
        if (after.state == run->claim.state && strcmp(after.token, run->claim.token) == 0) {
            run->claim = after;
            return CKPT_OK;
        }
    }
    return ckpt_fail(run->error, CKPT_CONFLICT, "the claim on %s keeps changing hands",
                     run->folder);
}

/* Deletes `_pending`, then lists. A savepoint's holder writes its manifest, then checks `_pending`.
 * So either the holder gives up, or this listing includes its manifest. */
static ckpt_status
list_savepoint(removal *run)
{
    static const char *const pending[] = {CKPT_PENDING};
    ckpt_status status =
        ckpt_folder_delete(run->store, run->folder, pending, 1, run->deadline, run->error);

    if (status == CKPT_OK)
        status = ckpt_folder_list(run->store, run->folder, CKPT_LIST_TREE, &run->objects,
                                  run->deadline, run->error);
    return status;
}

static ckpt_status
refuse(const removal *run, const char *reason)
{
    return ckpt_fail(run->error, CKPT_INVALID, "%s is not a checkpoint's folder: %s", run->folder,
                     reason);
}

/* Refuses a job's folder, or a folder of jobs, that happens to be named like a checkpoint. */
static ckpt_status
check_holds_no_job(const removal *run)
{
    for (size_t i = 0; i < run->objects.entries.count; i++) {
        const char *name = run->objects.entries.items[i].name;

        if (ckpt_ends_with(name, "/" CKPT_METADATA) || ckpt_starts_with(name, CKPT_CLAIMS "/"))
            return refuse(run, "it has checkpoints inside it");
    }
    return CKPT_OK;
}

/* For a writer that takes no claims, a new object is the only sign that it is still active. */
static ckpt_status
check_still_abandoned(const removal *run)
{
    for (size_t i = 0; i < run->objects.entries.count; i++) {
        if (run->objects.entries.items[i].time_us > run->disposal->newest_us)
            return ckpt_fail(run->error, CKPT_CONFLICT, "%s is being written", run->folder);
    }
    return CKPT_OK;
}

static bool
is_commit_object(const char *name)
{
    return strcmp(name, CKPT_METADATA) == 0 || strcmp(name, CKPT_MANIFEST) == 0;
}

/* Deletes `_metadata` and the manifest, and drops them from the listing. Once the manifest is gone,
 * even a late `_metadata` cannot make the checkpoint look complete again. */
static ckpt_status
uncommit(removal *run, uint64_t *removed)
{
    static const char *const both[] = {CKPT_METADATA, CKPT_MANIFEST};
    ckpt_status status = CKPT_OK;
    size_t kept = 0;

    /* Delete `_metadata` first. If it was copied without its labels, it would still count as
     * complete after the manifest had gone. */
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(both); i++) {
        if (!ckpt_listing_find(&run->objects, both[i]))
            continue;
        status =
            ckpt_folder_delete(run->store, run->folder, &both[i], 1, run->deadline, run->error);
        *removed += status == CKPT_OK;
    }
    for (size_t i = 0; i < run->objects.entries.count; i++) {
        ckpt_entry *entry = &run->objects.entries.items[i];

        if (is_commit_object(entry->name))
            free(entry->name);
        else
            run->objects.entries.items[kept++] = *entry;
    }
    run->objects.entries.count = kept;
    return status;
}

static ckpt_status
remove_named_folder(removal *run, uint64_t *removed)
{
    ckpt_status status = run->claim_url ? list_under_claim(run) : list_savepoint(run);

    if (status == CKPT_OK)
        status = check_holds_no_job(run);
    if (status == CKPT_OK && run->disposal->expired_token && run->claim.state != CKPT_CLAIM_HELD)
        status = check_still_abandoned(run);
    if (status == CKPT_OK)
        status = uncommit(run, removed);
    if (status == CKPT_OK)
        status = ckpt_folder_remove(run->store, run->folder, &run->objects, removed, run->deadline,
                                    run->error);
    if (status == CKPT_OK && run->claim.state == CKPT_CLAIM_HELD)
        status =
            ckpt_claim_release(run->store, run->claim_url, &run->claim, run->deadline, run->error);
    return status;
}

/* A folder that is not named like a checkpoint may hold unrelated files, so delete only what the
 * manifest lists. The manifest goes last, so that an interrupted dispose can be repeated. */
static ckpt_status
remove_by_manifest(removal *run, uint64_t *removed)
{
    ckpt_stored stored = {0};
    const ckpt_manifest *manifest = &stored.manifest;
    ckpt_status status =
        ckpt_stored_load(run->store, run->folder, &stored, run->deadline, run->error);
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
        status = ckpt_folder_delete(run->store, run->folder, names + stages[i],
                                    stages[i + 1] - stages[i], run->deadline, run->error);
    if (status == CKPT_OK)
        *removed += count;
    free((void *)names);
    ckpt_stored_clear(&stored);
    return status;
}

ckpt_status
ckpt_dispose(ckpt_store *store, const char *folder, const ckpt_disposal *disposal,
             uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error)
{
    removal run = {store, folder, disposal, deadline, .error = error};
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(folder), "");
    char *job_url = ckpt_url_parent(folder);
    ckpt_status status;

    if (!job_url || (id >= 0 && !(run.claim_url = ckpt_claim_url(job_url, id))))
        status = ckpt_no_memory(error);
    else if (ckpt_is_checkpoint_folder(folder))
        status = remove_named_folder(&run, removed);
    else
        status = remove_by_manifest(&run, removed);
    if (status == CKPT_OK && run.claim.state != CKPT_CLAIM_ABSENT && !disposal->leaves_tidying)
        status = ckpt_claims_tidy(store, job_url, deadline, error);

    ckpt_listing_clear(&run.objects);
    free(run.claim_url);
    free(job_url);
    return status;
}
