/*
 * Copies a checkpoint. A copy commits like any checkpoint, but writes its manifest before its
 * state, so that the collector keeps what an interrupted copy has stored. A second run takes over
 * as the same writer and follows the same manifest, so the `_metadata` of either run, however late
 * it lands, completes the copy.
 */
#include "checkpoint/copy/copy.h"

#include "base/crc.h"
#include "checkpoint/copy/placement.h"
#include "checkpoint/copy/standby.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/check.h"
#include "checkpoint/restore/reader.h"
#include "checkpoint/save/holder.h"
#include "checkpoint/save/metadata.h"
#include "store/folder.h"
#include "store/url.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (256 * CKPT_KIB)

typedef struct {
    const ckpt_resolver *source;
    ckpt_storage *target;
    bool is_mirror;
    int64_t time_us; /* Of the source's commit, which the copy keeps. */
    const char *folder;
    const ckpt_deadline *deadline;
    ckpt_error **error;

    ckpt_bulk_item *items; /* One for each object, in the manifest's order. */
    size_t count;
    ckpt_source *ranges; /* One for each reference, if the copy is relayed. */
} copy_run;

/* Between two storages, bytes are checked as they pass, and only those that the target lacks. */
static bool
is_relayed(const copy_run *run)
{
    return run->target != run->source->storage;
}

static const ckpt_extent *
extent_at(const ckpt_manifest *manifest, size_t index)
{
    return &manifest->references.items[index].handle->extent;
}

static ckpt_status
give_ranges(copy_run *run)
{
    const ckpt_manifest *manifest = run->source->manifest;

    if (!(run->ranges = calloc(manifest->references.count + 1, sizeof *run->ranges)))
        return ckpt_no_memory(run->error);
    for (size_t object = 0, i = 0; object < run->count; object++) {
        size_t next = ckpt_manifest_next_object(manifest, i);

        run->items[object].ranges = &run->ranges[i];
        run->items[object].range_count = next - i;
        for (; i < next; i++) {
            const ckpt_extent *extent = extent_at(manifest, i);

            run->ranges[i] = (ckpt_source){
                .offset = extent->offset,
                .length = extent->length,
                .crcs = ckpt_handle_crcs(manifest->references.items[i].handle),
                .halvings = extent->halvings,
                .is_packed = extent->kind == CKPT_HANDLE_PACKED,
            };
        }
    }
    return CKPT_OK;
}

static ckpt_status
measure(copy_run *run)
{
    const ckpt_manifest *manifest = run->source->manifest;
    ckpt_status status = CKPT_OK;

    if (!(run->items = calloc(manifest->references.count + 1, sizeof *run->items)))
        return ckpt_no_memory(run->error);
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        ckpt_bulk_item *item = &run->items[run->count++];

        item->size = ckpt_manifest_object_size(manifest, i);
        status = ckpt_resolver_url(run->source, extent_at(manifest, i), &item->source, run->error);
    }
    if (status == CKPT_OK && is_relayed(run))
        return give_ranges(run);
    if (status == CKPT_OK)
        status = ckpt_bulk_measure(run->source->storage->store, run->items, run->count,
                                   run->deadline, run->error);
    return status;
}

/* Reads the state at `resolver` and verifies its CRCs. `trusts_labels` skips objects that have our
 * token label: S3 verified them on upload, and the label shows that no other tool has replaced
 * them. */
static ckpt_status
check_bytes(const copy_run *run, const ckpt_resolver *resolver, bool trusts_labels)
{

    const ckpt_manifest *manifest = resolver->manifest;
    ckpt_handle **handles = calloc(manifest->references.count + 1, sizeof(ckpt_handle *));
    size_t count = 0;

    if (!handles)
        return ckpt_no_memory(run->error);
    for (size_t object = 0, i = 0; object < run->count; object++) {
        bool is_trusted = trusts_labels && run->items[object].original.labels.token[0];

        for (size_t next = ckpt_manifest_next_object(manifest, i); i < next; i++) {
            if (!is_trusted)
                handles[count++] = manifest->references.items[i].handle;
        }
    }

    ckpt_status status = ckpt_check_bytes(resolver, handles, count, run->deadline, run->error);
    free((void *)handles);
    return status;
}

