/* The table for locations: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/save/duplicate.h"
#include "checkpoint/save/metadata.h"
#include "checkpoint/save/stream.h"

static ckpt_storage *
storage_of(const ckpt_location *location)
{
    return location ? location->resolver.storage : NULL;
}

static int64_t
id(const ckpt_location *location)
{
    return location ? location->id : -1;
}

static const char *
pointer(const ckpt_location *location)
{
    return location ? ckpt_resolver_pointer(&location->resolver) : NULL;
}

static const void *
reference(const ckpt_location *location, size_t *size)
{
    if (size)
        *size = location ? location->reference.length : 0;
    return location ? ckpt_buffer_text(&location->reference) : NULL;
}

static ckpt_scope
scope_of(uint32_t flags)
{
    return flags & CKPT_STATE_SHARED ? CKPT_SCOPE_SHARED : CKPT_SCOPE_EXCLUSIVE;
}

static ckpt_status
state_stream(ckpt_location *location, uint32_t flags, ckpt_stream **stream, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(stream);
    if (ckpt_begin_on(&frame, storage_of(location), NULL) && ckpt_need(&frame, stream) &&
        ckpt_check_flags(&frame, flags, CKPT_STATE_SHARED | CKPT_STATE_PACKED) &&
        ckpt_step(&frame, ckpt_stream_open(location, scope_of(flags), stream, &frame.error)) &&
        (flags & CKPT_STATE_PACKED))
        ckpt_stream_allow_packing(*stream);
    return ckpt_end(&frame, error);
}

static ckpt_status
metadata_stream(ckpt_location *location, ckpt_metadata **metadata, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(metadata);
    if (ckpt_begin_on(&frame, storage_of(location), NULL) && ckpt_need(&frame, metadata))
        frame.status = ckpt_metadata_open(location, metadata, &frame.error);
    return ckpt_end(&frame, error);
}

static int
can_duplicate(const ckpt_location *location, const ckpt_handle *handle, const ckpt_origin *origin)
{
    ckpt_frame frame;
    ckpt_resolver resolver;

    if (ckpt_begin_on(&frame, storage_of(location), NULL) && ckpt_need(&frame, handle) &&
        ckpt_take_origin(&frame, origin, &resolver))
        frame.status = ckpt_check_duplicable(location, handle, &resolver, NULL);
    return ckpt_end(&frame, NULL) == CKPT_OK;
}

static ckpt_status
duplicate(ckpt_location *location, ckpt_handle *handle, const ckpt_origin *origin, uint32_t flags,
          const ckpt_call *call, ckpt_handle **copy, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_resolver resolver;

    ckpt_clear_output(copy);
    if (ckpt_begin_on(&frame, storage_of(location), call) && ckpt_need(&frame, copy) &&
        ckpt_check_flags(&frame, flags, CKPT_STATE_SHARED | CKPT_NO_WAIT) &&
        ckpt_check_handles(&frame, &handle, 1, false) &&
        ckpt_take_origin(&frame, origin, &resolver))
        frame.status = ckpt_duplicate(location, scope_of(flags), handle, &resolver,
                                      !(flags & CKPT_NO_WAIT), &frame.deadline, copy, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
dispose_on_failure(ckpt_location *location, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(location), call))
        frame.status = ckpt_location_dispose(location, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
location_free(ckpt_location *location)
{
    if (!ckpt_is_inherited(storage_of(location)))
        ckpt_location_release(location);
}

const ckpt_location_api ckpt_location_table = {
    .size = sizeof ckpt_location_table,
    .version = 1,
    .id = id,
    .pointer = pointer,
    .reference = reference,
    .state_stream = state_stream,
    .metadata_stream = metadata_stream,
    .can_duplicate = can_duplicate,
    .duplicate = duplicate,
    .dispose_on_failure = dispose_on_failure,
    .free = location_free,
};
