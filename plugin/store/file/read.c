/* Reading a stored file, for a read or as the source of a copy. */
#include "store/file/task.h"

#include "base/digest.h"
#include "base/fileio.h"
#include "base/text.h"
#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PIECE_BYTES (256 * CKPT_KIB)
#define SUMMED_BYTES (16 * CKPT_KIB)
#define COPY_BYTES (16 * CKPT_MIB)

static ckpt_status
read_labels(ckpt_file_task *task, int fd, dev_t device, ckpt_object *object)
{
    ckpt_labels *labels = &object->labels;
    char text[2 * CKPT_TOKEN_SIZE] = "";

    if (fgetxattr(fd, CKPT_FILE_LABELS, text, sizeof text - 1) < 0) {
        if (errno != ENODATA && !ckpt_volume_refuses_call(errno))
            return ckpt_file_fail(task, "reading its attributes");
        object->lacks_labels = errno != ENODATA || device == task->shared->unlabelled_device;
    }

    char *manifest = strchrnul(text, ' ');
    if (*manifest)
        *manifest++ = '\0';
    ckpt_text_copy(labels->token, sizeof labels->token, text);
    ckpt_text_copy(labels->manifest, sizeof labels->manifest, manifest);
    return CKPT_OK;
}

/*
 * Inodes and times make poor ETags. Where they are coarse or reused, two writes share them, and a
 * FUSE mount changes them when a file is closed or renamed. So an ETag is a hash of the write's
 * token or, as on S3, of the bytes. Only a long file without a token needs them too.
 *
 * A CRC would not do: it is the same for all records that end in their own.
 */
ckpt_status
ckpt_file_describe(ckpt_file_task *task, int fd, const struct stat *facts, ckpt_object *object)
{
    char start[SUMMED_BYTES];
    char hash[CKPT_SHA256_HEX];
    ckpt_error **error = &task->op->error;
    ckpt_status status = read_labels(task, fd, facts->st_dev, object);
    const char *token = object->labels.token;

    object->size = (uint64_t)facts->st_size;
    object->time_us = ckpt_file_time_us(facts);

    size_t size = *token ? strlen(token) : ckpt_min(object->size, sizeof start);
    if (status == CKPT_OK && !*token)
        status = ckpt_read_at(fd, start, size, 0, "the file", error);
    if (status == CKPT_OK)
        status = ckpt_sha256_hex(*token ? token : start, size, hash, error);
    if (status != CKPT_OK)
        return status;

    bool hash_tells_all = *token || size == object->size;
    (void)snprintf(object->etag, sizeof object->etag, "%" PRIu64 ".%" PRId64 ".%" PRIu64 ".%.32s",
                   hash_tells_all ? 0 : (uint64_t)facts->st_ino,
                   hash_tells_all ? 0 : object->time_us, object->size, hash);
    return CKPT_OK;
}

/* Has the kernel copy or reflink a piece. If it cannot, the caller falls back to read and write. */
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
        status = ckpt_file_describe(task, fd, &facts, &op->object);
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
