/* The table for storages: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "base/process.h"
#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/catalog/initialize.h"
#include "checkpoint/catalog/one_job.h"
#include "checkpoint/collect/collect.h"
#include "checkpoint/collect/prune.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/collect/steady.h"
#include "checkpoint/collect/usage.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/sound.h"
#include "checkpoint/save/acquire.h"
#include "checkpoint/save/holder.h"
#include "checkpoint/save/stream.h"

#include <stdlib.h>
#include <string.h>

static ckpt_status
storage_open(const ckpt_config *config, ckpt_storage **storage, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_config ours;

    ckpt_clear_output(storage);
    if (!ckpt_begin(&frame, NULL) || !ckpt_need(&frame, config) || !ckpt_need(&frame, storage) ||
        !ckpt_take_struct(&frame, "ckpt_config", config,
                          CKPT_SIZE_THROUGH(ckpt_config, keys_context), &ours, sizeof ours))
        return ckpt_end(&frame, error);

    if (ckpt_process_exiting())
        frame.status = ckpt_fail(&frame.error, CKPT_CANCELLED, "the process is exiting");
    else
        frame.status = ckpt_storage_open(&ours, storage, &frame.error);
    return ckpt_end(&frame, error);
}

static void
storage_close(ckpt_storage *storage)
{
    if (!storage || ckpt_is_inherited(storage))
        return;
    ckpt_steady_close(storage);
    ckpt_storage_release(storage);
}

static ckpt_status
initialize(ckpt_storage *storage, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage, call))
        frame.status = ckpt_storage_initialize(storage, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

/* A host that both chooses the base and calls `retain` knows what it gives up, so it pins nothing.
 */
static ckpt_status
end_claim(ckpt_frame *frame, ckpt_location **location, ckpt_error **error)
{
    if (frame->status == CKPT_OK)
        ckpt_location_publish_pins(*location);
    return ckpt_end(frame, error);
}

static ckpt_status
checkpoint_location(ckpt_storage *storage, int64_t id, const ckpt_call *call,
                    ckpt_location **location, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(location);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, location))
        frame.status = ckpt_location_claim(storage, id, &frame.deadline, location, &frame.error);
    return end_claim(&frame, location, error);
}

static ckpt_status
next_location(ckpt_storage *storage, const ckpt_call *call, ckpt_location **location,
              ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(location);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, location))
        frame.status = ckpt_location_claim_next(storage, &frame.deadline, location, &frame.error);
    return end_claim(&frame, location, error);
}

