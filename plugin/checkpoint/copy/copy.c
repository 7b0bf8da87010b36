/*
 * A copy is committed as any checkpoint is, but writes its manifest before its state. That keeps a
 * collector off what an interrupted copy has stored. A second run takes over as the same writer and
 * follows the same manifest, so the `_metadata` of either run, however late, completes the copy.
 */
#include "checkpoint/copy/copy.h"

#include "checkpoint/copy/placement.h"
#include "checkpoint/restore/reader.h"
#include "checkpoint/save/acquire.h"
#include "checkpoint/save/metadata.h"
#include "store/folder.h"
#include "store/url.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (256 * CKPT_KIB)

typedef struct {
    const ckpt_resolver *source;
    const char *folder;
    const ckpt_deadline *deadline;
    ckpt_error **error;

    ckpt_bulk_item *items; /* One for each object, in the manifest's order. */
    size_t count;
} copying;

static const ckpt_extent *
extent_at(const ckpt_manifest *manifest, size_t index)
{
    return &manifest->references.items[index].handle->extent;
}

static ckpt_status
measure(copying *job)
{
    const ckpt_manifest *manifest = job->source->manifest;
    ckpt_status status = CKPT_OK;

    if (!(job->items = calloc(manifest->references.count + 1, sizeof *job->items)))
        return ckpt_no_memory(job->error);
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        ckpt_bulk_item *item = &job->items[job->count++];

        item->size = ckpt_manifest_object_size(manifest, i);
        status = ckpt_resolver_url(job->source, extent_at(manifest, i), &item->source, job->error);
    }
    if (status == CKPT_OK)
        status = ckpt_bulk_measure(job->source->storage->store, job->items, job->count,
                                   job->deadline, job->error);
    return status;
}

