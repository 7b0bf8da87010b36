/* Binds the `tasks` table. */
#include "binding.h"

#include <stdlib.h>

/* Also starts the manager: Java's Tasks has no separate start or stop. */
METHOD(jlong, openTasks, jlong storage)
{
    ckpt_tasks *tasks = NULL;
    ckpt_error *error = NULL;

    if (TRY(&error, tasks->open, pointer_of(storage), &tasks) && TRY(&error, tasks->start, tasks))
        return address_of(tasks);
    ckpt->tasks->free(tasks);
    return 0;
}

METHOD(void, createTaskResources, jlong tasks)
{
    ckpt_error *error = NULL;

    (void)TRY(&error, tasks->create_resources, pointer_of(tasks), NULL);
}

METHOD(void, registerTask, jlong tasks, jbyteArray task)
{
    char *name = binding_text(env, task);
    ckpt_error *error = NULL;

    (void)TRY(&error, tasks->register_task, pointer_of(tasks), name);
    free(name);
}

METHOD(void, writeTask, jlong tasks, jbyteArray task, jlong version, jbyteArray data)
{
    size_t length = (size_t)(*env)->GetArrayLength(env, data);
    char *name = binding_text(env, task);
    char *bytes = binding_text(env, data);
    const ckpt_task_checkpoint checkpoint = {
        sizeof checkpoint, name, (uint64_t)version, bytes, length, 0};
    const ckpt_task_checkpoint *const one[] = {&checkpoint};
    ckpt_error *error = NULL;

    (void)TRY(&error, tasks->write, pointer_of(tasks), one, 1, SETTLING_CALL(0));
    free(name);
    free(bytes);
}

typedef struct reading {
    JNIEnv *env;
    jbyteArray data;
    jlong time_ms;
} reading;

static void
keep_checkpoint(void *context, size_t index, const ckpt_task_checkpoint *checkpoint)
{
    reading *found = context;
    (void)index;

    if (checkpoint != NULL) {
        found->data = binding_bytes(found->env, checkpoint->data, checkpoint->length);
        found->time_ms = checkpoint->time_ms;
    }
}

METHOD(jbyteArray, readTask, jlong tasks, jbyteArray task, jlong version, jlongArray time_ms)
{
    char *name = binding_text(env, task);
    const char *const one[] = {name};
    reading found = {env, NULL, 0};
    ckpt_error *error = NULL;

    if (TRY(&error, tasks->read_last, pointer_of(tasks), one, 1, (uint64_t)version, keep_checkpoint,
            &found, NULL) &&
        found.data != NULL)
        (*env)->SetLongArrayRegion(env, time_ms, 0, 1, &found.time_ms);
    free(name);
    return found.data;
}

METHOD(void, clearTasks, jlong tasks)
{
    ckpt_error *error = NULL;

    (void)TRY(&error, tasks->clear, pointer_of(tasks), NULL);
}

METHOD(void, freeTasks, jlong tasks)
{
    ckpt->tasks->free(pointer_of(tasks));
}
