/* Writes task checkpoints, many at a time. tasks.h explains the conditions and the fencing. */
#ifndef CKPT_CHECKPOINT_TASKS_WRITE_H
#define CKPT_CHECKPOINT_TASKS_WRITE_H

#include "checkpoint/tasks/tasks.h"

ckpt_status ckpt_tasks_write(ckpt_tasks *tasks, const ckpt_task_checkpoint *checkpoints,
                             size_t count, const ckpt_deadline *deadline, ckpt_error **error);

#endif
