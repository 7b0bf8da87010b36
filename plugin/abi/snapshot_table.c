/* The table for cluster snapshots: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/tasks/snapshot.h"

static ckpt_status
restore_or_take(ckpt_storage *storage, const ckpt_snapshot_plan *plan, const ckpt_call *call,
                ckpt_snapshot **snapshot, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_snapshot_plan ours;

    ckpt_clear_output(snapshot);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, plan) &&
        ckpt_need(&frame, snapshot) &&
        ckpt_take_struct(&frame, "ckpt_snapshot_plan", plan,
                         CKPT_SIZE_THROUGH(ckpt_snapshot_plan, take), &ours, sizeof ours) &&
        ckpt_check_flags(&frame, ours.flags, CKPT_SNAPSHOT_RECOVERY_OFF))
        frame.status =
            ckpt_snapshot_restore_or_take(storage, &ours, &frame.deadline, snapshot, &frame.error);
    return ckpt_end(&frame, error);
}

static int32_t
action(const ckpt_snapshot *snapshot)
{
    return snapshot ? snapshot->action : CKPT_SNAPSHOT_SKIPPED;
}

static const char *
url(const ckpt_snapshot *snapshot)
{
    return snapshot ? snapshot->url : NULL;
}

static ckpt_status
snapshot_wait(ckpt_snapshot *snapshot, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, snapshot ? snapshot->storage : NULL, call))
        frame.status = ckpt_snapshot_wait(snapshot, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
snapshot_free(ckpt_snapshot *snapshot)
{
    if (snapshot && !ckpt_is_inherited(snapshot->storage))
        ckpt_snapshot_free(snapshot);
}

const ckpt_snapshot_api ckpt_snapshot_table = {
    .size = sizeof ckpt_snapshot_table,
    .version = 1,
    .restore_or_take = restore_or_take,
    .action = action,
    .url = url,
    .wait = snapshot_wait,
    .free = snapshot_free,
};
