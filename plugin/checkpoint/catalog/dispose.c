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
check_holder(const removal *job, const ckpt_op *metadata)
{
    const ckpt_lease *lease = job->disposal->lease;
    const char *label = metadata->object.labels.manifest;

    /* A file system without extended attributes keeps no labels. */
    bool unlabelled =
        !*label && !ckpt_store_traits(job->folder).keeps_labels && job->disposal->has_committed;
    if (!metadata->error && !unlabelled &&
        !ckpt_same_writer(label, ckpt_lease_token(lease)->writer))
        return ckpt_fail(job->error, CKPT_CONFLICT, "another writer has finalized %s", job->folder);
    if (job->claim.state != CKPT_CLAIM_HELD && job->disposal->lease_may_be_released)
        return CKPT_OK;
    return ckpt_lease_compare(lease, &job->claim, job->error);
}

/* The claim stays held, under another token, so that nobody else moves in meanwhile. */
static ckpt_status
take_claim_away(removal *job)
{
    ckpt_status status = ckpt_random_hex(job->claim.token, CKPT_WRITER_DIGITS, job->error);

    job->claim.lease_ms = job->store->options->claim_lease_ms;
    if (status == CKPT_OK)
        status = ckpt_claim_overwrite(job->store, job->claim_url, &job->claim, job->deadline,
                                      job->error);
    return status;
}

static ckpt_status
fence_holder(removal *job)
{
    ckpt_status status = take_claim_away(job);

    return status == CKPT_OK ? ckpt_sleep(CKPT_FENCE_MS, job->deadline, job->error) : status;
}

/* A holder whose lease is over starts no commit, but one may be on its way. If it has landed by
 * the time the claim is ours, its holder may have been told of success, so it stays. */
static ckpt_status
secure_abandoned(removal *job)
{
    ckpt_claim expired = job->claim;
    ckpt_stored stored = {0};
    ckpt_status status = CKPT_OK;

    if (strcmp(expired.token, job->disposal->expired_token) != 0)
        return ckpt_fail(job->error, CKPT_CONFLICT, "%s has been claimed anew", job->folder);
    if (expired.state == CKPT_CLAIM_HELD)
        status = take_claim_away(job);
    if (status == CKPT_OK)
        status = ckpt_stored_load(job->store, job->folder, &stored, job->deadline, job->error);
    if (status == CKPT_OK && stored.complete && expired.state == CKPT_CLAIM_HELD)
        status =
            ckpt_claim_overwrite(job->store, job->claim_url, &expired, job->deadline, job->error);
    if (status == CKPT_OK && stored.complete)
        status =
            ckpt_fail(job->error, CKPT_CONFLICT, "%s has been committed after all", job->folder);
    ckpt_stored_clear(&stored);
    return status;
}

/* Afterwards nobody can make the location a complete checkpoint, short of claiming it anew. */
static ckpt_status
secure(removal *job)
{
    ckpt_op ops[] = {
        ckpt_claim_fetch_op(job->claim_url),
        {.kind = CKPT_OP_STAT, .url = ckpt_url_child(job->folder, CKPT_METADATA)},
    };
    const ckpt_op *metadata = &ops[1];
    const char *label = metadata->object.labels.manifest;
    ckpt_status status = metadata->url ? ckpt_store_run_all(job->store, ops, CKPT_COUNT(ops),
                                                            job->deadline, job->error)
                                       : ckpt_no_memory(job->error);

    if (status == CKPT_OK)
        status = ckpt_claim_from_op(&ops[0], &job->claim, job->error);

    bool holder_is_done =
        !metadata->error && (!*label || ckpt_same_writer(label, job->claim.token));
    if (status == CKPT_OK && job->disposal->lease)
        status = check_holder(job, metadata);
    else if (status == CKPT_OK && job->disposal->expired_token)
        status = secure_abandoned(job);
    else if (status == CKPT_OK && job->claim.state == CKPT_CLAIM_HELD && !holder_is_done)
        status = fence_holder(job);
    ckpt_op_clear(&ops[0]);
    ckpt_ops_release(&ops[1], 1);
    return status;
}

/* State is written after its claim, so what was listed while the claim stood is no newcomer's. */
static ckpt_status
list_under_claim(removal *job)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        ckpt_claim after;
        ckpt_status status = secure(job);

        ckpt_listing_clear(&job->objects);
        if (status == CKPT_OK)
            status = ckpt_folder_list(job->store, job->folder, CKPT_LIST_TREE, &job->objects,
                                      job->deadline, job->error);
        if (status == CKPT_OK)
            status = ckpt_claim_read(job->store, job->claim_url, &after, job->deadline, job->error);
        if (status != CKPT_OK)
            return status;
        if (after.state == job->claim.state && strcmp(after.token, job->claim.token) == 0) {
            job->claim = after;
            return CKPT_OK;
        }
    }
    return ckpt_fail(job->error, CKPT_CONFLICT, "the claim on %s keeps changing hands",
                     job->folder);
}

/* A savepoint's holder writes its manifest and then looks for this object. So either it gives up,
 * or the listing shows that manifest. */
