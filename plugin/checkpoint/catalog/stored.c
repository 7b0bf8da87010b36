#include "checkpoint/catalog/stored.h"

#include "base/text.h"
#include "checkpoint/catalog/foreign.h"
#include "checkpoint/claim/claim.h"
#include "checkpoint/format/layout.h"
#include "store/batch.h"

#include <stdlib.h>
#include <string.h>

/* After this many bad reads, the damage is taken to be in the stored manifest, not in transit. */
enum { MAX_READS = 3 };

enum { METADATA, MANIFEST, OPS_PER_CHECKPOINT };

static ckpt_status
take_manifest(ckpt_stored *stored, const ckpt_op *op, ckpt_error **error)
{
    ckpt_status status = ckpt_error_copy(op->error, &stored->damage);

    ckpt_manifest_clear(&stored->manifest);
    if (status == CKPT_OK)
        status = ckpt_manifest_parse(ckpt_buffer_text(&op->data), op->data.length,
                                     &stored->manifest, &stored->damage);
    stored->has_manifest = status == CKPT_OK;
    if (status == CKPT_OK || status == CKPT_NOT_FOUND) {
        ckpt_error_clear(&stored->damage);
    } else {
        ckpt_error_wrap(&stored->damage, status == CKPT_TOO_LARGE ? CKPT_DAMAGED : status,
                        "the manifest of %s", stored->folder);
        ckpt_error_annotate(&stored->damage, &(ckpt_error_details){.url = op->url});
    }
    return status == CKPT_NO_MEMORY ? ckpt_no_memory(error) : CKPT_OK;
}

/* Whether the manifest is the one that the label of `_metadata` names. A multipart upload is
 * labelled before the manifest's token is known, so its label holds only the writer. */
static bool
manifest_matches_label(const ckpt_stored *stored)
{
    const char *wanted = stored->metadata.labels.manifest;

    if (!*wanted)
        return true;
    return stored->has_manifest &&
           (strlen(wanted) == CKPT_WRITER_DIGITS ? ckpt_same_writer(wanted, stored->manifest.token)
                                                 : strcmp(wanted, stored->manifest.token) == 0);
}

/* Whether a claim above `id` is disposing, or may once have been released. Nobody takes a released
 * claim at the first attempt. */
static ckpt_status
find_retaken_claim(ckpt_store *store, const char *job, int64_t id, const ckpt_listing *claims,
                   const ckpt_deadline *deadline, bool *is_found, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && !*is_found && i < claims->entries.count; i++) {
        int64_t other = ckpt_claims_id(&claims->entries.items[i]);
        if (other <= id)
            continue;

        char *url = ckpt_claim_url(job, other);
        ckpt_claim claim;
        status = url ? ckpt_claim_read(store, url, &claim, deadline, error) : ckpt_no_memory(error);
        *is_found = status == CKPT_OK &&
                    (claim.state == CKPT_CLAIM_DISPOSING || !ckpt_ends_with(claim.token, "-1"));
        free(url);
    }
    return status;
}

/* Whether the claims show that the checkpoint of `writer` in this folder was disposed. */
static ckpt_status
find_disposal(ckpt_store *store, const char *job, int64_t id, const char *writer,
              const ckpt_deadline *deadline, bool *is_found, ckpt_error **error)
{
    char *url = ckpt_claim_url(job, id);
    ckpt_listing claims = {0};
    ckpt_claim claim = {0};
    ckpt_status status =
        url ? ckpt_claim_read(store, url, &claim, deadline, error) : ckpt_no_memory(error);

    /* A claim is deleted only below a released one. With none, the folder was copied here. */
    if (status == CKPT_OK && claim.state == CKPT_CLAIM_ABSENT)
        status = ckpt_claims_list(store, job, &claims, deadline, error);
    if (claim.state == CKPT_CLAIM_ABSENT)
        *is_found = ckpt_claims_highest(&claims, true) >= id;
    else
        *is_found = claim.state == CKPT_CLAIM_DISPOSING || !ckpt_same_writer(claim.token, writer);
    if (status == CKPT_OK)
        status = find_retaken_claim(store, job, id, &claims, deadline, is_found, error);
    ckpt_listing_clear(&claims);
    free(url);
    return status;
}

/* Where there are no labels, a dispose that may have overtaken a commit retires the id forever. */
static ckpt_status
find_retirement(ckpt_store *store, const char *job, int64_t id, const ckpt_deadline *deadline,
                bool *is_found, ckpt_error **error)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = ckpt_retired_url(job, id)};
    ckpt_status status =
        op.url ? ckpt_store_run_all(store, &op, 1, deadline, error) : ckpt_no_memory(error);

    *is_found = status == CKPT_OK && !op.error && op.object.size > 0;
    ckpt_ops_release(&op, 1);
    return status;
}

