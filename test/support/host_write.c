/* The steps of host.h that open storages and write checkpoints. */
#include "host.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_OPTION_STRINGS = 64 };

static void
set_option(const char **options, const char *name, const char *value)
{
    size_t i = 0;

    while (options[i] != NULL && strcmp(options[i], name) != 0)
        i += 2;
    assert_true(i + 2 < MAX_OPTION_STRINGS);
    options[i] = name;
    options[i + 1] = value;
}

ckpt_config
job_config(fixture *f, const char *job, const char *const *options)
{
    const char **merged = allocate(f, MAX_OPTION_STRINGS * sizeof(const char *));
    const char *variable = getenv("CKPT_TEST_OPTIONS");
    char *rest = text(f, "%s", variable != NULL ? variable : "");

    set_option(merged, "part_size", text(f, "%zuMiB", PART_SIZE / MIB));

    /* Hedges would upset tests that count requests or hold them back, and a busy machine causes
     * hedges. */
    set_option(merged, "hedge", "false");
    for (char *pair; (pair = strtok_r(rest, " ", &rest)) != NULL;) {
        const char *name = strsep(&pair, "=");
        if (pair == NULL)
            fail_msg("CKPT_TEST_OPTIONS: \"%s\" is not name=value", name);
        set_option(merged, name, pair);
    }
    for (; options != NULL && options[0] != NULL; options += 2)
        set_option(merged, options[0], options[1]);
    return (ckpt_config){
        .size = sizeof(ckpt_config), .checkpoint_url = f->root, .job_id = job, .options = merged};
}

ckpt_storage *
open_storage(fixture *f, ckpt_config config)
{
    ckpt_storage *storage = NULL;

    SUCCEEDS(ckpt->storage->open, &config, &storage);
    return own(f, storage);
}

ckpt_storage *
open_worker(fixture *f, const char *job, const char *const *options)
{
    return open_storage(f, job_config(f, job, options));
}

static ckpt_storage *
initialized(ckpt_storage *storage)
{
    SUCCEEDS(ckpt->storage->initialize, storage, NULL);
    return storage;
}

ckpt_storage *
open_job(fixture *f, const char *job, const char *const *options)
{
    return initialized(open_worker(f, job, options));
}

ckpt_storage *
open_job_at(fixture *f, const char *checkpoint_url, const char *job)
{
    ckpt_config config = job_config(f, job, NULL);

    config.checkpoint_url = checkpoint_url;
    return initialized(open_storage(f, config));
}

ckpt_call
cancellable_call(fixture *f)
{
    ckpt_cancel *cancel = NULL;

    SUCCEEDS(ckpt->cancel->create, &cancel);
    return (ckpt_call){.size = sizeof(ckpt_call), .cancel = own(f, cancel)};
}

ckpt_call
cancelled_call(fixture *f)
{
    ckpt_call call = cancellable_call(f);

    ckpt->cancel->trigger(call.cancel);
    return call;
}

ckpt_counters
counters_of(ckpt_storage *storage)
{
    ckpt_counters counters = {.size = sizeof counters};

    ckpt->storage->counters(storage, &counters);
    return counters;
}

ckpt_location *
claim(fixture *f, ckpt_storage *storage, int64_t id)
{
    ckpt_location *location = NULL;

    SUCCEEDS(ckpt->storage->checkpoint_location, storage, id, NULL, &location);
    return own(f, location);
}

ckpt_location *
claim_next(fixture *f, ckpt_storage *storage)
{
    ckpt_location *location = NULL;

    SUCCEEDS(ckpt->storage->next_location, storage, NULL, &location);
    return own(f, location);
}

void
assert_id_taken(ckpt_storage *storage, int64_t id)
{
    ckpt_location *location = UNSET;

    FAILS(CKPT_CONFLICT, ckpt->storage->checkpoint_location, storage, id, NULL, &location);
    assert_null(location);
}

ckpt_location *
join_location(fixture *f, ckpt_storage *storage, int64_t id)
{
    return join_reference(f, storage, id, (bytes){NULL, 0});
}

ckpt_location *
begin_savepoint(fixture *f, ckpt_storage *storage, int64_t id, const char *folder)
{
    ckpt_location *location = NULL;

    SUCCEEDS(ckpt->storage->savepoint_location, storage, id, folder, NULL, &location);
    return own(f, location);
}

bytes
reference_of(fixture *f, const ckpt_location *location)
{
    size_t size = SIZE_MAX;
    const void *reference = ckpt->location->reference(location, &size);

    return copy_bytes(f, reference, size);
}

ckpt_location *
join_reference(fixture *f, ckpt_storage *storage, int64_t id, bytes reference)
{
    ckpt_location *location = NULL;

    SUCCEEDS(ckpt->storage->location_from_reference, storage, id, reference.data, reference.size,
             &location);
    return own(f, location);
}

const char *
folder_of(fixture *f, const ckpt_location *location)
{
    const char *pointer = ckpt->location->pointer(location);

    assert_int_equal(strncmp(pointer, f->root, strlen(f->root)), 0);
    return text(f, "%s/", pointer + strlen(f->root) + 1);
}

ckpt_stream *
open_stream(fixture *f, ckpt_location *location, uint32_t scope)
{
    ckpt_stream *stream = NULL;

    SUCCEEDS(ckpt->location->state_stream, location, scope, &stream);
    return own(f, stream);
}

ckpt_stream *
open_task_owned(fixture *f, ckpt_storage *storage)
{
    ckpt_stream *stream = NULL;

    SUCCEEDS(ckpt->storage->task_owned_stream, storage, &stream);
    return own(f, stream);
}

