/* The table for handles: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "base/clock.h"
#include "checkpoint/restore/compare.h"
#include "checkpoint/restore/reader.h"
#include "checkpoint/save/pending.h"

/* A handle that was made from bytes belongs to no storage. */
static bool
begin(ckpt_frame *frame, const ckpt_handle *handle, const ckpt_call *call)
{
    return handle && handle->storage ? ckpt_begin_on(frame, handle->storage, call)
                                     : ckpt_begin(frame, call) && ckpt_need(frame, handle);
}

static uint64_t
length(const ckpt_handle *handle)
{
    return handle ? handle->extent.length : 0;
}

static ckpt_status
handle_wait(ckpt_handle *handle, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (begin(&frame, handle, call))
        frame.status = ckpt_handle_wait(handle, false, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
to_bytes(ckpt_handle *handle, uint32_t flags, const ckpt_call *call, const void **bytes,
         size_t *size, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(bytes);
    ckpt_clear_output(size);
    if (begin(&frame, handle, call) && ckpt_need(&frame, bytes) && ckpt_need(&frame, size) &&
        ckpt_check_flags(&frame, flags, CKPT_BYTES_EARLY) &&
        ckpt_step(&frame, ckpt_handle_wait(handle, flags & CKPT_BYTES_EARLY, &frame.deadline,
                                           &frame.error)))
        frame.status = ckpt_handle_encode(handle, bytes, size, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
from_bytes(const void *bytes, size_t size, ckpt_handle **handle, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(handle);
    if (ckpt_begin(&frame, NULL) && ckpt_need(&frame, handle) &&
        (size == 0 || ckpt_need(&frame, bytes)))
        frame.status = ckpt_handle_decode(bytes, size, handle, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
handle_open(ckpt_handle *handle, const ckpt_origin *origin, const ckpt_call *call,
            ckpt_reader **reader, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_resolver resolver;

    ckpt_clear_output(reader);
    if (begin(&frame, handle, call) && ckpt_need(&frame, reader) &&
        ckpt_take_origin(&frame, origin, &resolver))
        frame.status = ckpt_reader_open(&resolver, handle, &frame.deadline, reader, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
read_into(ckpt_handle *const *handles, size_t count, const ckpt_origin *origin,
          const ckpt_sink *sink, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_resolver resolver;
    ckpt_sink ours;
    uint64_t started_us = ckpt_clock_us();

    if (ckpt_begin(&frame, call) && ckpt_check_handles(&frame, handles, count, false) &&
        ckpt_take_origin(&frame, origin, &resolver) && ckpt_take_sink(&frame, sink, &ours) &&
        ckpt_step(&frame, ckpt_handles_read_into(&resolver, handles, count, &ours, &frame.deadline,
                                                 &frame.error)))
        resolver.storage->observer.last_restore_us = ckpt_clock_us() - started_us;
    return ckpt_end(&frame, error);
}

static ckpt_status
locate(const ckpt_handle *handle, const ckpt_origin *origin, ckpt_place *place, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_resolver resolver;

    if (begin(&frame, handle, NULL) && ckpt_need(&frame, place) &&
        ckpt_check_size(&frame, "ckpt_place", place->size, CKPT_SIZE_THROUGH(ckpt_place, url)) &&
        ckpt_take_origin(&frame, origin, &resolver))
        frame.status = ckpt_resolver_locate(&resolver, &handle->extent, place, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
discard(ckpt_handle *handle, const ckpt_origin *origin, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_resolver resolver;

    if (begin(&frame, handle, call) && ckpt_take_origin(&frame, origin, &resolver))
        frame.status = ckpt_handle_discard(&resolver, handle, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
handle_free(ckpt_handle *handle)
{
    if (handle && !ckpt_is_inherited(handle->storage))
        ckpt_handle_release(handle);
}

static ckpt_status
compare(ckpt_handle *handle, int fd, uint64_t offset, const ckpt_call *call, int *is_equal,
        ckpt_error **error)
{
    ckpt_frame frame;
    bool is_same = false;

    if (begin(&frame, handle, call) && ckpt_need(&frame, is_equal) &&
        ckpt_step(&frame, ckpt_handle_wait(handle, true, &frame.deadline, &frame.error)))
        frame.status =
            ckpt_handle_compare(handle, fd, offset, &frame.deadline, &is_same, &frame.error);
    if (is_equal)
        *is_equal = frame.status == CKPT_OK && is_same;
    return ckpt_end(&frame, error);
}

const ckpt_handle_api ckpt_handle_table = {
    .size = sizeof ckpt_handle_table,
    .version = 2,
    .length = length,
    .wait = handle_wait,
    .to_bytes = to_bytes,
    .from_bytes = from_bytes,
    .open = handle_open,
    .read_into = read_into,
    .locate = locate,
    .discard = discard,
    .free = handle_free,
    .compare = compare,
};
