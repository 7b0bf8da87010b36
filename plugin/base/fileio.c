#include "base/fileio.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

ckpt_status
ckpt_read_at(int fd, void *data, size_t size, uint64_t offset, const char *what, ckpt_error **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

        if (count == 0)
            return ckpt_fail(error, CKPT_IO, "%s ends early; was it changed meanwhile?", what);
        if (count < 0 && errno != EINTR)
            return ckpt_fail_errno(error, errno, "reading %s", what);
        done += count > 0 ? (size_t)count : 0;
    }
    return CKPT_OK;
}

size_t
ckpt_read_cached(int fd, void *data, size_t size, uint64_t offset)
{
    ssize_t count = preadv2(fd, &(struct iovec){data, size}, 1, (off_t)offset, RWF_NOWAIT);

    /* tmpfs may reject RWF_NOWAIT, but never waits for a disk. Only its files support seals. */
    if (count < 0 && errno == EOPNOTSUPP && fcntl(fd, F_GET_SEALS) >= 0)
        count = pread(fd, data, size, (off_t)offset);
    return count > 0 ? (size_t)count : 0;
}

ckpt_status
ckpt_write_at(int fd, const void *data, size_t size, uint64_t offset, const char *what,
              ckpt_error **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

        if (count < 0 && errno != EINTR)
            return ckpt_fail_errno(error, errno, "writing %s", what);
        done += count > 0 ? (size_t)count : 0;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_read_whole(const char *path, uint64_t limit, ckpt_buffer *text, ckpt_error **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ckpt_status status = fd < 0 ? ckpt_fail_errno(error, errno, "cannot open it") : CKPT_OK;
    char piece[4096];

    for (ssize_t count; status == CKPT_OK && (count = read(fd, piece, sizeof piece)) != 0;) {
        if (count > 0)
            ckpt_buffer_add(text, piece, (size_t)count);
        if (count < 0 && errno != EINTR)
            status = ckpt_fail_errno(error, errno, "cannot read it");
        else if (text->length > limit)
            status = ckpt_fail(error, CKPT_TOO_LARGE, "it is over %" PRIu64 " bytes long", limit);
        else
            status = ckpt_buffer_check(text, error);
    }
    if (fd >= 0)
        close(fd);
    return status;
}
