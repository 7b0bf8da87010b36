#include "store/file/task.h"

#include <errno.h>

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
    if (number == EROFS)
        ckpt_error_annotate(&task->op->error, &(ckpt_error_details){.is_read_only = true});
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