void
append(ckpt_stream *stream, bytes content)
{
    SUCCEEDS(ckpt->stream->write, stream, content.data, content.size, NULL);
}

ckpt_handle *
finish(fixture *f, ckpt_stream *stream, uint32_t flags)
{
    ckpt_handle *handle = UNSET;

    SUCCEEDS(ckpt->stream->finish, stream, flags, NULL, &handle);
    release(f, stream);
    return own(f, handle);
}

static ckpt_handle *
write_in_scope(fixture *f, ckpt_location *location, uint32_t scope, bytes content)
{
    ckpt_stream *stream = open_stream(f, location, scope);

    append(stream, content);
    return finish(f, stream, 0);
}

ckpt_handle *
write_state(fixture *f, ckpt_location *location, bytes content)
{
    return write_in_scope(f, location, CKPT_STATE_EXCLUSIVE, content);
}

ckpt_handle *
write_shared(fixture *f, ckpt_location *location, bytes content)
{
    return write_in_scope(f, location, CKPT_STATE_SHARED, content);
}

ckpt_stream *
begin_upload(fixture *f, ckpt_location *location)
{
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

    append(stream, pattern(f, 0, PART_SIZE + 1));
    SUCCEEDS(ckpt->stream->sync, stream, NULL);
    return stream;
}

bytes
handle_to_bytes(fixture *f, ckpt_handle *handle)
{
    const void *data = NULL;
    size_t size = 0;

    SUCCEEDS(ckpt->handle->to_bytes, handle, 0, NULL, &data, &size);
    return copy_bytes(f, data, size);
}

ckpt_handle *
handle_from_bytes(fixture *f, bytes stored)
{
    ckpt_handle *handle = NULL;

    SUCCEEDS(ckpt->handle->from_bytes, stored.data, stored.size, &handle);
    return own(f, handle);
}

const char *
assert_not_duplicable(ckpt_location *target, ckpt_handle *handle, const ckpt_origin *origin)
{
    ckpt_handle *copy = UNSET;

    assert_false(ckpt->location->can_duplicate(target, handle, origin));
    const char *message =
        FAILS(CKPT_UNSUPPORTED, ckpt->location->duplicate, target, handle, origin, 0, NULL, &copy);
    assert_null(copy);
    return message;
}

ckpt_metadata *
open_metadata(fixture *f, ckpt_location *location)
{
    ckpt_metadata *metadata = NULL;

    SUCCEEDS(ckpt->location->metadata_stream, location, &metadata);
    return own(f, metadata);
}

void
append_metadata(ckpt_metadata *metadata, bytes content)
{
    SUCCEEDS(ckpt->metadata->write, metadata, content.data, content.size, NULL);
}

ckpt_completed *
finalize(fixture *f, ckpt_metadata *metadata)
{
    ckpt_completed *completed = NULL;

    SUCCEEDS(ckpt->metadata->finalize, metadata, NULL, &completed);
    return own(f, completed);
}

ckpt_completed *
commit(fixture *f, ckpt_location *location, const ckpt_completed *origin, ckpt_handle *handle)
{
    ckpt_metadata *metadata = open_metadata(f, location);

    append_metadata(metadata, handle_to_bytes(f, handle));
    SUCCEEDS(ckpt->metadata->declare, metadata, origin, &handle, 1);
    ckpt_completed *completed = finalize(f, metadata);
    release(f, metadata);
    return completed;
}

ckpt_completed *
save(fixture *f, ckpt_storage *storage, int64_t id, bytes state)
{
    ckpt_location *location = claim(f, storage, id);
    ckpt_handle *handle = write_state(f, location, state);
    ckpt_completed *completed = commit(f, location, NULL, handle);

    release(f, handle);
    release(f, location);
    return completed;
}

ckpt_status
try_save(ckpt_location *location, bytes state)
{
    ckpt_stream *stream = NULL;
    ckpt_handle *handle = NULL;
    ckpt_metadata *metadata = NULL;
    const void *stored = NULL;
    size_t size = 0;

    ckpt_status status =
        ckpt->location->state_stream(location, CKPT_STATE_EXCLUSIVE, &stream, NULL);
    if (status == CKPT_OK)
        status = ckpt->stream->write(stream, state.data, state.size, NULL, NULL);
    if (status == CKPT_OK)
        status = ckpt->stream->finish(stream, 0, NULL, &handle, NULL);
    if (status == CKPT_OK)
        status = ckpt->handle->to_bytes(handle, 0, NULL, &stored, &size, NULL);
    if (status == CKPT_OK)
        status = ckpt->location->metadata_stream(location, &metadata, NULL);
    if (status == CKPT_OK)
        status = ckpt->metadata->write(metadata, stored, size, NULL, NULL);
    if (status == CKPT_OK)
        status = ckpt->metadata->declare(metadata, NULL, &handle, 1, NULL);
    if (status == CKPT_OK)
        status = ckpt->metadata->finalize(metadata, NULL, NULL, NULL);

    ckpt->metadata->close(metadata);
    ckpt->handle->free(handle);
    ckpt->stream->close(stream);
    return status;
}

uint64_t
dispose_id(fixture *f, int64_t id)
{
    uint64_t removed = UINT64_MAX;

    SUCCEEDS(ckpt->storage->dispose_id, f->storage, id, NULL, &removed);
    return removed;
}

ckpt_completed *
save_next_shared(fixture *f, ckpt_storage *storage, uint64_t seed)
{
    ckpt_location *location = claim_next(f, storage);

    return commit(f, location, NULL, write_shared(f, location, small_state(f, seed)));
}
