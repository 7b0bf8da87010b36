/* The table for copies between storages: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "base/process.h"
#include "checkpoint/copy/copy.h"
#include "checkpoint/copy/overlap.h"
#include "checkpoint/copy/placement.h"
#include "checkpoint/copy/standby.h"
#include "checkpoint/copy/trim.h"
#include "objects/objects.h"
#include "transfer/copy.h"

#include <stdlib.h>

static ckpt_storage *
storage_of(const ckpt_completed *completed)
{
    return completed ? completed->resolver.storage : NULL;
}

/* The frame's storage is the target. */
static bool
begin_on_both(ckpt_frame *frame, ckpt_storage *source, ckpt_storage *target, const ckpt_call *call)
{
    return ckpt_begin_on(frame, source, NULL) && ckpt_begin_on(frame, target, call) &&
           (source != target ||
            ckpt_step(frame, ckpt_fail(&frame->error, CKPT_INVALID,
                                       "the target is the source's own storage")));
}

static ckpt_status
open_target(ckpt_storage *source, const ckpt_config *config, ckpt_storage **target,
            ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_config ours;

    ckpt_clear_output(target);
    if (!ckpt_begin_on(&frame, source, NULL) || !ckpt_need(&frame, config) ||
        !ckpt_need(&frame, target) ||
        !ckpt_take_struct(&frame, "ckpt_config", config,
                          CKPT_SIZE_THROUGH(ckpt_config, keys_context), &ours, sizeof ours))
        return ckpt_end(&frame, error);

    if (ckpt_process_exiting())
        frame.status = ckpt_fail(&frame.error, CKPT_CANCELLED, "the process is exiting");
    else
        frame.status = ckpt_storage_open_target(source, &ours, target, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
check_apart(ckpt_storage *source, ckpt_storage *target, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (begin_on_both(&frame, source, target, call))
        frame.status = ckpt_check_apart(source, target, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
locate_copy(const ckpt_completed *completed, ckpt_storage *target, int64_t id, const char *url,
            ckpt_place *place, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (begin_on_both(&frame, storage_of(completed), target, NULL) && ckpt_need(&frame, place) &&
        ckpt_check_size(&frame, "ckpt_place", place->size, CKPT_SIZE_THROUGH(ckpt_place, url)) &&
        ckpt_step(&frame, ckpt_place_copy(completed, target, id, url, &folder, &frame.error))) {
        place->offset = 0;
        place->is_packed = 0;
        if (!ckpt_text_copy(place->url, sizeof place->url, folder))
            frame.status = ckpt_fail(&frame.error, CKPT_TOO_LARGE, "the copy's URL is too long");
    }
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
mirror_copy(const ckpt_completed *completed, ckpt_storage *target, const char *url,
            const ckpt_call *call, ckpt_completed **copy, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_completed *made = NULL;

    if (begin_on_both(&frame, storage_of(completed), target, call))
        frame.status =
            ckpt_copy(completed, target, url, false, &frame.deadline, &made, &frame.error);
    if (copy)
        *copy = made;
    else
        ckpt_completed_release(made);
    return ckpt_end(&frame, error);
}

static ckpt_status
announce(const ckpt_completed *completed, ckpt_storage *target, const void *metadata, size_t size,
         const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char sha256[CKPT_SHA256_HEX];
    char *folder = NULL;

    if (begin_on_both(&frame, storage_of(completed), target, call) && ckpt_need(&frame, metadata) &&
        ckpt_step(&frame, ckpt_sha256_hex(metadata, size, sha256, &frame.error)) &&
        ckpt_step(&frame, ckpt_place_copy(completed, target, 0, NULL, &folder, &frame.error)))
        frame.status = ckpt_standby_announce(target, folder, completed->job, sha256,
                                             &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static bool
take_key(ckpt_frame *frame, const char *text, char **url)
{
    return ckpt_take_url(frame, text, url) &&
           ckpt_step(frame, ckpt_object_check_url(*url, &frame->error));
}

static ckpt_status
copy_missing(ckpt_storage *source, ckpt_storage *target, const char *const *sources,
             const char *const *targets, const uint64_t *least, const uint64_t *most, size_t count,
             int replaces, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (!begin_on_both(&frame, source, target, call) || count == 0 || !ckpt_need(&frame, sources) ||
        !ckpt_need(&frame, targets) || !ckpt_need(&frame, least) || !ckpt_need(&frame, most))
        return ckpt_end(&frame, error);

    ckpt_bulk_item *items = calloc(count, sizeof *items);
    if (!items)
        frame.status = ckpt_no_memory(&frame.error);
    for (size_t i = 0; items && frame.status == CKPT_OK && i < count; i++) {
        items[i].size = (ckpt_size_bounds){least[i], most[i]};
        if (take_key(&frame, sources[i], &items[i].source) &&
            take_key(&frame, targets[i], &items[i].target))
            frame.status = ckpt_object_check_target(items[i].target, &frame.error);
    }
    if (frame.status == CKPT_OK)
        frame.status = ckpt_bulk_relay(source->store, &target->uploader, items, count, replaces,
                                       &frame.deadline, &frame.error);
    ckpt_bulk_free(items, count);
    return ckpt_end(&frame, error);
}

static ckpt_status
retain(ckpt_storage *target, const char *job_url, const ckpt_mirror_retention *retention,
       const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_mirror_retention ours;
    char *job = NULL;

    if (ckpt_begin_on(&frame, target, call) && ckpt_need(&frame, retention) &&
        ckpt_take_struct(&frame, "ckpt_mirror_retention", retention,
                         CKPT_SIZE_THROUGH(ckpt_mirror_retention, heirs), &ours, sizeof ours) &&
        ckpt_take_url(&frame, job_url, &job))
        frame.status =
            ours.count > 0
                ? ckpt_standby_trim(target, job, &ours, &frame.deadline, &frame.error)
                : ckpt_fail(&frame.error, CKPT_INVALID, "at least one checkpoint must be kept");
    free(job);
    return ckpt_end(&frame, error);
}

const ckpt_mirror_api ckpt_mirror_table = {
    .size = sizeof ckpt_mirror_table,
    .version = 1,
    .open_target = open_target,
    .check_apart = check_apart,
    .locate_copy = locate_copy,
    .copy = mirror_copy,
    .announce = announce,
    .copy_missing = copy_missing,
    .retain = retain,
};
