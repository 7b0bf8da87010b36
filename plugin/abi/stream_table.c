/* The table for state streams: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/save/stream.h"

static ckpt_storage *
storage_of(const ckpt_stream *stream)
{
    return stream ? stream->storage : NULL;
}

static ckpt_status
stream_write(ckpt_stream *stream, const void *data, size_t size, const ckpt_call *call,
             ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(stream), call) && (size == 0 || ckpt_need(&frame, data)))
        frame.status = ckpt_stream_write(stream, data, size, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
write_file(ckpt_stream *stream, int fd, uint64_t offset, uint64_t length, const ckpt_call *call,
           ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(stream), call))
        frame.status =
            ckpt_stream_write_file(stream, fd, offset, length, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static uint64_t
position(const ckpt_stream *stream)
{
    return stream ? stream->writer.position : 0;
}

static ckpt_status
wait_for(ckpt_stream *stream, ckpt_upload_stage stage, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(stream), call) &&
        ckpt_step(&frame, ckpt_stream_check_writable(stream, 0, &frame.error)))
        frame.status = ckpt_writer_wait(&stream->writer, stage, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
stream_flush(ckpt_stream *stream, ckpt_error **error)
{
    return wait_for(stream, CKPT_UPLOAD_NOW, NULL, error);
}

static ckpt_status
stream_sync(ckpt_stream *stream, const ckpt_call *call, ckpt_error **error)
{
    return wait_for(stream, CKPT_UPLOAD_SENT, call, error);
}

static ckpt_status
finish(ckpt_stream *stream, uint32_t flags, const ckpt_call *call, ckpt_handle **handle,
       ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(handle);
    if (ckpt_begin_on(&frame, storage_of(stream), call) && ckpt_need(&frame, handle) &&
        ckpt_check_flags(&frame, flags, CKPT_NO_WAIT))
        frame.status = ckpt_stream_finish(stream, !(flags & CKPT_NO_WAIT), &frame.deadline, handle,
                                          &frame.error);
    return ckpt_end(&frame, error);
}

static void
stream_close(ckpt_stream *stream)
{
    if (stream && !ckpt_is_inherited(storage_of(stream)))
        ckpt_stream_close(stream);
}

const ckpt_stream_api ckpt_stream_table = {
    .size = sizeof ckpt_stream_table,
    .version = 1,
    .write = stream_write,
    .write_file = write_file,
    .position = position,
    .flush = stream_flush,
    .sync = stream_sync,
    .finish = finish,
    .close = stream_close,
};
