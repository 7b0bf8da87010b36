/* The steps of a host that keeps task checkpoints. Where no version is given it is 1. */
#ifndef TEST_SUPPORT_TASKS_H
#define TEST_SUPPORT_TASKS_H

#include "bytes.h"

#define TASK "Partition 0"
#define OTHER_TASK "Partition 1"

enum { MANY_TASKS = 1000 };

/* start_manager() also registers TASK and OTHER_TASK. */
ckpt_tasks *open_manager(fixture *f, ckpt_storage *storage);
ckpt_tasks *start_manager(fixture *f, ckpt_storage *storage);

ckpt_task_checkpoint checkpoint_of(const char *task, uint64_t version, bytes data);
bytes data_of(ckpt_task_checkpoint checkpoint);
ckpt_status write_one(ckpt_tasks *tasks, ckpt_task_checkpoint checkpoint, ckpt_error **error);
void write_task(ckpt_tasks *tasks, const char *task, bytes data);

typedef struct reading {
    fixture *f;
    size_t visits;
    bool out_of_order;
    ckpt_storage *watched;
    uint64_t received_at_first_visit;
    ckpt_task_checkpoint found[MANY_TASKS]; /* `task` is NULL where none was found. */
} reading;

/* keep() is the visitor that fills in a reading. */
reading *new_reading(fixture *f);
void keep(void *context, size_t index, const ckpt_task_checkpoint *checkpoint);

ckpt_task_checkpoint read_task(fixture *f, ckpt_tasks *tasks, const char *task, uint64_t version);
void assert_last(fixture *f, ckpt_tasks *tasks, const char *task, bytes expected);
void assert_none(fixture *f, ckpt_tasks *tasks, const char *task);
void assert_read_refused(fixture *f, ckpt_tasks *tasks, const char *task, ckpt_status status);

#endif
