#include "store/file/task.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

ckpt_status
ckpt_file_fail(ckpt_file_task *task, const char *doing)
{
    int number = errno;
    ckpt_status status = number == EACCES || number == EPERM ? CKPT_DENIED
                         : number == ENOMEM                  ? CKPT_NO_MEMORY
                                                             : CKPT_IO;

    ckpt_error_set_errno(&task->op->error, number, "%s", doing);
    ckpt_error_set(&task->op->error, status, "%s", task->op->error->message);
    ckpt_file_note_if_full(number, &task->op->error);
    return status;
}

void
ckpt_file_note_if_full(int number, ckpt_error **error)
{
    if (number != ENOSPC && number != EDQUOT)
        return;
    ckpt_error_append(error, "; the store is full: free some space or raise its quota");
    ckpt_error_annotate(error, &(ckpt_error_details){.is_full = true});
}

ckpt_status
ckpt_file_check(ckpt_file_task *task)
{
    ckpt_op *op = task->op;

    if (op->cancelled && *op->cancelled)
        return ckpt_fail(&op->error, CKPT_CANCELLED, "cancelled");
    return ckpt_deadline_check(&(ckpt_deadline){.at_ms = op->deadline_ms}, &op->error);
}

void
ckpt_file_describe(const struct stat *facts, ckpt_object *object)
{
    object->size = (uint64_t)facts->st_size;
    object->time_us = (int64_t)facts->st_mtim.tv_sec * 1000000 + facts->st_mtim.tv_nsec / 1000;
    (void)snprintf(object->etag, sizeof object->etag, "%" PRIu64 ".%" PRId64 ".%" PRIu64,
                   (uint64_t)facts->st_ino, object->time_us, object->size);
}
