#include "abi/call.h"

#include "base/clock.h"
#include "checkpoint/catalog/completed.h"
#include "checkpoint/save/location.h"
#include "store/scheme.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_STRUCT = 8192 };

#define REFUSE(frame, ...) ckpt_step(frame, ckpt_fail(&(frame)->error, CKPT_INVALID, __VA_ARGS__))

void
ckpt_refuse_null(ckpt_frame *frame, const char *name)
{
    REFUSE(frame, "the argument '%s' is NULL", name);
}

bool
ckpt_check_flags(ckpt_frame *frame, uint64_t flags, uint64_t known)
{
    return (flags & ~known) == 0 || REFUSE(frame, "unknown flags 0x%" PRIx64, flags & ~known);
}

bool
ckpt_check_size(ckpt_frame *frame, const char *name, size_t size, size_t least)
{
    return (size >= least && size <= LARGEST_STRUCT) ||
           REFUSE(frame, "the %s has a size of %zu; set it to the struct's sizeof", name, size);
}

bool
ckpt_take_struct(ckpt_frame *frame, const char *name, const void *theirs, size_t least, void *ours,
                 size_t our_size)
{
    size_t size = *(const size_t *)theirs;

    memset(ours, 0, our_size);
    if (!ckpt_check_size(frame, name, size, least))
        return false;
    for (size_t i = our_size; i < size; i++) {
        if (((const char *)theirs)[i] != 0)
            return REFUSE(frame, "the %s sets a field that ckpt " PACKAGE_VERSION " does not know",
                          name);
    }
    memcpy(ours, theirs, ckpt_min(size, our_size));
    return true;
}

bool
ckpt_is_inherited(const ckpt_storage *storage)
{
    return storage && storage->process != getpid();
}

static bool
check_process(ckpt_frame *frame, const ckpt_storage *storage)
{
    return !ckpt_is_inherited(storage) ||
           REFUSE(frame, "this object was made before a fork; open a new storage in the child");
}

bool
ckpt_begin(ckpt_frame *frame, const ckpt_call *call)
{
    *frame = (ckpt_frame){.started_ms = ckpt_clock_ms()};
    if (!call)
        return true;
    if (!ckpt_take_struct(frame, "ckpt_call", call, CKPT_SIZE_THROUGH(ckpt_call, cancel),
                          &frame->call, sizeof frame->call))
        return false;
    frame->deadline = ckpt_deadline_after(frame->call.timeout_ms, frame->call.cancel);
    return true;
}

bool
ckpt_should_repeat(ckpt_frame *frame)
{
    ckpt_call *call = &frame->call;

    if (frame->status != CKPT_OUTCOME_UNKNOWN || call->settle_attempts == 0 ||
        ckpt_deadline_check(&(ckpt_deadline){.cancel = call->settle_cancel}, NULL) != CKPT_OK)
        return false;
    call->settle_attempts--;
    frame->deadline = ckpt_deadline_after(call->timeout_ms, call->settle_cancel);
    ckpt_error_clear(&frame->error);
    return true;
}

static bool
use_storage(ckpt_frame *frame, ckpt_storage *storage)
{
    if (!check_process(frame, storage))
        return false;
    frame->storage = storage;
    return true;
}

bool
ckpt_begin_on(ckpt_frame *frame, ckpt_storage *storage, const ckpt_call *call)
{
    return ckpt_begin(frame, call) && (storage || REFUSE(frame, "the object to work on is NULL")) &&
           use_storage(frame, storage);
}

ckpt_status
ckpt_end(ckpt_frame *frame, ckpt_error **error)
{
    if (frame->status == CKPT_OK || !error) {
        ckpt_error_free(frame->error);
        return frame->status;
    }
    if (frame->storage && frame->status == CKPT_TIMED_OUT)
        ckpt_observer_explain(&frame->storage->observer, frame->started_ms, &frame->error);
    *error = frame->error;
    return frame->status;
}

bool
ckpt_take_origin(ckpt_frame *frame, const ckpt_origin *origin, ckpt_resolver *resolver)
{
    ckpt_origin ours;

    if (!ckpt_need(frame, origin) ||
        !ckpt_take_struct(frame, "ckpt_origin", origin, CKPT_SIZE_THROUGH(ckpt_origin, storage),
                          &ours, sizeof ours))
        return false;
    if (!!ours.location + !!ours.completed + !!ours.storage != 1)
        return REFUSE(frame,
                      "an origin is one of a location, a completed checkpoint and a storage");
    *resolver = ours.location    ? ours.location->resolver
                : ours.completed ? ours.completed->resolver
                                 : ckpt_resolver_of_job(ours.storage);
    return use_storage(frame, resolver->storage);
}

bool
ckpt_take_url(ckpt_frame *frame, const char *text, char **url)
{
    return (text || REFUSE(frame, "a URL is NULL")) &&
           ckpt_step(frame, ckpt_url_parse(text, url, &frame->error));
}

bool
ckpt_take_sink(ckpt_frame *frame, const ckpt_sink *theirs, ckpt_sink *ours)
{
    return (theirs || REFUSE(frame, "the sink is NULL")) &&
           ckpt_take_struct(frame, "ckpt_sink", theirs, CKPT_SIZE_THROUGH(ckpt_sink, close), ours,
                            sizeof *ours) &&
           (ours->open || REFUSE(frame, "the sink has no open function"));
}

bool
ckpt_check_handles(ckpt_frame *frame, ckpt_handle *const *handles, size_t count, bool allow_null)
{
    const ckpt_storage *checked = NULL;

    if (count > 0 && !ckpt_need(frame, handles))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!handles[i] && !allow_null)
            return REFUSE(frame, "handle %zu is NULL", i);
        if (handles[i] && handles[i]->storage != checked &&
            !check_process(frame, checked = handles[i]->storage))
            return false;
    }
    return true;
}