/* Without a label, only a claim shows that the `_metadata` is ours and not another program's. */
static ckpt_status
classify_unlabelled(ckpt_store *store, const ckpt_stored *stored, const char *job, int64_t id,
                    const ckpt_deadline *deadline, bool *is_ours, bool *is_debris,
                    ckpt_error **error)
{
    char *url = ckpt_claim_url(job, id);
    ckpt_claim claim = {0};
    ckpt_status status = url ? CKPT_OK : ckpt_no_memory(error);

    if (status == CKPT_OK && !stored->has_no_claim)
        status = ckpt_claim_read(store, url, &claim, deadline, error);
    if (status == CKPT_OK && stored->metadata.lacks_labels)
        status = find_retirement(store, job, id, deadline, is_debris, error);
    *is_ours = claim.token[0] != '\0';
    *is_debris |= *is_ours && claim.state == CKPT_CLAIM_DISPOSING;
    free(url);
    return status;
}

/* Decides about a `_metadata` that lacks its manifest. If it is ours, it is debris if it landed
 * after a dispose, and otherwise a checkpoint that has lost an object. */
static ckpt_status
classify_orphan(ckpt_store *store, ckpt_stored *stored, ckpt_op *ops, const ckpt_deadline *deadline,
                ckpt_error **error)
{
    const char *label = stored->metadata.labels.manifest;
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(stored->folder), "");
    char *job = ckpt_url_parent(stored->folder);
    ckpt_status status = job ? CKPT_OK : ckpt_no_memory(error);
    bool is_ours = *label;
    bool is_debris = false;

    if (status == CKPT_OK && id >= 0)
        status = *label ? find_disposal(store, job, id, label, deadline, &is_debris, error)
                        : classify_unlabelled(store, stored, job, id, deadline, &is_ours,
                                              &is_debris, error);
    free(job);
    stored->complete = !is_debris;
    if (status != CKPT_OK || is_debris || !is_ours)
        return status;

    /* A dispose deletes `_metadata` first, and may have done so since we saw it. */
    status = ckpt_store_run_all(store, &ops[METADATA], 1, deadline, error);
    stored->has_lost_manifest = stored->complete = stored->has_metadata =
        !ops[METADATA].error && strcmp(ops[METADATA].object.etag, stored->metadata.etag) == 0;
    if (stored->complete)
        ckpt_error_set_at(&stored->damage, CKPT_DAMAGED, ops[MANIFEST].url, "%s",
                          stored->has_manifest ? "is another checkpoint's" : "is missing");
    if (stored->complete && stored->has_manifest) {
        ckpt_manifest_clear(&stored->manifest);
        stored->has_manifest = false;
    }
    return status;
}

static ckpt_status
classify(ckpt_store *store, ckpt_stored *stored, ckpt_op *ops, const ckpt_deadline *deadline,
         ckpt_error **error)
{
    ckpt_status status = take_manifest(stored, &ops[MANIFEST], error);

    stored->has_metadata = !ops[METADATA].error;
    stored->metadata = ops[METADATA].object;

    /* Read the manifest again if it is damaged, or is not that of `_metadata`. The two reads
     * were concurrent, so a commit may have landed between them. */
    for (int reads = 1; status == CKPT_OK; reads++) {
        bool missed = reads == 1 && stored->has_metadata &&
                      (!stored->has_manifest || !manifest_matches_label(stored));
        if (!missed && !(stored->damage && reads < MAX_READS))
            break;
        status = ckpt_store_run_all(store, &ops[MANIFEST], 1, deadline, error);
        if (status == CKPT_OK)
            status = take_manifest(stored, &ops[MANIFEST], error);
    }

    stored->complete = stored->has_metadata;
    if (status == CKPT_OK && stored->has_metadata && !stored->damage &&
        (!stored->has_manifest || !manifest_matches_label(stored)))
        status = classify_orphan(store, stored, ops, deadline, error);

    if (stored->complete && stored->has_manifest &&
        stored->manifest.metadata->extent.length != stored->metadata.size)
        ckpt_error_set_at(&stored->damage, CKPT_DAMAGED, ops[METADATA].url,
                          "is not of the size that its manifest gives");
    return status;
}

static size_t
op_count(const ckpt_stored *stored)
{
    return stored->foreign ? 1 : OPS_PER_CHECKPOINT;
}

static ckpt_status
plan_load(ckpt_stored *stored, ckpt_op *ops, ckpt_error **error)
{
    const ckpt_entry *foreign = stored->foreign;

    ops[METADATA].kind = CKPT_OP_STAT;
    if (!stored->folder || !(ops[METADATA].url = ckpt_url_child(stored->folder, CKPT_METADATA)))
        return ckpt_no_memory(error);
    if (foreign)
        return stored->wants_content && foreign->size > 0 && !foreign->is_archived
                   ? ckpt_foreign_plan_read(foreign, &ops[METADATA], &stored->content, error)
                   : CKPT_OK;

    ops[MANIFEST].kind = CKPT_OP_FETCH;
    ops[MANIFEST].length = CKPT_MANIFEST_SIZE_LIMIT;
    ops[MANIFEST].url = ckpt_url_child(stored->folder, CKPT_MANIFEST);
    return ops[MANIFEST].url ? CKPT_OK : ckpt_no_memory(error);
}

static void
drop_content(ckpt_stored *stored)
{
    ckpt_handle_release(stored->content);
    stored->content = NULL;
}

