/*
 * Finalizing a checkpoint. In one round trip the manifest is written and the claim checked, while
 * the last state is still uploading; in a second, `_metadata` is published. State that the location
 * did not upload itself is checked in between.
 */
#include "checkpoint/save/metadata.h"

#include "base/assert.h"
#include "base/clock.h"
#include "checkpoint/catalog/history.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/save/claim_check.h"
#include "checkpoint/save/reuse.h"
#include "store/folder.h"

#include <string.h>

/* Ends the stream and completes the manifest. A failure is kept in writer->error, so later calls
 * fail the same way. */
static ckpt_status
end_stream(ckpt_metadata *metadata, ckpt_error **error)
{
    ckpt_manifest *manifest = &metadata->result->stored.manifest;
    ckpt_writer *writer = &metadata->writer;
    ckpt_extent extent = {CKPT_HANDLE_OBJECT, .name = CKPT_METADATA, .length = writer->position};
    uint8_t sha256[CKPT_SHA256_BYTES];

    if (metadata->finalizing || ckpt_metadata_check_writable(metadata, NULL) != CKPT_OK)
        return ckpt_error_copy(writer->error, error);
    metadata->finalizing = true;
    ckpt_location_move(metadata->location, CKPT_LOCATION_WRITING_METADATA,
                       CKPT_LOCATION_FINALIZING);

    manifest->id = metadata->location->id;
    manifest->savepoint = ckpt_location_is_savepoint(metadata->location);
    if (!metadata->location->resolver.folder) {
        manifest->metadata = ckpt_handle_from_writer(writer);
        return ckpt_writer_result(writer, error);
    }

    if (ckpt_digest_end(&metadata->digest, sha256, &writer->error) != CKPT_OK ||
        ckpt_writer_end(writer, NULL) != CKPT_OK)
        return ckpt_writer_result(writer, error);
    if (!(manifest->metadata = ckpt_handle_with_crcs(&extent, ckpt_upload_crcs(writer->upload)))) {
        (void)ckpt_no_memory(&writer->error);
        return ckpt_writer_result(writer, error);
    }
    ckpt_hex_encode(sha256, sizeof sha256, manifest->metadata_sha256);
    ckpt_manifest_sort(manifest);
    if (!metadata->is_copy)
        manifest->time_us =
            ckpt_store_now_us(metadata->location->resolver.storage->store, metadata->url);
    return CKPT_OK;
}

static ckpt_status
send_packs(const ckpt_manifest *manifest, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count; i++)
        status = ckpt_handle_flush(manifest->references.items[i].handle, deadline, error);
    return status;
}

static ckpt_status
await_state(const ckpt_manifest *manifest, bool crcs_only, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count; i++)
        status = ckpt_handle_wait(manifest->references.items[i].handle, crcs_only, deadline, error);
    return status;
}

static ckpt_status
check_lease(const ckpt_location *location, ckpt_error **error)
{
    if (!location->lease || ckpt_lease_is_unbroken(location->lease))
        return CKPT_OK;
    return ckpt_fail(error, CKPT_CONFLICT,
                     "the claim on %s could not be renewed in time (option claim_lease), so its "
                     "state may have been collected",
                     location->resolver.folder);
}

static ckpt_status
render_manifest(const void *subject, const char *token, ckpt_buffer *bytes, ckpt_error **error)
{
    const ckpt_metadata *metadata = subject;

    return ckpt_manifest_render(&metadata->result->stored.manifest, token, bytes, error);
}

/* Allows replacing another writer's manifest if we still hold the claim and there is no
 * `_metadata`. A former holder can leave one, since it writes its manifest before it learns that it
 * has lost the claim. */
