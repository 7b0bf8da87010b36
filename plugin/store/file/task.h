/* What the files of the file back end share: one operation, on a worker thread. */
#ifndef CKPT_STORE_FILE_TASK_H
#define CKPT_STORE_FILE_TASK_H

#include "store/file/clocks.h"
#include "store/op.h"

#include <limits.h>
#include <sys/stat.h>

/*
 * An unfinished upload is a file ".<16 random digits>.<name>.ckpt-upload" beside its target. That
 * file name is the upload's id. A resumable one has CKPT_FILE_RESUMABLE for its first digit.
 */
#define CKPT_FILE_UPLOAD_SUFFIX ".ckpt-upload"
enum { CKPT_FILE_UPLOAD_NAME_AT = 18, CKPT_FILE_RESUMABLE = 'r' };

/* The extended attribute that holds an object's labels, as "<token> <manifest>". */
#define CKPT_FILE_LABELS "user.ckpt.labels"

/* What all operations of a storage share. */
typedef struct {
    bool is_single_writer;
    /* The last device that refused to store labels, or 0. Some still answer a request for them. */
    _Atomic dev_t unlabelled_device;
} ckpt_file_shared;

typedef struct {
    ckpt_observer *observer;
    ckpt_file_clocks *clocks;
    ckpt_file_shared *shared;
    ckpt_op *op;
    int copy_fd;           /* For an operation with a source: the file that it is copied to. */
    const char *path;      /* Of the operation's URL. */
    char folder[PATH_MAX]; /* `path`, up to and including its last slash. */
} ckpt_file_task;

/* Fails the operation as `errno` says. */
ckpt_status ckpt_file_fail(ckpt_file_task *task, const char *doing);

/* Marks an error as that of a full store, if the errno value `number` means that. */
void ckpt_file_note_if_full(int number, ckpt_error **error);

/* Fails the operation if it is cancelled or out of time. */
ckpt_status ckpt_file_check(ckpt_file_task *task);

static inline int64_t
ckpt_file_time_us(const struct stat *facts)
{
    return (int64_t)facts->st_mtim.tv_sec * 1000000 + facts->st_mtim.tv_nsec / 1000;
}

/* Describes the regular file `fd`, of which fstat() gave `facts`. Defined in read.c. */
ckpt_status ckpt_file_describe(ckpt_file_task *task, int fd, const struct stat *facts,
                               ckpt_object *object);

/* Gives the file at `hidden` the object's name, if the condition holds. Defined in naming.c. */
ckpt_status ckpt_file_name(ckpt_file_task *task, const char *hidden);

/* Follows a change of inode or time that closing or renaming the file has made. In naming.c too. */
void ckpt_file_refresh_etag(ckpt_file_task *task);

/* Carries out the operation. Defined in apply.c. */
ckpt_status ckpt_file_apply(ckpt_file_task *task);

/*
 * Passes the range, or as much as the file at `path` has, to `consume`, and fills in the
 * operation's `object`. Defined in read.c.
 */
ckpt_status ckpt_file_read(ckpt_file_task *task, const char *path, uint64_t offset, uint64_t length,
                           ckpt_bytes_fn consume, void *context);

/* Carries out a put, a copy or a step of an upload. This and the next are in write.c. */
ckpt_status ckpt_file_write(ckpt_file_task *task);
ckpt_status ckpt_file_sync_name(ckpt_file_task *task);

/* Returns 0, or -1 with errno set. This and the rest are in tree.c. */
int ckpt_file_sync_folder(const char *folder);
ckpt_status ckpt_file_list(ckpt_file_task *task);
ckpt_status ckpt_file_delete(ckpt_file_task *task);
ckpt_status ckpt_file_remove_folders(ckpt_file_task *task);

#endif
