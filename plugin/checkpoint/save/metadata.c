#include "checkpoint/save/metadata.h"

#include "checkpoint/format/layout.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

static ckpt_status
refuse_second_stream(const ckpt_location *location, ckpt_error **error)
{
    ckpt_location_state state = location->state;

    return ckpt_fail(error, CKPT_CONFLICT, "%s %s", ckpt_resolver_pointer(&location->resolver),
                     state == CKPT_LOCATION_DISPOSED    ? "has been disposed"
                     : state == CKPT_LOCATION_FINALIZED ? "is finalized already"
                                                        : "has another metadata stream");
}

/* Finding out whether a commit may go in parts takes six round trips. One larger PUT is quicker. */
static void
avoid_probe(ckpt_writer *writer)
{
    ckpt_store *store = writer->uploader->store;
    uint64_t bytes = ckpt_min(store->options->memory_budget_bytes / 2, 32 * CKPT_MIB);

    if (writer->small_bytes == 0 && !store->options->single_writer &&
        ckpt_store_answer(store, writer->plan.url, CKPT_HAS_COMPLETE_IF_NONE_MATCH) == CKPT_UNKNOWN)
        writer->part_bytes = ckpt_max(writer->part_bytes, bytes - bytes % CKPT_BLOCK_BYTES);
}

ckpt_status
ckpt_metadata_open(ckpt_location *location, ckpt_metadata **metadata, ckpt_error **error)
{
    const ckpt_resolver *resolver = &location->resolver;
    ckpt_status status = ckpt_location_check_holder(location, "finalize it", error);

    if (status != CKPT_OK)
        return status;
    ckpt_metadata *made = calloc(1, sizeof *made);
    if (!made)
        return ckpt_no_memory(error);
    if (!ckpt_location_move(location, CKPT_LOCATION_OPEN, CKPT_LOCATION_WRITING_METADATA)) {
        free(made);
        return refuse_second_stream(location, error);
    }

    made->location = ckpt_location_retain(location);
    made->url = ckpt_url_child(ckpt_resolver_pointer(resolver), CKPT_METADATA);
    made->manifest_url = ckpt_url_child(ckpt_resolver_pointer(resolver), CKPT_MANIFEST);
    made->result = ckpt_completed_new(resolver->storage, resolver->folder);
    ckpt_digest_begin(&made->digest, CKPT_SHA256);
    ckpt_upload_plan plan = {
        .url = made->url,
        .owner = location->owner,
        .needs_commit = true,
        .if_absent = true,
        .manifest = made->token.writer,
    };
    ckpt_writer_init(&made->writer, &resolver->storage->uploader, &plan,
                     resolver->folder ? 0 : UINT64_MAX);
    if (made->url)
        avoid_probe(&made->writer);

    if (!made->url || !made->manifest_url || !made->result)
        status = ckpt_no_memory(error);
    else if (location->lease)
        memcpy(made->token.writer, ckpt_lease_token(location->lease)->writer, CKPT_WRITER_DIGITS);
    else if (location->pending_url)
        memcpy(made->token.writer, location->pending.writer, CKPT_WRITER_DIGITS);
    else
        status = ckpt_random_hex(made->token.writer, CKPT_WRITER_DIGITS, error);

    if (status == CKPT_OK)
        *metadata = made;
    else
        ckpt_metadata_close(made);
    return status;
}

