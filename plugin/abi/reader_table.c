/* The table for readers: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/restore/reader.h"

static ckpt_storage *
storage_of(const ckpt_reader *reader)
{
    return reader ? reader->storage : NULL;
}

static ckpt_status
reader_read(ckpt_reader *reader, void *buffer, size_t size, const ckpt_call *call, size_t *count,
            ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(count);
    if (ckpt_begin_on(&frame, storage_of(reader), call) && ckpt_need(&frame, count) &&
        (size == 0 || ckpt_need(&frame, buffer)))
        frame.status = ckpt_reader_read(reader, buffer, size, &frame.deadline, count, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
read_at(ckpt_reader *reader, uint64_t position, void *buffer, size_t size, const ckpt_call *call,
        size_t *count, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(count);
    if (ckpt_begin_on(&frame, storage_of(reader), call) && ckpt_need(&frame, count) &&
        (size == 0 || ckpt_need(&frame, buffer)))
        frame.status = ckpt_reader_read_at(reader, position, buffer, size, &frame.deadline, count,
                                           &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
seek(ckpt_reader *reader, uint64_t position, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(reader), NULL))
        frame.status = ckpt_reader_seek(reader, position, &frame.error);
    return ckpt_end(&frame, error);
}

static uint64_t
position(const ckpt_reader *reader)
{
    return reader ? reader->position : 0;
}

static uint64_t
length(const ckpt_reader *reader)
{
    return reader ? reader->prefetcher.source.length : 0;
}

static void
reader_close(ckpt_reader *reader)
{
    if (reader && !ckpt_is_inherited(storage_of(reader)))
        ckpt_reader_close(reader);
}

static ckpt_status
read_handle(ckpt_reader *reader, const ckpt_call *call, ckpt_handle **handle, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(handle);
    if (ckpt_begin_on(&frame, storage_of(reader), call) && ckpt_need(&frame, handle))
        frame.status = ckpt_reader_read_handle(reader, &frame.deadline, handle, &frame.error);
    return ckpt_end(&frame, error);
}

const ckpt_reader_api ckpt_reader_table = {
    .size = sizeof ckpt_reader_table,
    .version = 3,
    .read = reader_read,
    .seek = seek,
    .position = position,
    .length = length,
    .close = reader_close,
    .read_at = read_at,
    .read_handle = read_handle,
};
