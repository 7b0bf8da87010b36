/* The table for completed checkpoints: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/catalog/completed.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/copy/copy.h"
#include "checkpoint/copy/placement.h"

#include <stdlib.h>
#include <string.h>

static ckpt_storage *
storage_of(const ckpt_completed *completed)
{
    return completed ? completed->resolver.storage : NULL;
}

static const ckpt_checkpoint_info *
info(const ckpt_completed *completed)
{
    return completed ? &completed->info : NULL;
}

static ckpt_status
metadata(const ckpt_completed *completed, ckpt_handle **handle, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(handle);
    if (!ckpt_begin_on(&frame, storage_of(completed), NULL) || !ckpt_need(&frame, handle))
        return ckpt_end(&frame, error);

    if (completed->stored.content)
        *handle = ckpt_handle_retain(completed->stored.content);
    else
        frame.status = ckpt_completed_metadata(completed, handle, &frame.error);
    return ckpt_end(&frame, error);
}

static size_t
handle_count(const ckpt_completed *completed)
{
    return completed ? completed->stored.manifest.references.count : 0;
}

static ckpt_status
handle_at(const ckpt_completed *completed, size_t index, ckpt_handle **handle, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(handle);
    if (!ckpt_begin_on(&frame, storage_of(completed), NULL) || !ckpt_need(&frame, handle))
        return ckpt_end(&frame, error);

    if (index < handle_count(completed))
        *handle = ckpt_handle_retain(completed->stored.manifest.references.items[index].handle);
    else
        frame.status = ckpt_fail(&frame.error, CKPT_INVALID, "there is no handle %zu of %zu", index,
                                 handle_count(completed));
    return ckpt_end(&frame, error);
}

static ckpt_status
retain(ckpt_completed *completed, uint64_t count, const ckpt_call *call, uint64_t *disposed,
       ckpt_error **error)
{
    ckpt_frame frame;
    uint64_t gone = 0;

    if (ckpt_begin_on(&frame, storage_of(completed), call))
        frame.status =
            count > 0
                ? ckpt_retain(frame.storage, &(ckpt_retention){.newest = completed, .count = count},
                              &gone, &frame.deadline, &frame.error)
                : ckpt_fail(&frame.error, CKPT_INVALID, "at least one checkpoint must be kept");
    if (disposed)
        *disposed = gone;
    return ckpt_end(&frame, error);
}

static ckpt_status
dispose(ckpt_completed *completed, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(completed), call) && completed->resolver.folder)
        frame.status = ckpt_dispose(frame.storage, completed->resolver.folder, &(ckpt_disposal){0},
                                    &(uint64_t){0}, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
completed_free(ckpt_completed *completed)
{
    if (!ckpt_is_inherited(storage_of(completed)))
        ckpt_completed_release(completed);
}

static ckpt_status
completed_copy(const ckpt_completed *completed, const char *url, uint32_t flags,
               const ckpt_call *call, ckpt_completed **copy, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_completed *made = NULL;

    if (ckpt_begin_on(&frame, storage_of(completed), call) && ckpt_need(&frame, url) &&
        ckpt_check_flags(&frame, flags, CKPT_COPY_DEEP | CKPT_COPY_SHALLOW))
        frame.status = ckpt_copy(completed, frame.storage, url, flags == CKPT_COPY_SHALLOW,
                                 &frame.deadline, &made, &frame.error);
    if (copy)
        *copy = made;
    else
        ckpt_completed_release(made);
    return ckpt_end(&frame, error);
}

static ckpt_status
locate_copy(const ckpt_completed *completed, int64_t id, const char *url, ckpt_place *place,
            ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage_of(completed), NULL) && ckpt_need(&frame, url) &&
        ckpt_need(&frame, place) &&
        ckpt_check_size(&frame, "ckpt_place", place->size, CKPT_SIZE_THROUGH(ckpt_place, url)) &&
        ckpt_step(&frame,
                  ckpt_place_copy(completed, frame.storage, id, url, &folder, &frame.error))) {
        place->offset = 0;
        place->is_packed = 0;
        if (!ckpt_text_copy(place->url, sizeof place->url, folder))
            frame.status = ckpt_fail(&frame.error, CKPT_TOO_LARGE, "the copy's URL is too long");
    }
    free(folder);
    return ckpt_end(&frame, error);
}

static const char *
metadata_sha256(const ckpt_completed *completed)
{
    const char *hex = completed ? completed->stored.manifest.metadata_sha256 : "";

    return strspn(hex, "0123456789abcdef") == CKPT_SHA256_HEX - 1 ? hex : NULL;
}

const ckpt_completed_api ckpt_completed_table = {
    .size = sizeof ckpt_completed_table,
    .version = 2,
    .info = info,
    .metadata = metadata,
    .handle_count = handle_count,
    .handle_at = handle_at,
    .retain = retain,
    .dispose = dispose,
    .copy = completed_copy,
    .locate_copy = locate_copy,
    .free = completed_free,
    .metadata_sha256 = metadata_sha256,
};