static bool
is_same_state(const ckpt_handle *a, const ckpt_handle *b)
{
    const ckpt_extent *x = &a->extent;
    const ckpt_extent *y = &b->extent;
    bool is_same = x->kind == y->kind && x->scope == y->scope && x->offset == y->offset &&
                   x->length == y->length && strcmp(x->name, y->name) == 0;

    for (uint64_t at = 0; is_same && ckpt_handle_crcs(a) && at < x->length; at += CKPT_BLOCK_BYTES)
        is_same = ckpt_handle_crc_at(a, at) == ckpt_handle_crc_at(b, at);
    return is_same;
}

/* Whether `other` is the manifest of a self-contained copy of the source. */
static bool
describes_copy(const copy_run *run, const ckpt_manifest *other)
{
    const ckpt_manifest *original = run->source->manifest;
    bool is_same = other->declared && other->references.count == original->references.count &&
                   strcmp(other->metadata_sha256, original->metadata_sha256) == 0;

    for (size_t i = 0; is_same && i < other->references.count; i++) {
        const ckpt_reference *reference = &other->references.items[i];

        is_same = is_same_state(reference->handle, original->references.items[i].handle) &&
                  (!reference->path || strcmp(reference->path, extent_at(other, i)->name) == 0);
    }
    return is_same;
}

static ckpt_status
refuse_other(const copy_run *run)
{
    return ckpt_fail(run->error, CKPT_CONFLICT,
                     "%s holds another checkpoint, or one that is not self-contained", run->folder);
}

/* Copies each missing object to the URL that the manifest of `target` gives it. */
static ckpt_status
copy_state(copy_run *run, const ckpt_resolver *target)
{
    const ckpt_manifest *manifest = target->manifest;
    ckpt_status status = CKPT_OK;

    for (size_t object = 0, i = 0; status == CKPT_OK && object < run->count;
         object++, i = ckpt_manifest_next_object(manifest, i)) {
        char **url = &run->items[object].target;

        free(*url);
        status = ckpt_resolver_url(target, extent_at(manifest, i), url, run->error);
    }
    if (status == CKPT_OK && is_relayed(run))
        return ckpt_bulk_relay(run->source->storage->store, &run->target->uploader, run->items,
                               run->count, run->is_mirror, run->deadline, run->error);
    if (status == CKPT_OK)
        status = ckpt_bulk_copy(&target->storage->uploader, run->items, run->count, run->deadline,
                                run->error);
    if (status == CKPT_OK && !ckpt_store_traits(run->folder).remote)
        status = check_bytes(run, target, false);
    return status;
}

/* An interrupted dispose may leave a checkpoint complete, with its deletes still on their way. */
static ckpt_status
check_not_disposing(const copy_run *run, const ckpt_completed *found)
{
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(run->folder), "");

    if (id < 0)
        return CKPT_OK;

    char *url = ckpt_claim_url(found->job, id);
    ckpt_claim claim;
    ckpt_status status =
        url ? ckpt_claim_read(run->target->store, url, &claim, run->deadline, run->error)
            : ckpt_no_memory(run->error);
    free(url);
    if (status == CKPT_OK && claim.state == CKPT_CLAIM_DISPOSING)
        return ckpt_fail(run->error, CKPT_CONFLICT, "%s is being disposed; copy to another name",
                         run->folder);
    return status;
}

/* Succeeds if the folder already holds a complete copy of the source, after copying any missing
 * objects. CKPT_NOT_FOUND if it has no complete checkpoint. */
static ckpt_status
accept_finished(copy_run *run, ckpt_completed **copy)
{
    ckpt_completed *found = NULL;
    ckpt_status status =
        ckpt_completed_open(run->target, run->folder, run->deadline, &found, run->error);

    if (status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED)
        return ckpt_error_wrap(run->error, CKPT_CONFLICT, "%s is taken", run->folder);
    if (status != CKPT_OK)
        return status;
    status = describes_copy(run, found->resolver.manifest) ? check_not_disposing(run, found)
                                                           : refuse_other(run);
    if (status == CKPT_OK)
        status = copy_state(run, &found->resolver);
    if (status == CKPT_OK)
        *copy = found;
    else
        ckpt_completed_release(found);
    return status;
}

