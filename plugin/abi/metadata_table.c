/* The table for metadata streams: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/save/metadata.h"

static ckpt_storage *
storage_of(const ckpt_metadata *metadata)
{
    return metadata ? metadata->location->resolver.storage : NULL;
}

static ckpt_status
metadata_write(ckpt_metadata *metadata, const void *data, size_t size, const ckpt_call *call,
               ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(metadata), call) && (size == 0 || ckpt_need(&frame, data)))
        frame.status = ckpt_metadata_write(metadata, data, size, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static uint64_t
position(const ckpt_metadata *metadata)
{
    return metadata ? metadata->writer.position : 0;
}

static ckpt_status
wait_for(ckpt_metadata *metadata, ckpt_upload_stage stage, const ckpt_call *call,
         ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(metadata), call) &&
        ckpt_step(&frame, ckpt_metadata_check_writable(metadata, &frame.error)))
        frame.status = ckpt_writer_wait(&metadata->writer, stage, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
metadata_flush(ckpt_metadata *metadata, ckpt_error **error)
{
    return wait_for(metadata, CKPT_UPLOAD_NOW, NULL, error);
}

static ckpt_status
metadata_sync(ckpt_metadata *metadata, const ckpt_call *call, ckpt_error **error)
{
    return wait_for(metadata, CKPT_UPLOAD_SENT, call, error);
}

static ckpt_status
declare(ckpt_metadata *metadata, const ckpt_completed *origin, ckpt_handle *const *handles,
        size_t count, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(metadata), NULL) &&
        ckpt_check_handles(&frame, handles, count, true))
        frame.status = ckpt_metadata_declare(metadata, origin, handles, count, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
finalize(ckpt_metadata *metadata, const ckpt_call *call, ckpt_completed **completed,
         ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(completed);
    if (ckpt_begin_on(&frame, storage_of(metadata), call)) {
        do
            frame.status =
                ckpt_metadata_finalize(metadata, &frame.deadline, completed, &frame.error);
        while (ckpt_should_repeat(&frame));
    }
    return ckpt_end(&frame, error);
}

static void
metadata_close(ckpt_metadata *metadata)
{
    if (metadata && !ckpt_is_inherited(storage_of(metadata)))
        ckpt_metadata_close(metadata);
}

static ckpt_status
write_handle(ckpt_metadata *metadata, const ckpt_completed *origin, ckpt_handle *handle,
             const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(metadata), call) &&
        ckpt_check_handles(&frame, &handle, 1, true))
        frame.status =
            ckpt_metadata_write_handle(metadata, origin, handle, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

const ckpt_metadata_api ckpt_metadata_table = {
    .size = sizeof ckpt_metadata_table,
    .version = 3,
    .write = metadata_write,
    .position = position,
    .flush = metadata_flush,
    .sync = metadata_sync,
    .declare = declare,
    .finalize = finalize,
    .close = metadata_close,
    .write_handle = write_handle,
};
