/* Writing: bytes go to a hidden file, which is synced, and only then given the object's name. */
#include "store/file/task.h"

#include "base/digest.h"
#include "base/fileio.h"
#include "base/text.h"
#include "common/volume.h"
#include "store/url.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Creation is retried: a dispose may remove the empty folder between our mkdir() and open(). */
enum { MAX_CREATE_TRIES = 8, LONGEST_KEPT_NAME = 200 };

typedef struct {
    ckpt_file_task *task;
    char path[PATH_MAX + NAME_MAX];
    int fd;
    bool is_published;
} staging;

static int
sync_parent(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash)
        return 0;
    char first = slash[1];
    slash[1] = '\0';
    int result = ckpt_file_sync_folder(path);
    slash[1] = first;
    return result;
}

static int
make_folders(char *folder)
{
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int result = mkdir(folder, 0777) == 0 ? sync_parent(folder) : errno == EEXIST ? 0 : -1;
        *slash = '/';
        if (result != 0)
            return -1;
    }
    return 0;
}

static ckpt_status
write_labels(staging *file)
{
    const ckpt_labels *labels = file->task->op->labels;
    char text[2 * CKPT_TOKEN_SIZE];
    struct stat facts;

    if (!labels)
        return CKPT_OK;
    int length = snprintf(text, sizeof text, "%s %s", labels->token, labels->manifest);
    if (fsetxattr(file->fd, CKPT_FILE_LABELS, text, (size_t)length, 0) == 0)
        return CKPT_OK;
    if (!ckpt_volume_refuses_call(errno) || fstat(file->fd, &facts) != 0)
        return ckpt_file_fail(file->task, "setting its attributes");
    file->task->shared->unlabelled_device = facts.st_dev;
    return CKPT_OK;
}

/*
 * Any object may hold the bytes of a private file, so only its owner can read it, unless the folder
 * is set up for sharing: by a default ACL, which then decides, or by a group that files inherit.
 */
static int
choose_mode(const char *folder, mode_t *mode)
{
    struct stat facts;

    if (stat(folder, &facts) != 0)
        return -1;
    if (getxattr(folder, "system.posix_acl_default", NULL, 0) > 0)
        *mode = 0666;
    else
        *mode = facts.st_mode & S_ISGID ? 0660 : 0600;
    return 0;
}

static ckpt_status
create(staging *file)
{
    ckpt_file_task *task = file->task;
    char digits[17];
    ckpt_status status = ckpt_random_hex(digits, sizeof digits - 1, &task->op->error);

    if (status != CKPT_OK)
        return status;
    if (task->op->is_resumable)
        digits[0] = CKPT_FILE_RESUMABLE;
    (void)snprintf(file->path, sizeof file->path, "%s.%s.%.*s" CKPT_FILE_UPLOAD_SUFFIX,
                   task->folder, digits, LONGEST_KEPT_NAME, task->path + strlen(task->folder));
    for (int tries = 0; tries < MAX_CREATE_TRIES; tries++) {
        mode_t mode;

        file->fd = choose_mode(task->folder, &mode) == 0
                       ? open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                       : -1;
        if (file->fd >= 0)
            return write_labels(file);
        if (errno != ENOENT || (make_folders(task->folder) != 0 && errno != ENOENT))
            break;
    }
    return ckpt_file_fail(task, "creating it");
}

static ckpt_status
write_piece(void *context, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    staging *file = context;
    ckpt_file_task *task = file->task;
    ckpt_status status = ckpt_file_check(task);

    if (status != CKPT_OK)
        return status;
    task->observer->bytes_sent += task->op->body ? size : 0;
    status =
        ckpt_write_at(file->fd, data, size, task->op->part_offset + position, "the file", error);
    if (status != CKPT_OK)
        ckpt_file_note_if_full(errno, error);
    return status;
}

static ckpt_status
fail_to_sync(ckpt_file_task *task)
{
    if (!ckpt_volume_lacks_call(errno))
        return ckpt_file_fail(task, "fsync");
    return ckpt_fail(&task->op->error, CKPT_UNSUPPORTED,
                     "this file system cannot sync files (fsync), so a crash could lose a "
                     "committed checkpoint; keep the store on another");
}

/* Each part syncs its own descriptor: an fsync on a later one might not report its write errors. */
static ckpt_status
fill(staging *file)
{
    ckpt_op *op = file->task->op;
    bool is_part = op->upload_id != NULL;

    file->task->copy_fd = file->fd;
    ckpt_status status = op->body
                             ? ckpt_body_copy(op->body, write_piece, file, &op->error)
                             : ckpt_file_read(file->task, ckpt_url_place(op->source), op->offset,
                                              is_part ? op->length : UINT64_MAX, write_piece, file);

    if (status == CKPT_OK && is_part && !op->body && op->received < op->length)
        return ckpt_fail(&op->error, CKPT_DAMAGED, "%s is too short", op->source);
    if (status == CKPT_OK && is_part && fdatasync(file->fd) != 0 &&
        (!ckpt_volume_lacks_call(errno) || fsync(file->fd) != 0))
        return fail_to_sync(file->task);
    return status;
}