static ckpt_status
savepoint_location(ckpt_storage *storage, int64_t id, const char *folder, const ckpt_call *call,
                   ckpt_location **location, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(location);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, location))
        frame.status = ckpt_location_for_savepoint(storage, id, folder, &frame.deadline, location,
                                                   &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
task_owned_stream(ckpt_storage *storage, ckpt_stream **stream, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(stream);
    if (ckpt_begin_on(&frame, storage, NULL) && ckpt_need(&frame, stream))
        frame.status = ckpt_stream_open_task_owned(storage, stream, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
location_from_reference(ckpt_storage *storage, int64_t id, const void *reference, size_t size,
                        ckpt_location **location, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(location);
    if (ckpt_begin_on(&frame, storage, NULL) && ckpt_need(&frame, location) &&
        (size == 0 || ckpt_need(&frame, reference)))
        frame.status =
            ckpt_location_from_reference(storage, id, reference, size, location, &frame.error);
    return ckpt_end(&frame, error);
}

static bool
take_pointer(ckpt_frame *frame, const char *pointer, char **folder)
{
    return ckpt_need(frame, pointer) &&
           ckpt_step(frame, ckpt_pointer_parse(pointer, folder, &frame->error));
}

/* A NULL `url` means the storage's own job. */
static bool
take_url(ckpt_frame *frame, const char *url, char **folder)
{
    const char *job = frame->storage->job_url;

    return take_pointer(frame, url ? url : job ? job : CKPT_NO_POINTER, folder);
}

static ckpt_status
resolve(ckpt_storage *storage, const char *pointer, const ckpt_call *call,
        ckpt_completed **completed, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    ckpt_clear_output(completed);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, completed) &&
        take_pointer(&frame, pointer, &folder))
        frame.status =
            ckpt_completed_open(storage, folder, &frame.deadline, completed, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static bool
is_own_job(const ckpt_storage *storage, const char *folder)
{
    return storage->job_id && storage->job_url && ckpt_url_equal(folder, storage->job_url);
}

static ckpt_status
latest(ckpt_storage *storage, const char *url, const ckpt_call *call, ckpt_completed **completed,
       ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    ckpt_clear_output(completed);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, completed) &&
        take_url(&frame, url, &folder)) {
        const ckpt_search search = {&folder, 1, .may_descend = url && !is_own_job(storage, folder)};

        frame.status = ckpt_latest(storage, &search, &frame.deadline, completed, &frame.error);
    }
    free(folder);
    return ckpt_end(&frame, error);
}

/* With no roots, the search is of the storage's own job. */
static bool
take_roots(ckpt_frame *frame, const ckpt_query *query, ckpt_search *search)
{
    size_t count = ckpt_max(query->root_count, 1);

    if (query->root_count > 0 && !ckpt_need(frame, query->roots))
        return false;
    if (!(search->roots = (char **)calloc(count, sizeof *search->roots)))
        return ckpt_step(frame, ckpt_no_memory(&frame->error));
    search->root_count = count;
    if (query->root_count == 0)
        return take_url(frame, NULL, search->roots);
    for (size_t i = 0; i < count; i++) {
        if (!take_pointer(frame, query->roots[i], &search->roots[i]))
            return false;
    }
    search->may_descend = true;
    return true;
}

static bool
is_one_job(const ckpt_query *query)
{
    return (query->flags & CKPT_QUERY_ONE_JOB) && query->root_count <= 1;
}

static ckpt_status
find_latest(ckpt_storage *storage, const ckpt_query *query, const ckpt_call *call,
            ckpt_completed **completed, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_query ours;
    ckpt_search search = {0};

    ckpt_clear_output(completed);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, query) &&
        ckpt_need(&frame, completed) &&
        ckpt_take_struct(&frame, "ckpt_query", query, CKPT_SIZE_THROUGH(ckpt_query, references),
                         &ours, sizeof ours) &&
        ckpt_check_flags(&frame, ours.flags,
                         is_one_job(&ours) ? CKPT_QUERY_ONE_JOB
                                           : CKPT_QUERY_SAVEPOINTS | CKPT_QUERY_SOUND) &&
        take_roots(&frame, &ours, &search)) {
        search.check = ours.flags & CKPT_QUERY_SOUND ? ckpt_check_candidate : NULL;
        search.query = is_one_job(&ours) ? NULL : &ours;
        frame.status =
            is_one_job(&ours)
                ? ckpt_latest_of_one_job(storage, &search, &frame.deadline, completed,
                                         &(bool){false}, &frame.error)
                : ckpt_latest(storage, &search, &frame.deadline, completed, &frame.error);
    }
    for (size_t i = 0; i < search.root_count; i++)
        free(search.roots[i]);
    free((void *)search.roots);
    return ckpt_end(&frame, error);
}

static ckpt_status
list(ckpt_storage *storage, const char *url, ckpt_checkpoint_fn visit, void *context,
     const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, visit) &&
        (url || storage->job_url) && take_url(&frame, url, &folder))
        frame.status =
            ckpt_list_checkpoints(storage, folder, visit, context, &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
list_opened(ckpt_storage *storage, const char *url, ckpt_opened_fn visit, void *context,
            const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, visit) &&
        (url || storage->job_url) && take_url(&frame, url, &folder))
        frame.status =
            ckpt_list_opened(storage, folder, visit, context, &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

/* Disposes and frees `folder` unless it is NULL, then ends the call. */
static ckpt_status
end_with_dispose(ckpt_frame *frame, char *folder, uint64_t *removed, ckpt_error **error)
{
    uint64_t count = 0;

    if (folder)
        frame->status = ckpt_dispose(frame->storage, folder, &(ckpt_disposal){0}, &count,
                                     &frame->deadline, &frame->error);
    if (removed)
        *removed = count;
    free(folder);
    return ckpt_end(frame, error);
}

static ckpt_status
dispose(ckpt_storage *storage, const char *pointer, const ckpt_call *call, uint64_t *removed,
        ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, pointer) &&
        strcmp(pointer, CKPT_NO_POINTER) != 0)
        take_pointer(&frame, pointer, &folder);
    return end_with_dispose(&frame, folder, removed, error);
}

static ckpt_status
dispose_id(ckpt_storage *storage, int64_t id, const ckpt_call *call, uint64_t *removed,
           ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) &&
        ckpt_step(&frame, ckpt_check_id(id, &frame.error)) && storage->job_url &&
        !(folder = ckpt_checkpoint_url(storage->job_url, id)))
        frame.status = ckpt_no_memory(&frame.error);
    return end_with_dispose(&frame, folder, removed, error);
}