static ckpt_status
check_stale_manifest(const void *subject, const ckpt_op *found, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    const ckpt_metadata *metadata = subject;
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = metadata->url};
    ckpt_status status = ckpt_location_check_claim(metadata->location, deadline, error);

    /* If a delayed delete removed that holder's claim, nobody has waited out its commit yet. */
    if (status == CKPT_OK)
        status = ckpt_sleep(CKPT_FENCE_MS, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_location_check_claim(metadata->location, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_store_run_all(metadata->location->resolver.storage->store, &op, 1, deadline,
                                    error);
    if (status == CKPT_OK && !op.error)
        status = ckpt_fail(error, CKPT_CONFLICT, "another writer made %s", found->url);
    ckpt_op_clear(&op);
    return status;
}

/* The first round trip. On success the state and the manifest are durable and the claim is still
 * ours, so only `_metadata` remains to be published. */
static ckpt_status
prepare(ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_location *location = metadata->location;
    const ckpt_lease *lease = location->lease;
    ckpt_store *store = location->resolver.storage->store;
    const ckpt_manifest *manifest = &metadata->result->stored.manifest;
    ckpt_token_object object = {metadata->manifest_url, render_manifest, metadata,
                                CKPT_MANIFEST_SIZE_LIMIT, check_stale_manifest};
    ckpt_epoch_request epoch;
    ckpt_claim_check check;

    ckpt_status status = ckpt_location_check_open(location, error);
    if (status == CKPT_OK)
        status = send_packs(manifest, deadline, error);
    if (status == CKPT_OK)
        status = await_state(manifest, true, deadline, error);
    if (status == CKPT_OK)
        status = check_lease(location, error);
    if (status != CKPT_OK)
        return status;

    /* A new owner revokes claims, so only a savepoint, which has none, needs to read the epoch. */
    ckpt_claim_check_begin(metadata, deadline, &check);
    if (!lease)
        ckpt_epoch_check_begin(location->resolver.storage, &epoch);
    status = ckpt_token_put(store, &object, &metadata->token, deadline, error);
    if (!lease)
        status = ckpt_epoch_check_end(&epoch, status, deadline, error);
    if (status == CKPT_OK)
        status = await_state(manifest, false, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_upload_wait(metadata->writer.upload, CKPT_UPLOAD_SENT, deadline, error);
    status = ckpt_claim_check_list(metadata, &check, status, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_check_reused(metadata, check.way == CKPT_BY_JOB ? &check.job : NULL, deadline,
                                   error);

    /* State is also missing when the location has been disposed, and then that is the cause. */
    if (status == CKPT_DAMAGED &&
        ckpt_location_check_claim(location, deadline, NULL) == CKPT_CONFLICT)
        status = ckpt_fail(error, CKPT_CONFLICT, "%s has been disposed by another",
                           location->resolver.folder);
    if (status == CKPT_OK && !(lease && ckpt_claim_check_holds(metadata, &check, deadline))) {
        metadata->checked_ms = ckpt_clock_ms();
        status = ckpt_location_check_claim(location, deadline, error);
    }
    ckpt_claim_check_clear(&check);
    return status == CKPT_OK ? check_lease(location, error) : status;
}

/* A later run of the same copy takes the claim over and keeps its writer. That is no dispose. */
static bool
is_held_by_later_run(const ckpt_metadata *metadata, const ckpt_deadline *deadline)
{
    const ckpt_location *location = metadata->location;
    const char *url = location->lease ? ckpt_lease_url(location->lease) : location->pending_url;
    ckpt_claim claim;

    return metadata->is_copy &&
           ckpt_claim_read(location->resolver.storage->store, url, &claim, deadline, NULL) ==
               CKPT_OK &&
           claim.state == CKPT_CLAIM_HELD && ckpt_same_writer(claim.token, metadata->token.writer);
}

/* Reads the claim and the manifest. A dispose that overtakes a commit always deletes the manifest,
 * so CKPT_CONFLICT means that the commit has failed. If the claim is revoked and the manifest is
 * still there, the outcome is unknown: the revoker may yet keep or delete the checkpoint. */
static ckpt_status
look_for_dispose(const ckpt_metadata *metadata, const ckpt_deadline *deadline, bool *is_revoked,
                 ckpt_error **error)
{
    const ckpt_location *location = metadata->location;
    const char *folder = location->resolver.folder;
    ckpt_store *store = location->resolver.storage->store;
    ckpt_stored stored = {0};
    ckpt_status claim = ckpt_location_check_claim(location, deadline, error);

    if (claim == CKPT_CONFLICT && is_held_by_later_run(metadata, deadline)) {
        ckpt_error_clear(error);
        claim = CKPT_OK;
    }

    ckpt_status status = claim == CKPT_OK || claim == CKPT_CONFLICT
                             ? ckpt_stored_load(store, folder, &stored, deadline, error)
                             : claim;
    bool is_ours = stored.has_manifest ? strcmp(stored.manifest.token, metadata->token.landed) == 0
                                       : stored.damage && !stored.has_lost_manifest;

    if (status != CKPT_OK)
        status = ckpt_error_wrap(error, CKPT_OUTCOME_UNKNOWN,
                                 "it is not known whether %s is committed", folder);
    else if (!is_ours)
        status = ckpt_fail(error, CKPT_CONFLICT, "%s has been disposed by another", folder);
    else if ((*is_revoked = claim != CKPT_OK))
        status = ckpt_fail(error, CKPT_OUTCOME_UNKNOWN, "another is disposing %s", folder);

    /* A savepoint has no claim to show that our late `_metadata` is debris and not damage. */
    if (status == CKPT_CONFLICT && !location->lease && stored.has_lost_manifest &&
        ckpt_same_writer(stored.metadata.labels.manifest, metadata->token.writer))
        ckpt_store_delete(store, metadata->url, deadline, NULL);
    ckpt_stored_clear(&stored);
    return status;
}

/* A commit that may have been overtaken can go on, or succeed, only if its claim is still ours. Any
 * other result is CKPT_CONFLICT or CKPT_OUTCOME_UNKNOWN. Gives a revoker time to decide. */
static ckpt_status
confirm_claim(ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    for (uint64_t pause_ms = CKPT_FENCE_MS / 8;; pause_ms *= 2) {
        bool is_revoked = false;

        metadata->checked_ms = ckpt_clock_ms();
        ckpt_status status = look_for_dispose(metadata, deadline, &is_revoked, error);
        if (!is_revoked || pause_ms > CKPT_FENCE_MS ||
            ckpt_sleep(pause_ms, deadline, NULL) != CKPT_OK)
            return status;
    }
}

static ckpt_status
publish(ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_location *location = metadata->location;

    /* UNSETTLED keeps ckpt_location_dispose() out, and `_metadata` needs the manifest's token. */
    CKPT_ASSERT(location->is_holder && location->state == CKPT_LOCATION_UNSETTLED);
    CKPT_ASSERT(metadata->finalizing && metadata->token.landed[0] != '\0');
    ckpt_status status =
        ckpt_upload_commit(metadata->writer.upload, metadata->token.landed, deadline, error);

    /* See CKPT_FENCE_MS. */
    if (status == CKPT_OK && ckpt_clock_ms() > metadata->checked_ms + CKPT_FENCE_MS / 2)
        status = confirm_claim(metadata, deadline, error);

    /* Ignore a failure: a leftover `_pending` does not make the savepoint incomplete. */
    if (status == CKPT_OK && location->pending_url)
        ckpt_store_delete(location->resolver.storage->store, location->pending_url, deadline, NULL);
    return status;
}

static void
note_success(ckpt_metadata *metadata, uint64_t started_us)
{
    ckpt_location *location = metadata->location;
    ckpt_stored *stored = &metadata->result->stored;
    ckpt_observer *observer = &location->resolver.storage->observer;

    CKPT_ASSERT(location->state == CKPT_LOCATION_UNSETTLED && !metadata->finalized);
    stored->has_metadata = stored->has_manifest = stored->complete = true;
    stored->metadata.size = metadata->writer.position;
    stored->metadata.time_us = ckpt_unix_time_us();
    if (metadata->writer.upload)
        ckpt_text_copy(stored->metadata.etag, CKPT_ETAG_SIZE,
                       ckpt_upload_etag(metadata->writer.upload));
    ckpt_completed_describe(metadata->result);

    if (location->lease && !metadata->is_copy)
        ckpt_history_add(location->resolver.storage, location->id, stored, location->lease,
                         metadata->token.etag);

    metadata->finalized = true;
    location->has_committed = true;
    ckpt_lease_stop(location->lease);
    observer->commits++;
    observer->last_commit_ms = (uint64_t)stored->metadata.time_us / 1000;
    observer->last_save_us = ckpt_clock_us() - location->started_us;
    observer->commit_time_us += ckpt_clock_us() - started_us;
}

static ckpt_status
commit(ckpt_metadata *metadata, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_location *location = metadata->location;
    uint64_t started_us = ckpt_clock_us();
    ckpt_status status;

    if (metadata->finalizing && location->state == CKPT_LOCATION_UNSETTLED) {
        status = confirm_claim(metadata, deadline, error);
    } else {
        status = end_stream(metadata, error);
        if (status == CKPT_OK && location->resolver.folder)
            status = prepare(metadata, deadline, error);
        if (status == CKPT_OK &&
            !ckpt_location_move(location, CKPT_LOCATION_FINALIZING, CKPT_LOCATION_UNSETTLED))
            status = ckpt_location_check_open(location, error);
    }
    if (status == CKPT_OK && location->resolver.folder)
        status = publish(metadata, deadline, error);

    if (status == CKPT_OK)
        note_success(metadata, started_us);
    else if (location->resolver.folder)
        status = ckpt_location_explain(location, status, deadline, error);
    if (status != CKPT_OUTCOME_UNKNOWN)
        ckpt_location_move(location, CKPT_LOCATION_UNSETTLED,
                           status == CKPT_OK ? CKPT_LOCATION_FINALIZED : CKPT_LOCATION_FINALIZING);
    return status;
}

ckpt_status
ckpt_metadata_finalize(ckpt_metadata *metadata, const ckpt_deadline *deadline,
                       ckpt_completed **completed, ckpt_error **error)
{
    ckpt_status status = metadata->finalized ? CKPT_OK : commit(metadata, deadline, error);

    if (status != CKPT_OK && status != CKPT_OUTCOME_UNKNOWN)
        ckpt_location_count_failure(metadata->location);
    if (status == CKPT_OK && completed)
        *completed = ckpt_completed_retain(metadata->result);
    return status;
}