static ckpt_status
copy_metadata(const copy_run *run, ckpt_metadata *metadata)
{
    char *piece = malloc(PIECE_BYTES);
    ckpt_reader *reader = NULL;
    ckpt_status status = piece ? ckpt_reader_open(run->source, run->source->manifest->metadata,
                                                  run->deadline, &reader, run->error)
                               : ckpt_no_memory(run->error);

    for (size_t count = 1; status == CKPT_OK && count > 0;) {
        status = ckpt_reader_read(reader, piece, PIECE_BYTES, run->deadline, &count, run->error);
        if (status == CKPT_OK)
            status = ckpt_metadata_write(metadata, piece, count, run->deadline, run->error);
    }
    if (reader)
        ckpt_reader_close(reader);
    free(piece);
    return status;
}

static ckpt_status
render_plan(const void *plan, const char *token, ckpt_buffer *bytes, ckpt_error **error)
{
    return ckpt_manifest_render(plan, token, bytes, error);
}

/* Writes the copy's manifest. If an earlier run has written one, that one is kept. */
static ckpt_status
write_manifest(const copy_run *run, ckpt_metadata *metadata)
{
    const ckpt_manifest *original = run->source->manifest;
    const ckpt_location *location = metadata->location;
    ckpt_manifest plan = {
        .id = location->id,
        .savepoint = ckpt_location_is_savepoint(location),
        .metadata = ckpt_handle_retain(original->metadata),
        .declared = true,
        .time_us = run->time_us,
    };
    ckpt_token_object object = {metadata->manifest_url, render_plan, &plan,
                                CKPT_MANIFEST_SIZE_LIMIT, NULL};
    ckpt_status status =
        ckpt_place_objects(original, &location->resolver, &plan, run->deadline, run->error);

    /* Runs of one copy share their writer. Were their manifests to share a token too, a late one
     * could complete another run's late `_metadata` after a dispose. So count from anywhere. */
    char start[9] = "";
    if (status == CKPT_OK)
        status = ckpt_random_hex(start, sizeof start - 1, run->error);
    metadata->token.attempts = (unsigned)(strtoul(start, NULL, 16) / 2);

    memcpy(plan.metadata_sha256, original->metadata_sha256, sizeof plan.metadata_sha256);
    if (status == CKPT_OK)
        status = ckpt_token_put(location->resolver.storage->store, &object, &metadata->token,
                                run->deadline, run->error);
    ckpt_manifest_clear(&plan);
    return status;
}

/* Declares the references of the stored manifest, whichever run wrote it. */
static ckpt_status
follow_manifest(const copy_run *run, ckpt_metadata *metadata)
{
    ckpt_manifest *declared = &metadata->result->stored.manifest;
    ckpt_stored found = {0};
    const ckpt_manifest *manifest = &found.manifest;
    ckpt_status status =
        ckpt_stored_load(run->target->store, run->folder, &found, run->deadline, run->error);

    if (status == CKPT_OK && !found.has_manifest)
        status =
            ckpt_fail(run->error, CKPT_CONFLICT, "%s has been disposed by another", run->folder);
    if (status == CKPT_OK && !describes_copy(run, manifest))
        status = refuse_other(run);
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count; i++)
        status = ckpt_manifest_add(declared, manifest->references.items[i].handle,
                                   manifest->references.items[i].path, run->error);
    declared->declared = true;
    declared->time_us = manifest->time_us;
    ckpt_stored_clear(&found);
    return status;
}

/* Deletes our manifest and claim if a writer that takes no claims, such as Flink, has committed
 * here meanwhile. Either would make that checkpoint look damaged. */
static void
withdraw_manifest(const copy_run *run, const ckpt_metadata *metadata)
{
    ckpt_store *store = run->target->store;
    ckpt_stored stored = {0};

    if (ckpt_stored_load(store, run->folder, &stored, run->deadline, NULL) == CKPT_OK &&
        stored.damage && stored.has_manifest && !stored.metadata.labels.manifest[0] &&
        ckpt_same_writer(stored.manifest.token, metadata->token.writer)) {
        ckpt_store_delete(store, metadata->manifest_url, run->deadline, NULL);
        if (metadata->location->lease)
            ckpt_location_release_claim(metadata->location);
    }
    ckpt_stored_clear(&stored);
}

