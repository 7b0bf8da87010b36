#include "tree/commit.h"

#include "checkpoint/catalog/initialize.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/save/holder.h"

ckpt_status
ckpt_tree_claim(ckpt_tree_call *call, int64_t id, ckpt_location **location, ckpt_error **error)
{
    ckpt_storage *storage = call->storage;
    ckpt_status status =
        storage->initialized ? CKPT_OK : ckpt_storage_initialize(storage, call->deadline, error);

    if (status == CKPT_OK)
        status = id >= 0 ? ckpt_location_claim(storage, id, call->deadline, location, error)
                         : ckpt_location_claim_next(storage, call->deadline, location, error);
    if (status == CKPT_OK)
        ckpt_tree_enter_stage(call, CKPT_STAGE_CLAIMED, (*location)->resolver.folder, 0);
    return status;
}

ckpt_status
ckpt_tree_open_metadata(ckpt_location *location, ckpt_metadata **metadata, ckpt_error **error)
{
    ckpt_status status = ckpt_metadata_open(location, metadata, error);

    return status == CKPT_OK ? ckpt_metadata_declare(*metadata, NULL, NULL, 0, error) : status;
}

/* Settling and cleaning up go on after the call's own token is triggered. */
static ckpt_deadline
last_deadline(const ckpt_tree_call *call)
{
    return ckpt_deadline_after(call->limits->timeout_ms, call->limits->settle_cancel);
}

static void
enter_stage(ckpt_tree_call *call, int64_t stage)
{
    call->progress.stage = stage;
    if (call->tell_progress)
        call->tell_progress(call->context, &call->progress);
}

ckpt_status
ckpt_tree_commit(ckpt_tree_call *call, ckpt_metadata *metadata, ckpt_completed **completed,
                 ckpt_error **error)
{
    enter_stage(call, CKPT_STAGE_COMMITTING);

    ckpt_status status = ckpt_metadata_finalize(metadata, call->deadline, completed, error);
    for (uint64_t i = 0; status == CKPT_OUTCOME_UNKNOWN && i < call->limits->settle_attempts; i++) {
        const ckpt_deadline deadline = last_deadline(call);

        if (ckpt_deadline_check(&deadline, NULL) != CKPT_OK)
            break;
        status = ckpt_metadata_finalize(metadata, &deadline, completed, error);
    }
    return status;
}

static void
report_freed(void *context, const ckpt_finding *finding)
{
    const ckpt_tree_call *call = context;

    if (call->report && finding->is_garbage)
        call->report(call->context, finding);
}

void
ckpt_tree_clear_debris(const ckpt_tree_call *call, const ckpt_deadline *deadline)
{
    const ckpt_retention retention = {sizeof retention, .context = (void *)call,
                                      .report = report_freed};
    ckpt_error *ignored = NULL;

    ckpt_retain(call->storage, &retention, &(uint64_t){0}, deadline, &ignored);
    ckpt_error_free(ignored);
}

void
ckpt_tree_clean_up(ckpt_tree_call *call, ckpt_location *location, ckpt_status status,
                   bool clears_debris, ckpt_error **error)
{
    const char *pointer = location->resolver.folder;
    const ckpt_deadline deadline = last_deadline(call);
    ckpt_error *failure = NULL;

    if (status == CKPT_OUTCOME_UNKNOWN) {
        ckpt_error_append(
            error, "; its state was kept, and 'ckpt latest %s' tells if it is complete", pointer);
        return;
    }
    enter_stage(call, CKPT_STAGE_CLEANING_UP);
    status = ckpt_location_dispose(location, &deadline, &failure);

    /* After CKPT_CONFLICT another writer owns the location, so do not advise removing it. */
    if (status != CKPT_OK && status != CKPT_CONFLICT) {
        ckpt_error_append(error, "; cleaning up failed too (%s), so run 'ckpt rm %s'",
                          failure->message, pointer);
        enter_stage(call, CKPT_STAGE_LEFT_BEHIND);
    }
    ckpt_error_free(failure);
    if (status == CKPT_OK && clears_debris)
        ckpt_tree_clear_debris(call, &deadline);
}