static ckpt_status
collect(ckpt_storage *storage, const char *url, const ckpt_collection *collection,
        const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_collection ours;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, collection) &&
        ckpt_take_struct(&frame, "ckpt_collection", collection,
                         CKPT_SIZE_THROUGH(ckpt_collection, report), &ours, sizeof ours) &&
        ckpt_check_flags(&frame, ours.flags, CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE) &&
        (url || storage->checkpoint_url) &&
        ckpt_take_url(&frame, url ? url : storage->checkpoint_url, &folder))
        frame.status = ckpt_collect(storage, folder, &ours, &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
prune(ckpt_storage *storage, const char *url, const ckpt_collection *collection, uint64_t keep,
      const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_collection ours;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, collection) &&
        ckpt_take_struct(&frame, "ckpt_collection", collection,
                         CKPT_SIZE_THROUGH(ckpt_collection, report), &ours, sizeof ours) &&
        ckpt_check_flags(&frame, ours.flags, CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE) &&
        ckpt_take_url(&frame, url, &folder))
        frame.status = ckpt_prune(storage, folder, &ours, keep, &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
measure_usage(ckpt_storage *storage, const char *url, const ckpt_usage *usage,
              const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_usage ours;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, usage) &&
        ckpt_take_struct(&frame, "ckpt_usage", usage, CKPT_SIZE_THROUGH(ckpt_usage, references),
                         &ours, sizeof ours) &&
        ckpt_need(&frame, usage->visit) &&
        ckpt_check_flags(&frame, ours.flags, CKPT_USAGE_NO_UPLOADS) &&
        (url || storage->checkpoint_url) &&
        ckpt_take_url(&frame, url ? url : storage->checkpoint_url, &folder))
        frame.status = ckpt_measure_usage(storage, folder, &ours, &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
describe(ckpt_storage *storage, const char *text, ckpt_setting_fn visit, void *context,
         ckpt_error **error)
{
    ckpt_frame frame;
    char *url = NULL;

    if (ckpt_begin_on(&frame, storage, NULL) && ckpt_need(&frame, visit) &&
        ckpt_take_url(&frame, text, &url))
        frame.status = ckpt_store_describe(storage->store, url, visit, context, &frame.error);
    free(url);
    return ckpt_end(&frame, error);
}

static void
counters(ckpt_storage *storage, ckpt_counters *theirs)
{
    if (!storage || !theirs)
        return;

    ckpt_counters ours = ckpt_observer_counters(&storage->observer);
    ours.size = theirs->size;
    memcpy(theirs, &ours, ckpt_min(theirs->size, sizeof ours));
}

static uint64_t
inline_limit(const ckpt_storage *storage)
{
    return storage ? ckpt_storage_inline_limit(storage) : 0;
}

static uint64_t
checksum_block(const ckpt_storage *storage)
{
    return storage ? storage->options.checksum_block_bytes : 0;
}

static ckpt_status
acquire(ckpt_storage *storage, const ckpt_call *call, uint64_t *epoch, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(epoch);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, epoch))
        frame.status = ckpt_acquire_job(storage, &frame.deadline, epoch, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
retain(ckpt_storage *storage, const ckpt_retention *retention, const ckpt_call *call,
       ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_retention ours;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, retention) &&
        ckpt_take_struct(&frame, "ckpt_retention", retention,
                         CKPT_SIZE_THROUGH(ckpt_retention, report), &ours, sizeof ours))
        frame.status = ckpt_retain(storage, &ours, &(uint64_t){0}, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
session_keys(ckpt_storage *storage, ckpt_session_keys_fn take, void *context, const ckpt_call *call,
             ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, take))
        frame.status =
            ckpt_store_session_keys(storage->store, take, context, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

const ckpt_storage_api ckpt_storage_table = {
    .size = sizeof ckpt_storage_table,
    .version = 9,
    .open = storage_open,
    .close = storage_close,
    .initialize = initialize,
    .checkpoint_location = checkpoint_location,
    .next_location = next_location,
    .savepoint_location = savepoint_location,
    .location_from_reference = location_from_reference,
    .task_owned_stream = task_owned_stream,
    .resolve = resolve,
    .latest = latest,
    .list = list,
    .dispose = dispose,
    .dispose_id = dispose_id,
    .collect = collect,
    .describe = describe,
    .counters = counters,
    .inline_limit = inline_limit,
    .acquire = acquire,
    .retain = retain,
    .session_keys = session_keys,
    .checksum_block = checksum_block,
    .prune = prune,
    .usage = measure_usage,
    .find_latest = find_latest,
    .list_opened = list_opened,
};
