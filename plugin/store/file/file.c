#include "store/file/file.h"

#include "base/text.h"
#include "store/file/task.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

static ckpt_status
collect(void *buffer, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)position;
    ckpt_buffer_add(buffer, data, size);
    return ckpt_buffer_check(buffer, error);
}

static ckpt_status
apply(ckpt_file_task *task)
{
    ckpt_op *op = task->op;

    if (!ckpt_text_copy(task->folder, sizeof task->folder, task->path))
        return ckpt_fail(&op->error, CKPT_INVALID, "the path is too long");
    char *slash = strrchr(task->folder, '/');
    if (slash)
        slash[1] = '\0';

    switch (op->kind) {
    case CKPT_OP_STAT:
        if (ckpt_file_read(task, task->path, 0, 0, collect, NULL) == CKPT_OK && op->settles_doubt)
            return ckpt_file_sync_name(task);
        return ckpt_op_status(op);
    case CKPT_OP_FETCH:
        return ckpt_file_read(task, task->path, 0, op->length, collect, &op->data);
    case CKPT_OP_READ:
        return ckpt_file_read(task, task->path, op->offset, op->length, op->consume, op->context);
    case CKPT_OP_LIST:
    case CKPT_OP_UPLOAD_LIST:
        return ckpt_file_list(task);
    case CKPT_OP_DELETE:
        return ckpt_file_delete(task);
    case CKPT_OP_REMOVE_FOLDERS:
        return ckpt_file_remove_folders(task);
    default:
        return ckpt_file_write(task);
    }
}

static void
run(void *context)
{
    ckpt_file_task *task = context;
    ckpt_op *op = task->op;

    task->observer->requests++;
    ckpt_log(task->observer, CKPT_LOG_TRACE, "%s %s", ckpt_op_activity(op), op->url);
    if (ckpt_file_check(task) == CKPT_OK)
        apply(task);
    free(task);
    ckpt_op_complete(op);
}

static ckpt_status
open_files(const ckpt_backend_services *services, void **state, ckpt_error **error)
{
    if (!(*state = malloc(sizeof *services)))
        return ckpt_no_memory(error);
    memcpy(*state, services, sizeof *services);
    return CKPT_OK;
}

static void
submit(void *state, ckpt_op *op)
{
    const ckpt_backend_services *services = state;
    ckpt_file_task *task = malloc(sizeof *task);

    if (!task) {
        (void)ckpt_no_memory(&op->error);
        ckpt_op_complete(op);
        return;
    }
    task->work = (ckpt_work){.run = run, .context = task};
    task->observer = services->observer;
    task->op = op;
    task->path = ckpt_url_place(op->url);
    ckpt_workers_post(services->workers, &task->work, op->delay_ms);
}

/* Labels are extended attributes, which some file systems lack. */
static ckpt_traits
traits(const char *url)
{
    (void)url;
    return (ckpt_traits){
        .conditional_writes = true, .batch_delete = true, .server_side_copy = true};
}

const ckpt_backend ckpt_file_backend = {
    .schemes = (const char *const[]){"file", NULL},
    .open = open_files,
    .submit = submit,
    .traits = traits,
    .close = free,
};