static ckpt_status
list_savepoint(removal *job)
{
    static const char *const pending[] = {CKPT_PENDING};
    ckpt_status status =
        ckpt_folder_delete(job->store, job->folder, pending, 1, job->deadline, job->error);

    if (status == CKPT_OK)
        status = ckpt_folder_list(job->store, job->folder, CKPT_LIST_TREE, &job->objects,
                                  job->deadline, job->error);
    return status;
}

static ckpt_status
refuse(const removal *job, const char *reason)
{
    return ckpt_fail(job->error, CKPT_INVALID, "%s is not a checkpoint's folder: %s", job->folder,
                     reason);
}

/* A job, or a folder of jobs, can be named like a checkpoint. */
static ckpt_status
check_holds_no_job(const removal *job)
{
    for (size_t i = 0; i < job->objects.entries.count; i++) {
        const char *name = job->objects.entries.items[i].name;

        if (ckpt_ends_with(name, "/" CKPT_METADATA) || ckpt_starts_with(name, CKPT_CLAIMS "/"))
            return refuse(job, "it has checkpoints inside it");
    }
    return CKPT_OK;
}

/* A writer that takes no claims shows only by what it writes. */
static ckpt_status
check_still_abandoned(const removal *job)
{
    for (size_t i = 0; i < job->objects.entries.count; i++) {
        if (job->objects.entries.items[i].time_us > job->disposal->newest_us)
            return ckpt_fail(job->error, CKPT_CONFLICT, "%s is being written", job->folder);
    }
    return CKPT_OK;
}

static bool
is_commit_object(const char *name)
{
    return strcmp(name, CKPT_METADATA) == 0 || strcmp(name, CKPT_MANIFEST) == 0;
}

/* With the manifest gone, not even a late `_metadata` can make it look complete again. */
static ckpt_status
uncommit(removal *job, uint64_t *removed)
{
    static const char *const both[] = {CKPT_METADATA, CKPT_MANIFEST};
    ckpt_status status = CKPT_OK;
    size_t kept = 0;

    /* One after the other: a `_metadata` that was copied without its labels needs no manifest. */
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(both); i++) {
        if (!ckpt_listing_find(&job->objects, both[i]))
            continue;
        status =
            ckpt_folder_delete(job->store, job->folder, &both[i], 1, job->deadline, job->error);
        *removed += status == CKPT_OK;
    }
    for (size_t i = 0; i < job->objects.entries.count; i++) {
        ckpt_entry *entry = &job->objects.entries.items[i];

        if (is_commit_object(entry->name))
            free(entry->name);
        else
            job->objects.entries.items[kept++] = *entry;
    }
    job->objects.entries.count = kept;
    return status;
}

static ckpt_status
remove_named_folder(removal *job, uint64_t *removed)
{
    ckpt_status status = job->claim_url ? list_under_claim(job) : list_savepoint(job);

    if (status == CKPT_OK)
        status = check_holds_no_job(job);
    if (status == CKPT_OK && job->disposal->expired_token && job->claim.state != CKPT_CLAIM_HELD)
        status = check_still_abandoned(job);
    if (status == CKPT_OK)
        status = uncommit(job, removed);
    if (status == CKPT_OK)
        status = ckpt_folder_remove(job->store, job->folder, &job->objects, removed, job->deadline,
                                    job->error);
    if (status == CKPT_OK && job->claim.state == CKPT_CLAIM_HELD)
        status =
            ckpt_claim_release(job->store, job->claim_url, &job->claim, job->deadline, job->error);
    return status;
}

/* A checkpoint copied to a folder of any other name may have neighbours. Only what its manifest
 * names goes, and the manifest last, so that this can be repeated. */
static ckpt_status
remove_by_manifest(removal *job, uint64_t *removed)
{
    ckpt_stored stored = {0};
    const ckpt_manifest *manifest = &stored.manifest;
    ckpt_status status =
        ckpt_stored_load(job->store, job->folder, &stored, job->deadline, job->error);
    const char **names = calloc(manifest->references.count + 2, sizeof *names);
    size_t count = 0;

    if (status == CKPT_OK && !names)
        status = ckpt_no_memory(job->error);
    if (status == CKPT_OK && !(stored.has_manifest && manifest->declared))
        status = refuse(job, "it is not named chk-<id> or savepoint-<job>-<random>, and no "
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
        status = ckpt_folder_delete(job->store, job->folder, names + stages[i],
                                    stages[i + 1] - stages[i], job->deadline, job->error);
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
    removal job = {store, folder, disposal, deadline, .error = error};
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(folder), "");
    char *job_url = ckpt_url_parent(folder);
    ckpt_status status;

    if (!job_url || (id >= 0 && !(job.claim_url = ckpt_claim_url(job_url, id))))
        status = ckpt_no_memory(error);
    else if (ckpt_is_checkpoint_folder(folder))
        status = remove_named_folder(&job, removed);
    else
        status = remove_by_manifest(&job, removed);
    if (status == CKPT_OK && job.claim.state != CKPT_CLAIM_ABSENT && !disposal->leaves_tidying)
        status = ckpt_claims_tidy(store, job_url, deadline, error);

    ckpt_listing_clear(&job.objects);
    free(job.claim_url);
    free(job_url);
    return status;
}