static ckpt_status
take_results(ckpt_store *store, ckpt_stored *stored, ckpt_op *ops, const ckpt_deadline *deadline,
             ckpt_error **error)
{
    const ckpt_op *metadata = &ops[METADATA];

    if (!stored->foreign)
        return metadata->error && metadata->error->status != CKPT_NOT_FOUND
                   ? ckpt_error_copy(metadata->error, error)
                   : classify(store, stored, ops, deadline, error);
    if (ckpt_foreign_is_confirmed(stored->foreign, metadata)) {
        stored->complete = stored->has_metadata = true;
        stored->metadata = metadata->object;
    }
    if (stored->content && !(stored->complete && ckpt_foreign_is_read(metadata, stored->content)))
        drop_content(stored);
    return CKPT_OK;
}

static ckpt_status
load_together(ckpt_store *store, ckpt_stored *loaded, size_t count, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    ckpt_op *ops = calloc(count * OPS_PER_CHECKPOINT + 1, sizeof *ops);
    ckpt_status status = ops ? CKPT_OK : ckpt_no_memory(error);
    size_t used = 0;

    for (size_t i = 0; status == CKPT_OK && i < count; used += op_count(&loaded[i++]))
        status = plan_load(&loaded[i], &ops[used], error);
    if (status == CKPT_OK)
        status = ckpt_store_run_all(store, ops, used, deadline, error);
    for (size_t i = 0, at = 0; status == CKPT_OK && i < count; at += op_count(&loaded[i++]))
        status = take_results(store, &loaded[i], &ops[at], deadline, error);
    ckpt_ops_release(ops, used);
    free(ops);
    return status;
}

ckpt_status
ckpt_stored_load_many(ckpt_store *store, ckpt_stored *loaded, size_t count,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = load_together(store, loaded, count, deadline, error);
    bool has_read_ahead = false;

    /* A store may refuse to read what it will describe. Leave that to whoever reads it. */
    for (size_t i = 0; (status == CKPT_DENIED || status == CKPT_REJECTED) && i < count; i++) {
        has_read_ahead |= loaded[i].content != NULL;
        loaded[i].wants_content = false;
        drop_content(&loaded[i]);
    }
    if (has_read_ahead) {
        ckpt_error_clear(error);
        status = load_together(store, loaded, count, deadline, error);
    }

    /* One that has changed since the listing is loaded as if there had been none. */
    for (size_t i = 0; i < count; i++) {
        bool has_changed = loaded[i].foreign && !loaded[i].complete;

        loaded[i].foreign = NULL;
        if (status == CKPT_OK && has_changed)
            status = load_together(store, &loaded[i], 1, deadline, error);
    }
    return status;
}

ckpt_status
ckpt_stored_load(ckpt_store *store, const char *folder, ckpt_stored *stored,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    stored->folder = strdup(folder);
    return ckpt_stored_load_many(store, stored, 1, deadline, error);
}

ckpt_status
ckpt_stored_confirm(ckpt_store *store, const char *folder, const char *etag,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_stored stored = {0};
    ckpt_status status = ckpt_stored_load(store, folder, &stored, deadline, error);

    if (status == CKPT_OK && (!stored.complete || strcmp(stored.metadata.etag, etag) != 0))
        status =
            ckpt_fail(error, CKPT_NOT_FOUND, "%s was disposed while it was being read", folder);
    ckpt_stored_clear(&stored);
    return status;
}

ckpt_checkpoint_info
ckpt_stored_describe(const ckpt_stored *stored, const char *job)
{
    const ckpt_manifest *manifest = &stored->manifest;
    const char *slash = strrchr(stored->folder, '/');
    const char *name = slash ? slash + 1 : "";
    bool usable = stored->complete && stored->has_manifest;
    ckpt_checkpoint_info info = {
        .size = sizeof info,
        .pointer = stored->folder,
        .job_url = job,
        .id = ckpt_checkpoint_id(name, ""),
        .time_ms = stored->metadata.time_us / 1000,
        .bytes = stored->metadata.size,
    };

    if (info.id < 0 && stored->has_manifest)
        info.id = manifest->id;
    for (size_t i = 0; usable && i < manifest->references.count; i++)
        info.bytes += manifest->references.items[i].handle->extent.length;

    info.flags |= stored->complete ? CKPT_CHECKPOINT_COMPLETE : 0;
    info.flags |= usable ? CKPT_CHECKPOINT_MANIFEST : 0;
    info.flags |= usable && manifest->declared ? CKPT_CHECKPOINT_DECLARED : 0;
    info.flags |=
        manifest->savepoint || ckpt_is_savepoint_name(name) ? CKPT_CHECKPOINT_SAVEPOINT : 0;
    info.flags |= stored->damage ? CKPT_CHECKPOINT_DAMAGED : 0;
    return info;
}

void
ckpt_stored_clear(ckpt_stored *stored)
{
    free(stored->folder);
    ckpt_handle_release(stored->content);
    ckpt_manifest_clear(&stored->manifest);
    ckpt_error_free(stored->damage);
    *stored = (ckpt_stored){0};
}
