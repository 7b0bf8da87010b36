#include "store/file/file.h"

#include "base/fileio.h"
#include "base/text.h"
#include "store/file/task.h"
#include "store/url.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PIECE_BYTES (256 * CKPT_KIB)
#define COPY_BYTES (16 * CKPT_MIB)

ckpt_status
ckpt_file_fail(ckpt_file_task *task, const char *doing)
{
    int number = errno;
    ckpt_status status = number == EACCES || number == EPERM ? CKPT_DENIED
                         : number == ENOMEM                  ? CKPT_NO_MEMORY
                                                             : CKPT_IO;

    ckpt_error_set_errno(&task->op->error, number, "%s", doing);
    return ckpt_fail(&task->op->error, status, "%s", task->op->error->message);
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

static ckpt_status
read_labels(ckpt_file_task *task, int fd, ckpt_labels *labels)
{
    char text[2 * CKPT_TOKEN_SIZE] = "";

    if (fgetxattr(fd, CKPT_FILE_LABELS, text, sizeof text - 1) < 0 && errno != ENODATA &&
        errno != ENOTSUP)
        return ckpt_file_fail(task, "reading its attributes");

    char *manifest = strchrnul(text, ' ');
    if (*manifest)
        *manifest++ = '\0';
    ckpt_text_copy(labels->token, sizeof labels->token, text);
    ckpt_text_copy(labels->manifest, sizeof labels->manifest, manifest);
    return CKPT_OK;
}

/* Has the kernel copy a piece, or share its blocks. Where it cannot, a read and a write say why. */
static bool
copy_in_kernel(ckpt_file_task *task, int fd, uint64_t offset, uint64_t length)
{
    ckpt_op *op = task->op;
    off_t from = (off_t)(offset + op->received);
    off_t to = (off_t)(op->part_offset + op->received);
    ssize_t count = copy_file_range(fd, &from, task->copy_fd, &to,
                                    ckpt_min(length - op->received, COPY_BYTES), 0);

    op->received += count > 0 ? (uint64_t)count : 0;
    return count > 0;
}

static ckpt_status
copy_range(ckpt_file_task *task, int fd, uint64_t offset, uint64_t length, ckpt_bytes_fn consume,
           void *context)
{
    ckpt_op *op = task->op;
    char *piece = malloc(ckpt_min(length, PIECE_BYTES));
    ckpt_status status = piece ? CKPT_OK : ckpt_no_memory(&op->error);

    while (status == CKPT_OK && op->received < length) {
        size_t size = ckpt_min(length - op->received, PIECE_BYTES);

        status = ckpt_file_check(task);
        if (status == CKPT_OK && op->source && copy_in_kernel(task, fd, offset, length))
            continue;
        if (status == CKPT_OK)
            status = ckpt_read_at(fd, piece, size, offset + op->received, "the file", &op->error);
        if (status == CKPT_OK)
            status = consume(context, op->received, piece, size, &op->error);
        op->received += size;
        task->observer->bytes_received += op->source ? 0 : size;
    }
    free(piece);
    return status;
}

ckpt_status
ckpt_file_read(ckpt_file_task *task, const char *path, uint64_t offset, uint64_t length,
               ckpt_bytes_fn consume, void *context)
{
    ckpt_op *op = task->op;
    struct stat facts;
    ckpt_status status;

    /* Opening a FIFO must not block. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return ckpt_fail(&op->error, CKPT_NOT_FOUND, "no such file");
    if (fd < 0)
        return ckpt_file_fail(task, "open");

    if (fstat(fd, &facts) != 0) {
        status = ckpt_file_fail(task, "fstat");
    } else if (!S_ISREG(facts.st_mode)) {
        status = ckpt_fail(&op->error, CKPT_NOT_FOUND, "it is not a regular file");
    } else {
        ckpt_file_describe(&facts, &op->object);
        status = read_labels(task, fd, &op->object.labels);
    }

    if (status == CKPT_OK && op->if_match && strcmp(op->if_match, op->object.etag) != 0)
        status = ckpt_fail(&op->error, CKPT_CONFLICT, "it was replaced while it was being read");
    if (status == CKPT_OK && op->kind == CKPT_OP_FETCH && op->object.size > length)
        status = ckpt_fail(&op->error, CKPT_TOO_LARGE,
                           "it is larger than the limit of %" PRIu64 " bytes", length);
    if (status == CKPT_OK && length > 0 && offset < op->object.size)
        status = copy_range(task, fd, offset, ckpt_min(length, op->object.size - offset), consume,
                            context);
    close(fd);
    return status;
}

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

void
ckpt_file_submit(ckpt_workers *workers, ckpt_observer *observer, ckpt_op *op)
{
    ckpt_file_task *task = malloc(sizeof *task);

    if (!task) {
        (void)ckpt_no_memory(&op->error);
        ckpt_op_complete(op);
        return;
    }
    task->work = (ckpt_work){.run = run, .context = task};
    task->observer = observer;
    task->op = op;
    task->path = ckpt_url_place(op->url);
    ckpt_workers_post(workers, &task->work, op->delay_ms);
}
