/* Carries out one operation on files. */
#include "store/file/task.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

static ckpt_status
collect(void *buffer, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)position;
    ckpt_buffer_add(buffer, data, size);
    return ckpt_buffer_check(buffer, error);
}

static ckpt_status
find_link(ckpt_file_task *task)
{
    struct stat facts = {0};

    if (lstat(task->path, &facts) != 0 && errno != ENOENT && errno != ENOTDIR)
        return ckpt_file_fail(task, "lstat");
    return S_ISLNK(facts.st_mode) ? CKPT_OK
                                  : ckpt_fail(&task->op->error, CKPT_NOT_FOUND, "no such link");
}

ckpt_status
ckpt_file_apply(ckpt_file_task *task)
{
    ckpt_op *op = task->op;

    if (!ckpt_text_copy(task->folder, sizeof task->folder, task->path))
        return ckpt_fail(&op->error, CKPT_INVALID, "the path is too long");
    char *slash = strrchr(task->folder, '/');
    if (slash)
        slash[1] = '\0';

    switch (op->kind) {
    case CKPT_OP_STAT:
        if (op->finds_link)
            return find_link(task);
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
