#include "checkpoint/save/stream.h"

#include "checkpoint/format/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static ckpt_status
name_object(ckpt_stream *stream, const ckpt_resolver *resolver, ckpt_scope scope,
            ckpt_error **error)
{
    ckpt_status status = ckpt_name_make(resolver, scope, stream->name, error);

    stream->extent = (ckpt_extent){
        .kind = CKPT_HANDLE_OBJECT,
        .scope = scope,
        .home = ckpt_resolver_home(resolver, scope),
        .name = stream->name,
    };
    if (status == CKPT_OK && !(stream->url = ckpt_resolver_default_url(resolver, &stream->extent)))
        status = ckpt_no_memory(error);
    return status;
}

static unsigned
halvings_of(const ckpt_options *options)
{
    unsigned halvings = 0;

    while (!options->inline_only && ckpt_block_bytes(halvings) > options->checksum_block_bytes)
        halvings++;
    return halvings;
}

static ckpt_status
open_at(const ckpt_resolver *resolver, ckpt_location *location, ckpt_scope scope,
        ckpt_stream **stream, ckpt_error **error)
{
    ckpt_storage *storage = resolver->storage;
    ckpt_stream *made = calloc(1, sizeof *made);
    ckpt_status status = made ? CKPT_OK : ckpt_no_memory(error);

    if (status == CKPT_OK && !storage->options.inline_only)
        status = name_object(made, resolver, scope, error);
    if (status != CKPT_OK) {
        free(made);
        return status;
    }

    made->storage = ckpt_storage_retain(storage);
    made->location = location ? ckpt_location_retain(location) : NULL;
    ckpt_writer_init(&made->writer, &storage->uploader,
                     &(ckpt_upload_plan){.url = made->url,
                                         .owner = location ? location->owner : 0,
                                         .halvings = halvings_of(&storage->options)},
                     ckpt_storage_inline_limit(storage));
    *stream = made;
    return CKPT_OK;
}

ckpt_status
ckpt_stream_open(ckpt_location *location, ckpt_scope scope, ckpt_stream **stream,
                 ckpt_error **error)
{
    ckpt_status status = ckpt_location_check_open(location, error);

    if (ckpt_location_is_savepoint(location))
        scope = CKPT_SCOPE_EXCLUSIVE;
    return status == CKPT_OK ? open_at(&location->resolver, location, scope, stream, error)
                             : status;
}

void
ckpt_stream_allow_packing(ckpt_stream *stream)
{
    stream->may_pack = stream->url && stream->storage->options.pack_bytes > 0;
    if (stream->may_pack)
        stream->writer.small_bytes = CKPT_LARGEST_PACKED;
}

ckpt_status
ckpt_stream_open_task_owned(ckpt_storage *storage, ckpt_stream **stream, ckpt_error **error)
{
    ckpt_resolver job = ckpt_resolver_of_job(storage);

    return open_at(&job, NULL, CKPT_SCOPE_TASK_OWNED, stream, error);
}

ckpt_status
ckpt_stream_check_writable(ckpt_stream *stream, uint64_t more, ckpt_error **error)
{
    ckpt_writer *writer = &stream->writer;
    uint64_t block = ckpt_block_bytes(writer->plan.halvings);

    if (stream->finished)
        return ckpt_fail(error, CKPT_INVALID, "the stream is finished");
    if (!writer->error && stream->location &&
        ckpt_location_check_open(stream->location, &writer->error) != CKPT_OK)
        ckpt_error_wrap(&writer->error, CKPT_CANCELLED, "the stream was aborted");
    if (!writer->error && !stream->url && more > writer->small_bytes - writer->position)
        ckpt_error_set(&writer->error, CKPT_TOO_LARGE,
                       "the state is larger than max_state_size, %" PRIu64 " bytes; raise that, or "
                       "store it in objects: with a checkpoint URL, and inline_only off",
                       writer->small_bytes);
    if (!writer->error && block < CKPT_BLOCK_BYTES &&
        more > CKPT_MAX_HANDLE_BLOCKS * block - writer->position)
        ckpt_error_set(&writer->error, CKPT_TOO_LARGE,
                       "the state needs over %d checksums, one for each %" PRIu64
                       " bytes, which is "
                       "more than a handle can hold; raise checksum_block",
                       CKPT_MAX_HANDLE_BLOCKS, block);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_stream_write(ckpt_stream *stream, const void *data, size_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    ckpt_status status = ckpt_stream_check_writable(stream, size, error);

    return status == CKPT_OK ? ckpt_writer_write(&stream->writer, data, size, deadline, error)
                             : status;
}

ckpt_status
ckpt_stream_write_file(ckpt_stream *stream, int fd, uint64_t offset, uint64_t length,
                       const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_stream_check_writable(stream, length, error);

    return status == CKPT_OK
               ? ckpt_writer_write_file(&stream->writer, fd, offset, length, deadline, error)
               : status;
}

static void
send_as_object(ckpt_stream *stream, ckpt_handle **handle)
{
    ckpt_writer *writer = &stream->writer;

    *handle = ckpt_handle_new(&stream->extent, false);
    if (!*handle)
        (void)ckpt_no_memory(&writer->error);
    else if (ckpt_writer_end(writer, NULL) == CKPT_OK)
        ckpt_handle_attach(*handle, stream->storage, writer->upload);
}

static void
send_packed(ckpt_stream *stream, const ckpt_deadline *deadline, ckpt_handle **handle)
{
    ckpt_writer *writer = &stream->writer;

    ckpt_packer_add(stream->location->packer, &stream->extent, &writer->part, deadline, handle,
                    &writer->error);
    ckpt_part_clear(&writer->part);
}

ckpt_status
ckpt_stream_finish(ckpt_stream *stream, bool wait, const ckpt_deadline *deadline,
                   ckpt_handle **handle, ckpt_error **error)
{
    ckpt_writer *writer = &stream->writer;
    ckpt_handle *made = NULL;
    ckpt_status status = ckpt_stream_check_writable(stream, 0, error);

    if (status != CKPT_OK)
        return status;
    stream->extent.length = writer->position;
    if (ckpt_block_count(writer->plan.halvings, writer->position) > 1)
        stream->extent.halvings = writer->plan.halvings;
    if (ckpt_deadline_check(deadline, &writer->error) == CKPT_OK && writer->position > 0) {
        if (writer->position > writer->small_bytes)
            send_as_object(stream, &made);
        else if (stream->may_pack &&
                 writer->position > stream->storage->options.inline_threshold_bytes)
            send_packed(stream, deadline, &made);
        else
            made = ckpt_handle_from_writer(writer);
    }
    if (made && !writer->error && wait)
        ckpt_handle_wait(made, false, deadline, &writer->error);

    status = ckpt_writer_result(writer, error);
    stream->finished = status == CKPT_OK;
    if (status == CKPT_OK)
        *handle = made;
    else
        ckpt_handle_release(made);
    return status;
}

void
ckpt_stream_close(ckpt_stream *stream)
{
    ckpt_writer_clear(&stream->writer);
    free(stream->url);
    ckpt_location_release(stream->location);
    ckpt_storage_release(stream->storage);
    free(stream);
}
