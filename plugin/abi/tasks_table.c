/* The table for task checkpoints: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/tasks/tasks.h"
#include "checkpoint/tasks/write.h"

#include <stdlib.h>

static ckpt_storage *
storage_of(const ckpt_tasks *tasks)
{
    return tasks ? tasks->storage : NULL;
}

static ckpt_status
tasks_open(ckpt_storage *storage, ckpt_tasks **tasks, ckpt_error **error)
{
    ckpt_frame frame;

    ckpt_clear_output(tasks);
    if (ckpt_begin_on(&frame, storage, NULL) && ckpt_need(&frame, tasks))
        frame.status = ckpt_tasks_open(storage, tasks, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
create_resources(ckpt_tasks *tasks, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(tasks), call))
        frame.status = ckpt_tasks_create_resources(tasks, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
register_task(ckpt_tasks *tasks, const char *task, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(tasks), NULL) && ckpt_need(&frame, task))
        frame.status = ckpt_tasks_register(tasks, task, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
start(ckpt_tasks *tasks, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(tasks), NULL))
        tasks->started = true;
    return ckpt_end(&frame, error);
}

static bool
take_checkpoint(ckpt_frame *frame, const ckpt_task_checkpoint *checkpoint,
                ckpt_task_checkpoint *ours)
{
    return ckpt_need(frame, checkpoint) &&
           ckpt_take_struct(frame, "ckpt_task_checkpoint", checkpoint,
                            CKPT_SIZE_THROUGH(ckpt_task_checkpoint, time_ms), ours, sizeof *ours) &&
           (checkpoint->length == 0 || ckpt_need(frame, checkpoint->data));
}

static void
write_and_settle(ckpt_frame *frame, ckpt_tasks *tasks, const ckpt_task_checkpoint *checkpoints,
                 size_t count)
{
    frame->status = ckpt_tasks_write(tasks, checkpoints, count, &frame->deadline, &frame->error);
    while (ckpt_should_repeat(frame)) {
        frame->status =
            ckpt_tasks_write(tasks, checkpoints, count, &frame->deadline, &frame->error);

        /* A retry is a new write, so its failure does not prove that the first stored nothing. */
        if (frame->status != CKPT_OK && frame->status != CKPT_OUTCOME_UNKNOWN)
            frame->status = ckpt_error_wrap(&frame->error, CKPT_OUTCOME_UNKNOWN,
                                            "it is not known which task checkpoints are stored");
    }
}

static ckpt_status
tasks_write(ckpt_tasks *tasks, const ckpt_task_checkpoint *const *checkpoints, size_t count,
            const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (!ckpt_begin_on(&frame, storage_of(tasks), call) || count == 0 ||
        !ckpt_need(&frame, checkpoints))
        return ckpt_end(&frame, error);

    ckpt_task_checkpoint *ours = calloc(count, sizeof *ours);
    size_t taken = 0;
    while (ours && taken < count && take_checkpoint(&frame, checkpoints[taken], &ours[taken]))
        taken++;
    if (!ours)
        frame.status = ckpt_no_memory(&frame.error);
    else if (taken == count)
        write_and_settle(&frame, tasks, ours, count);
    free(ours);
    return ckpt_end(&frame, error);
}

static ckpt_status
read_last(ckpt_tasks *tasks, const char *const *names, size_t count, uint64_t version,
          ckpt_task_fn visit, void *context, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(tasks), call) && count > 0 && ckpt_need(&frame, names) &&
        ckpt_need(&frame, visit))
        frame.status = ckpt_tasks_read(tasks, names, count, version, visit, context,
                                       &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
stop(ckpt_tasks *tasks)
{
    if (tasks)
        tasks->started = false;
}

static ckpt_status
clear(ckpt_tasks *tasks, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(tasks), call))
        frame.status = ckpt_tasks_clear(tasks, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static void
tasks_free(ckpt_tasks *tasks)
{
    if (tasks && !ckpt_is_inherited(tasks->storage))
        ckpt_tasks_free(tasks);
}

const ckpt_tasks_api ckpt_tasks_table = {
    .size = sizeof ckpt_tasks_table,
    .version = 2,
    .open = tasks_open,
    .create_resources = create_resources,
    .register_task = register_task,
    .start = start,
    .write = tasks_write,
    .read_last = read_last,
    .stop = stop,
    .clear = clear,
    .free = tasks_free,
};