ckpt_status
ckpt_file_sync_name(ckpt_file_task *task)
{
    char folder[PATH_MAX];

    /* Sync the folder's parent too: whoever created the folder may not have done so yet. The copy
     * is cut short on purpose, to drop the last slash. */
    ckpt_text_copy(folder, strlen(task->folder), task->folder);
    if (ckpt_file_sync_folder(task->folder) == 0 && (sync_parent(folder) == 0 || errno == EACCES))
        return CKPT_OK;
    return ckpt_file_fail(task, "fsync of its folder");
}

/*
 * Undoes the link after a failed folder fsync, so that a retry can link again: repeating the fsync
 * would prove little. Renames the file back to its hidden name, unless another writer has replaced
 * it.
 */
static void
withdraw(const staging *file, const struct stat *ours)
{
    struct stat named;

    if (stat(file->task->path, &named) == 0 && named.st_ino == ours->st_ino)
        (void)rename(file->task->path, file->path);
}

static ckpt_status
publish(staging *file)
{
    ckpt_file_task *task = file->task;
    ckpt_op *op = task->op;
    struct stat facts;

    ckpt_file_clocks_stamp(task->clocks, file->fd, task->folder);
    if (fsync(file->fd) != 0 || fstat(file->fd, &facts) != 0)
        return fail_to_sync(task);

    ckpt_status status = ckpt_file_describe(task, file->fd, &facts, &op->object);
    if (status == CKPT_IO && (ckpt_volume_refuses_call(errno) || errno == EBADF))
        ckpt_error_append(&op->error,
                          "; this file system cannot read a file that is being written, so mount "
                          "it with a write cache or, if it is a bucket, use its s3:// URL");
    if (status != CKPT_OK)
        return status;
    status = ckpt_file_name(task, file->path);
    if (status == CKPT_OK && (status = ckpt_file_sync_name(task)) != CKPT_OK) {
        op->in_doubt = true;
        if (op->if_absent)
            withdraw(file, &facts);
    }
    file->is_published = status == CKPT_OK;
    return status;
}

static ckpt_status
start(staging *file)
{
    ckpt_op *op = file->task->op;
    ckpt_status status = create(file);

    if (status == CKPT_OK && op->kind == CKPT_OP_UPLOAD_BEGIN) {
        ckpt_buffer_add_text(&op->data, file->path + strlen(file->task->folder));
        status = ckpt_buffer_check(&op->data, &op->error);
    } else if (status == CKPT_OK && (status = fill(file)) == CKPT_OK) {
        status = publish(file);
    }
    if (status != CKPT_OK && file->fd >= 0)
        unlink(file->path);
    return status;
}

static ckpt_status
resume(staging *file)
{
    ckpt_file_task *task = file->task;
    ckpt_op *op = task->op;

    /* An adopted id comes from the host. */
    if (strchr(op->upload_id, '/') || !ckpt_ends_with(op->upload_id, CKPT_FILE_UPLOAD_SUFFIX))
        return ckpt_fail(&op->error, CKPT_NOT_FOUND, "no such upload");
    (void)snprintf(file->path, sizeof file->path, "%s%s", task->folder, op->upload_id);
    if (op->kind == CKPT_OP_UPLOAD_ABORT)
        return unlink(file->path) == 0 || errno == ENOENT ? CKPT_OK
                                                          : ckpt_file_fail(task, "unlink");

    file->fd = open(file->path, O_RDWR | O_CLOEXEC);
    if (file->fd < 0)
        return errno == ENOENT ? ckpt_fail(&op->error, CKPT_NOT_FOUND, "no such upload")
                               : ckpt_file_fail(task, "open");
    if (op->kind != CKPT_OP_UPLOAD_COMPLETE)
        return fill(file);

    /* An earlier owner may have stored parts that followed the state that was adopted. */
    if (op->is_resumable && ftruncate(file->fd, (off_t)op->length) != 0)
        return ckpt_file_fail(task, "ftruncate");
    return publish(file);
}

ckpt_status
ckpt_file_write(ckpt_file_task *task)
{
    staging file = {.task = task, .fd = -1};
    ckpt_status status = task->op->upload_id ? resume(&file) : start(&file);

    if (file.fd >= 0)
        close(file.fd);
    if (file.is_published)
        ckpt_file_refresh_etag(task);
    return status;
}