static ckpt_status
fill(copy_run *run, ckpt_location *location, ckpt_completed **copy)
{
    ckpt_metadata *metadata = NULL;
    ckpt_status status = ckpt_metadata_open(location, &metadata, run->error);

    if (status != CKPT_OK)
        return status;

    metadata->is_copy = true;
    ckpt_resolver target = location->resolver;
    target.manifest = &metadata->result->stored.manifest;
    status = write_manifest(run, metadata);
    if (status == CKPT_OK)
        status = follow_manifest(run, metadata);
    if (status == CKPT_OK)
        status = copy_state(run, &target);
    if (status == CKPT_OK)
        status = copy_metadata(run, metadata);
    if (status == CKPT_OK)
        status = ckpt_metadata_finalize(metadata, run->deadline, copy, run->error);
    if (status == CKPT_CONFLICT)
        withdraw_manifest(run, metadata);
    ckpt_metadata_close(metadata);
    return status;
}

/* Handles a failure that a retry cannot fix; other failures leave what is stored for the next run.
 * Another run may have finished this copy and its caller deleted the source, which counts as
 * success. Otherwise disposes the partial copy, if it is still ours. */
static ckpt_status
give_up(copy_run *run, ckpt_location *location, ckpt_status failure, ckpt_completed **copy)
{
    ckpt_error **error = run->error;
    ckpt_status claim = location && failure != CKPT_CONFLICT
                            ? ckpt_location_check_claim(location, run->deadline, NULL)
                            : CKPT_CONFLICT;

    /* State is also missing when the copy has been disposed, and then the source is not to blame.
     */
    if (location && failure == CKPT_DAMAGED && claim == CKPT_CONFLICT)
        failure = ckpt_fail(error, CKPT_CONFLICT, "%s has been disposed by another", run->folder);

    run->error = NULL;
    ckpt_status finished = accept_finished(run, copy);
    run->error = error;

    /* A mirror's manifest keeps the shared state that was sent for the job's next checkpoint. */
    if (claim == CKPT_OK && finished == CKPT_NOT_FOUND && !run->is_mirror)
        ckpt_location_dispose(location, run->deadline, NULL);
    return finished == CKPT_OK ? CKPT_OK : failure;
}

static ckpt_status
make_copy(copy_run *run, ckpt_completed **copy)
{
    const ckpt_manifest *original = run->source->manifest;
    ckpt_location *location = NULL;
    ckpt_status status =
        ckpt_location_for_copy(run->target, run->folder, original->id, original->metadata_sha256,
                               run->deadline, &location, run->error);

    if (status == CKPT_OK)
        status = fill(run, location, copy);

    if (status == CKPT_CONFLICT || status == CKPT_DAMAGED || status == CKPT_NOT_FOUND)
        status = give_up(run, location, status, copy);
    ckpt_location_release(location);
    return status;
}

ckpt_status
ckpt_copy(const ckpt_completed *source, ckpt_storage *target, const char *url, bool is_shallow,
          const ckpt_deadline *deadline, ckpt_completed **copy, ckpt_error **error)
{
    const ckpt_checkpoint_info *info = &source->info;
    char *folder = NULL;
    ckpt_status status =
        ckpt_place_copy(source, target, info->flags & CKPT_CHECKPOINT_SAVEPOINT ? -1 : info->id,
                        url, &folder, error);
    const ckpt_stored *stored = &source->stored;
    copy_run run = {&source->resolver,
                    target,
                    !url,
                    stored->manifest.time_us ? stored->manifest.time_us : stored->metadata.time_us,
                    folder,
                    deadline,
                    .error = error};

    if (status == CKPT_OK && !(info->flags & CKPT_CHECKPOINT_DECLARED))
        status = ckpt_fail(error, CKPT_UNSUPPORTED,
                           "%s does not declare what it references, so a copy might lack state",
                           info->pointer);
    if (status == CKPT_OK)
        status = measure(&run);
    if (status == CKPT_OK && run.is_mirror)
        status = ckpt_standby_announce(target, folder, source->job,
                                       stored->manifest.metadata_sha256, deadline, error);

    /* Verify where reading is cheaper: the source here, or a local target in copy_state(). */
    if (status == CKPT_OK && !is_relayed(&run) && ckpt_store_traits(folder).remote)
        status =
            check_bytes(&run, run.source, ckpt_store_traits(info->pointer).remote && is_shallow);
    if (status == CKPT_OK && (status = accept_finished(&run, copy)) == CKPT_NOT_FOUND)
        status = make_copy(&run, copy);
    if (status == CKPT_DAMAGED)
        status = ckpt_classify_read_failure(run.source, status, deadline, error);
    if (status == CKPT_OK)
        ckpt_error_clear(error);
    ckpt_bulk_free(run.items, run.count);
    free(run.ranges);
    free(folder);
    return status;
}
