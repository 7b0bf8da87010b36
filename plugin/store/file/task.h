/* What the files of the file back end share: one operation, on a worker thread. */
#ifndef CKPT_STORE_FILE_TASK_H
#define CKPT_STORE_FILE_TASK_H

#include "store/op.h"

#include <limits.h>
#include <sys/stat.h>

/* Unpublished bytes are in a file ".<16 random digits>.<name>.ckpt-upload" beside their target.
 * That name is the upload's id. */
#define CKPT_FILE_UPLOAD_SUFFIX ".ckpt-upload"
enum { CKPT_FILE_UPLOAD_NAME_AT = 18 };

/* An object's labels are this extended attribute: the two, with a space between. */
#define CKPT_FILE_LABELS "user.ckpt.labels"

typedef struct {
    ckpt_observer *observer;
    ckpt_op *op;
    int copy_fd;           /* For an operation with a source: the file that it is copied to. */
    const char *path;      /* Of the operation's URL. */
    char folder[PATH_MAX]; /* The path up to and with its last slash. */
} ckpt_file_task;

/* Fails the operation as `errno` says. */
ckpt_status ckpt_file_fail(ckpt_file_task *task, const char *doing);

/* Fails the operation if it is cancelled or out of time. */
ckpt_status ckpt_file_check(ckpt_file_task *task);

void ckpt_file_describe(const struct stat *facts, ckpt_object *object);

/* From apply.c: carries out the operation. */
ckpt_status ckpt_file_apply(ckpt_file_task *task);

/* From read.c: hands over the range, as far as the file at `path` has it, and describes the file.
 */
ckpt_status ckpt_file_read(ckpt_file_task *task, const char *path, uint64_t offset, uint64_t length,
                           ckpt_bytes_fn consume, void *context);

/* From write.c. */
ckpt_status ckpt_file_write(ckpt_file_task *task);
ckpt_status ckpt_file_sync_name(ckpt_file_task *task);

/* From tree.c. ckpt_file_sync_folder() returns 0, or -1 with errno set. */
int ckpt_file_sync_folder(const char *folder);
ckpt_status ckpt_file_list(ckpt_file_task *task);
ckpt_status ckpt_file_delete(ckpt_file_task *task);
ckpt_status ckpt_file_remove_folders(ckpt_file_task *task);

#endif
