#include "tasks.h"

#include <inttypes.h>
#include <string.h>

#include "actors.h"
#include "inspector.h"

enum { TASKS = 2 };

static const char *const NAMES[TASKS] = {"source", "sink"};

typedef struct record {
    uint64_t epoch;
    uint64_t serial; /* Counts from 1. */
} record;

static record stored[TASKS];

void
tasks_begin(void)
{
    memset(stored, 0, sizeof stored);
}

static ckpt_tasks *
open_tasks(ckpt_storage *storage)
{
    ckpt_tasks *tasks = NULL;

    if (ckpt->tasks->open(storage, &tasks, NULL) != CKPT_OK)
        violation("task checkpoints cannot be opened");
    for (size_t i = 0; i < TASKS; i++)
        ckpt->tasks->register_task(tasks, NAMES[i], NULL);
    ckpt->tasks->start(tasks, NULL);
    return tasks;
}

static void
note_stored(void *context, size_t index, const ckpt_task_checkpoint *checkpoint)
{
    record found = {0};

    (void)context;
    if (checkpoint)
        memcpy(&found, checkpoint->data, sizeof found);
    if (found.serial == stored[index].serial)
        return;
    if (!checkpoint)
        violation("the checkpoint of the task '%s' has vanished", NAMES[index]);
    if (found.epoch < ledger_owner(0))
        violation("fencing: the superseded epoch %" PRIu64 " has stored a task checkpoint",
                  found.epoch);
    stored[index] = found;
}

void
check_task_checkpoints(void)
{
    ckpt_tasks *tasks = open_tasks(inspector());

    if (ckpt->tasks->read_last(tasks, NAMES, TASKS, 0, note_stored, NULL, NULL, NULL) != CKPT_OK)
        violation("the task checkpoints cannot be read");
    ckpt->tasks->free(tasks);
}

static void
write_tasks(actor *self, int job)
{
    static uint64_t serial;
    ckpt_tasks *tasks = open_tasks(self->storage);

    for (uint64_t writes = 1 + random_below(3); writes > 0; writes--) {
        record value = {self->epoch, ++serial};
        const ckpt_task_checkpoint checkpoint = {sizeof checkpoint, NAMES[random_below(TASKS)],
                                                 .data = &value, .length = sizeof value};
        const ckpt_task_checkpoint *list = &checkpoint;
        bool is_superseded = self->epoch < ledger_owner(job);
        ckpt_status status =
            ckpt->tasks->write(tasks, &list, 1, maybe_deadline(&(ckpt_call){0}), NULL);

        note_result(self, "writes the task", checkpoint.task, is_superseded, status);
        totals.tasks += status == CKPT_OK;
        random_pause();
    }
    ckpt->tasks->free(tasks);
}

void
play_task_writer(actor *self)
{
    play_rounds(self, write_tasks, 10);
}