ckpt_status
ckpt_metadata_check_writable(ckpt_metadata *metadata, ckpt_error **error)
{
    ckpt_writer *writer = &metadata->writer;

    if (metadata->finalizing)
        return ckpt_fail(error, CKPT_INVALID, "finalize has been called on the metadata stream");
    if (!writer->error)
        ckpt_location_check_open(metadata->location, &writer->error);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_metadata_write(ckpt_metadata *metadata, const void *data, size_t size,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_metadata_check_writable(metadata, error);

    if (status != CKPT_OK || size == 0)
        return status;
    ckpt_digest_add(&metadata->digest, data, size);
    return ckpt_writer_write(&metadata->writer, data, size, deadline, error);
}

static ckpt_status
refuse_handle(const ckpt_resolver *resolver, const ckpt_extent *extent, const char *reason,
              ckpt_error **error)
{
    return ckpt_fail(error, CKPT_INVALID, "%s cannot reference the state '%s': %s",
                     ckpt_resolver_pointer(resolver), extent->name, reason);
}

/* Checks that state of the checkpoint `origin` may be referenced from `resolver`. Sets *path to the
 * object's relative path, or leaves it NULL if the object is at its default URL. */
static ckpt_status
find_borrowed(const ckpt_resolver *resolver, const ckpt_resolver *origin, const ckpt_extent *extent,
              char **path, ckpt_error **error)
{
    char *usual = ckpt_resolver_default_url(resolver, extent);
    char *url = NULL;
    ckpt_status status =
        usual ? ckpt_resolver_url(origin, extent, &url, error) : ckpt_no_memory(error);

    if (status != CKPT_OK)
        goto out;
    if (origin->manifest->declared && !ckpt_manifest_find(origin->manifest, extent))
        status =
            refuse_handle(resolver, extent, "the checkpoint given as its origin does not", error);
    else if (ckpt_url_below(url, origin->folder))
        status = refuse_handle(resolver, extent,
                               "it would go with its own checkpoint; duplicate it", error);
    else if (!ckpt_resolver_shares_store(resolver, origin))
        status = refuse_handle(resolver, extent,
                               "it is in another kind of store, or at another endpoint", error);
    else if (!ckpt_url_equal(url, usual) && !(*path = ckpt_url_relative(resolver->folder, url)))
        status = ckpt_no_memory(error);
out:
    free(url);
    free(usual);
    return status;
}

static ckpt_status
declare_one(ckpt_metadata *metadata, const ckpt_completed *origin, ckpt_handle *handle,
            ckpt_error **error)
{
    const ckpt_resolver *resolver = &metadata->location->resolver;
    ckpt_manifest *manifest = &metadata->result->stored.manifest;
    const ckpt_extent *extent = &handle->extent;
    ckpt_status status = CKPT_OK;
    char *path = NULL;

    if (extent->kind == CKPT_HANDLE_INLINE)
        return CKPT_OK;
    if (extent->kind == CKPT_HANDLE_UNCHECKED || strcmp(extent->name, CKPT_METADATA) == 0)
        status = refuse_handle(resolver, extent, "it is a checkpoint's metadata", error);
    else if (!resolver->folder)
        status = refuse_handle(resolver, extent, "it is not persistent", error);
    else if (ckpt_location_is_savepoint(metadata->location) &&
             (origin || extent->scope != CKPT_SCOPE_EXCLUSIVE))
        status =
            refuse_handle(resolver, extent, "a savepoint holds all its state; duplicate it", error);
    else if (origin)
        status = find_borrowed(resolver, &origin->resolver, extent, &path, error);
    else if (extent->home != ckpt_resolver_home(resolver, extent->scope))
        status = refuse_handle(resolver, extent,
                               extent->scope == CKPT_SCOPE_EXCLUSIVE
                                   ? "it was written for another checkpoint; duplicate it"
                                   : "another job wrote it; give its checkpoint as the origin",
                               error);
    if (status == CKPT_OK)
        status = ckpt_manifest_add(manifest, handle, path, error);
    if (status == CKPT_OK) {
        ckpt_reference *added = &manifest->references.items[manifest->references.count - 1];

        added->is_fresh = handle->upload && handle->storage == resolver->storage &&
                          ckpt_upload_owner(handle->upload) == metadata->location->owner;
        added->has_origin = origin != NULL;
    }
    free(path);
    return status;
}

static ckpt_status
note_origin(ckpt_metadata *metadata, const ckpt_completed *origin, ckpt_error **error)
{
    if (metadata->origin && metadata->origin_us <= origin->stored.metadata.time_us)
        return CKPT_OK;
    free(metadata->origin);
    metadata->origin = strdup(origin->stored.folder);
    metadata->origin_us = origin->stored.metadata.time_us;
    return metadata->origin ? CKPT_OK : ckpt_no_memory(error);
}

ckpt_status
ckpt_metadata_declare(ckpt_metadata *metadata, const ckpt_completed *origin,
                      ckpt_handle *const *handles, size_t count, ckpt_error **error)
{
    ckpt_manifest *manifest = &metadata->result->stored.manifest;
    size_t before = manifest->references.count;
    ckpt_status status = ckpt_metadata_check_writable(metadata, error);

    if (status != CKPT_OK)
        return status;
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (handles[i])
            status = declare_one(metadata, origin, handles[i], error);
    }
    if (status == CKPT_OK && origin && manifest->references.count > before)
        status = note_origin(metadata, origin, error);
    if (status == CKPT_OK)
        manifest->declared = true;
    else
        ckpt_manifest_truncate(manifest, before);
    while (metadata->shrunk < manifest->references.count &&
           ckpt_handle_shrink(&manifest->references.items[metadata->shrunk].handle))
        metadata->shrunk++;
    return status;
}

/* It declares before it writes, so that a refused handle leaves no bytes behind. */
ckpt_status
ckpt_metadata_write_handle(ckpt_metadata *metadata, const ckpt_completed *origin,
                           ckpt_handle *handle, const ckpt_deadline *deadline, ckpt_error **error)
{
    const void *bytes = NULL;
    size_t size = 0;
    ckpt_status status = handle ? ckpt_handle_wait(handle, true, deadline, error) : CKPT_OK;

    if (status == CKPT_OK && handle)
        status = ckpt_handle_encode(handle, &bytes, &size, error);
    if (status == CKPT_OK)
        status = ckpt_metadata_declare(metadata, origin, &handle, 1, error);
    if (status == CKPT_OK)
        status = ckpt_metadata_write(metadata, &(uint32_t){htobe32((uint32_t)size)},
                                     sizeof(uint32_t), deadline, error);
    return status == CKPT_OK ? ckpt_metadata_write(metadata, bytes, size, deadline, error) : status;
}

void
ckpt_metadata_close(ckpt_metadata *metadata)
{
    if (metadata->finalizing)
        ckpt_location_count_failure(metadata->location);
    else
        ckpt_location_move(metadata->location, CKPT_LOCATION_WRITING_METADATA, CKPT_LOCATION_OPEN);
    ckpt_writer_clear(&metadata->writer);
    ckpt_digest_end(&metadata->digest, NULL, NULL);
    ckpt_completed_release(metadata->result);
    free(metadata->origin);
    free(metadata->url);
    free(metadata->manifest_url);
    ckpt_location_release(metadata->location);
    free(metadata);
}