static int
drop_bytes(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context, (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

/* Reads the state at `resolver` against its CRCs. S3 checked a labelled object on its way in, and
 * no other tool has replaced it since, so `trusts_labels` spares the download of those. */
static ckpt_status
check_bytes(const copying *job, const ckpt_resolver *resolver, bool trusts_labels)
{
    static const ckpt_sink nowhere = {.size = sizeof nowhere, .open = drop_bytes};
    const ckpt_manifest *manifest = resolver->manifest;
    ckpt_handle **handles = calloc(manifest->references.count + 1, sizeof(ckpt_handle *));
    size_t count = 0;

    if (!handles)
        return ckpt_no_memory(job->error);
    for (size_t object = 0, i = 0; object < job->count; object++) {
        bool is_trusted = trusts_labels && job->items[object].original.labels.token[0];

        for (size_t next = ckpt_manifest_next_object(manifest, i); i < next; i++) {
            if (!is_trusted)
                handles[count++] = manifest->references.items[i].handle;
        }
    }

    ckpt_status status =
        ckpt_handles_read_into(resolver, handles, count, &nowhere, job->deadline, job->error);
    free((void *)handles);
    return status;
}

static bool
is_same_state(const ckpt_handle *a, const ckpt_handle *b)
{
    const ckpt_extent *x = &a->extent;
    const ckpt_extent *y = &b->extent;
    size_t crcs = ckpt_extent_crc_count(x);

    return x->kind == y->kind && x->scope == y->scope && x->offset == y->offset &&
           x->length == y->length && strcmp(x->name, y->name) == 0 &&
           (crcs == 0 ||
            memcmp(ckpt_handle_crcs(a), ckpt_handle_crcs(b), crcs * sizeof(uint32_t)) == 0);
}

/* Whether `other` is the manifest of a self-contained copy of the source. */
static bool
describes_copy(const copying *job, const ckpt_manifest *other)
{
    const ckpt_manifest *original = job->source->manifest;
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
refuse_other(const copying *job)
{
    return ckpt_fail(job->error, CKPT_CONFLICT,
                     "%s holds another checkpoint, or one that is not self-contained", job->folder);
}

/* Puts each object that is not there yet where the manifest of `target` says. */
static ckpt_status
copy_state(copying *job, const ckpt_resolver *target)
{
    const ckpt_manifest *manifest = target->manifest;
    ckpt_status status = CKPT_OK;

    for (size_t object = 0, i = 0; status == CKPT_OK && object < job->count;
         object++, i = ckpt_manifest_next_object(manifest, i)) {
        char **url = &job->items[object].target;

        free(*url);
        status = ckpt_resolver_url(target, extent_at(manifest, i), url, job->error);
    }
    if (status == CKPT_OK)
        status = ckpt_bulk_copy(&target->storage->uploader, job->items, job->count, job->deadline,
                                job->error);
    if (status == CKPT_OK && !ckpt_store_traits(job->folder).remote)
        status = check_bytes(job, target, false);
    return status;
}

/* CKPT_NOT_FOUND if the folder has no complete checkpoint. */
static ckpt_status
accept_finished(copying *job, ckpt_completed **copy)
{
    ckpt_completed *found = NULL;
    ckpt_status status =
        ckpt_completed_open(job->source->storage, job->folder, job->deadline, &found, job->error);

    if (status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED)
        return ckpt_error_wrap(job->error, CKPT_CONFLICT, "%s is taken", job->folder);
    if (status != CKPT_OK)
        return status;
    status = describes_copy(job, found->resolver.manifest) ? copy_state(job, &found->resolver)
                                                           : refuse_other(job);
    if (status == CKPT_OK)
        *copy = found;
    else
        ckpt_completed_release(found);
    return status;
}

static ckpt_status
copy_metadata(const copying *job, ckpt_metadata *metadata)
{
    char *piece = malloc(PIECE_BYTES);
    ckpt_reader *reader = NULL;
    ckpt_status status = piece ? ckpt_reader_open(job->source, job->source->manifest->metadata,
                                                  job->deadline, &reader, job->error)
                               : ckpt_no_memory(job->error);

    for (size_t count = 1; status == CKPT_OK && count > 0;) {
        status = ckpt_reader_read(reader, piece, PIECE_BYTES, job->deadline, &count, job->error);
        if (status == CKPT_OK)
            status = ckpt_metadata_write(metadata, piece, count, job->deadline, job->error);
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

/* Unless an earlier run has written one, which then stands. */
static ckpt_status
write_manifest(const copying *job, ckpt_metadata *metadata)
{
    const ckpt_manifest *original = job->source->manifest;
    const ckpt_location *location = metadata->location;
    ckpt_manifest plan = {
        .id = location->id,
        .savepoint = ckpt_location_is_savepoint(location),
        .metadata = ckpt_handle_retain(original->metadata),
        .declared = true,
    };
    ckpt_token_object object = {metadata->manifest_url, render_plan, &plan,
                                CKPT_MANIFEST_SIZE_LIMIT, NULL};
    ckpt_status status =
        ckpt_place_objects(original, &location->resolver, &plan, job->deadline, job->error);

    memcpy(plan.metadata_sha256, original->metadata_sha256, sizeof plan.metadata_sha256);
    if (status == CKPT_OK)
        status = ckpt_token_put(location->resolver.storage->store, &object, &metadata->token,
                                job->deadline, job->error);
    ckpt_manifest_clear(&plan);
    return status;
}

/* Declares what the stored manifest does, whichever run wrote it. */
static ckpt_status
follow_manifest(const copying *job, ckpt_metadata *metadata)
{
    ckpt_manifest *declared = &metadata->result->stored.manifest;
    ckpt_stored found = {0};
    const ckpt_manifest *manifest = &found.manifest;
    ckpt_status status = ckpt_stored_load(job->source->storage->store, job->folder, &found,
                                          job->deadline, job->error);

    if (status == CKPT_OK && !found.has_manifest)
        status =
            ckpt_fail(job->error, CKPT_CONFLICT, "%s has been disposed by another", job->folder);
    if (status == CKPT_OK && !describes_copy(job, manifest))
        status = refuse_other(job);
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count; i++)
        status = ckpt_manifest_add(declared, manifest->references.items[i].handle,
                                   manifest->references.items[i].path, job->error);
    declared->declared = true;
    ckpt_stored_clear(&found);
    return status;
}

/* A writer that takes no claims, such as Flink, may have committed here meanwhile. Our manifest
 * would make its checkpoint look damaged. */
static void
withdraw_manifest(const copying *job, const ckpt_metadata *metadata)
{
    ckpt_store *store = job->source->storage->store;
    ckpt_stored stored = {0};

    if (ckpt_stored_load(store, job->folder, &stored, job->deadline, NULL) == CKPT_OK &&
        stored.damage && stored.has_manifest && !stored.metadata.labels.manifest[0] &&
        ckpt_same_writer(stored.manifest.token, metadata->token.writer))
        ckpt_store_delete(store, metadata->manifest_url, job->deadline, NULL);
    ckpt_stored_clear(&stored);
}

static ckpt_status
fill(copying *job, ckpt_location *location, ckpt_completed **copy)
{
    ckpt_metadata *metadata = NULL;
    ckpt_status status = ckpt_metadata_open(location, &metadata, job->error);

    if (status != CKPT_OK)
        return status;

    ckpt_resolver target = location->resolver;
    target.manifest = &metadata->result->stored.manifest;
    status = write_manifest(job, metadata);
    if (status == CKPT_OK)
        status = follow_manifest(job, metadata);
    if (status == CKPT_OK)
        status = copy_state(job, &target);
    if (status == CKPT_OK)
        status = copy_metadata(job, metadata);
    if (status == CKPT_OK)
        status = ckpt_metadata_finalize(metadata, job->deadline, copy, job->error);
    if (status == CKPT_CONFLICT)
        withdraw_manifest(job, metadata);
    ckpt_metadata_close(metadata);
    return status;
}

/* For a failure that no repeat would mend; after any other, what is stored serves the next run.
 * Another run of this very copy may have finished it, and its caller removed the source since. */
static ckpt_status
give_up(copying *job, ckpt_location *location, ckpt_status failure, ckpt_completed **copy)
{
    ckpt_error **error = job->error;
    bool is_ours = location && failure != CKPT_CONFLICT &&
                   ckpt_location_check_claim(location, job->deadline, NULL) == CKPT_OK;

    job->error = NULL;
    ckpt_status finished = accept_finished(job, copy);
    job->error = error;

    if (is_ours && finished == CKPT_NOT_FOUND)
        ckpt_location_dispose(location, job->deadline, NULL);
    return finished == CKPT_OK ? CKPT_OK : failure;
}

static ckpt_status
make_copy(copying *job, ckpt_completed **copy)
{
    const ckpt_manifest *original = job->source->manifest;
    ckpt_location *location = NULL;
    ckpt_status status =
        ckpt_location_for_copy(job->source->storage, job->folder, original->id,
                               original->metadata_sha256, job->deadline, &location, job->error);

    if (status == CKPT_OK)
        status = fill(job, location, copy);

    if (status == CKPT_CONFLICT || status == CKPT_DAMAGED || status == CKPT_NOT_FOUND)
        status = give_up(job, location, status, copy);
    ckpt_location_release(location);
    return status;
}

ckpt_status
ckpt_copy(const ckpt_completed *source, const char *url, bool deep, const ckpt_deadline *deadline,
          ckpt_completed **copy, ckpt_error **error)
{
    const ckpt_checkpoint_info *info = &source->info;
    char *folder = NULL;
    ckpt_status status = ckpt_place_copy(
        source, info->flags & CKPT_CHECKPOINT_SAVEPOINT ? -1 : info->id, url, &folder, error);
    copying job = {&source->resolver, folder, deadline, .error = error};

    if (status == CKPT_OK && !(info->flags & CKPT_CHECKPOINT_DECLARED))
        status = ckpt_fail(error, CKPT_UNSUPPORTED,
                           "%s does not declare what it references, so a copy might lack state",
                           info->pointer);
    if (status == CKPT_OK)
        status = measure(&job);

    /* Bytes are checked at the end that is cheaper to read. */
    if (status == CKPT_OK && ckpt_store_traits(folder).remote)
        status = check_bytes(&job, job.source, ckpt_store_traits(info->pointer).remote && !deep);
    if (status == CKPT_OK && (status = accept_finished(&job, copy)) == CKPT_NOT_FOUND)
        status = make_copy(&job, copy);
    if (status == CKPT_DAMAGED)
        status = ckpt_classify_read_failure(job.source, status, deadline, error);
    if (status == CKPT_OK)
        ckpt_error_clear(error);
    ckpt_bulk_free(job.items, job.count);
    free(folder);
    return status;
}
