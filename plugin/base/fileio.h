/* File reads and writes that handle short transfers and EINTR. */
#ifndef CKPT_BASE_FILEIO_H
#define CKPT_BASE_FILEIO_H

#include "base/buffer.h"

/* `what` names the file in an error. A file that ends early is CKPT_IO. */
ckpt_status ckpt_read_at(int fd, void *data, size_t size, uint64_t offset, const char *what,
                         ckpt_error **error);
ckpt_status ckpt_write_at(int fd, const void *data, size_t size, uint64_t offset, const char *what,
                          ckpt_error **error);

/* Reads only what the kernel has in memory, and so does not wait for a disk. Returns the number of
 * bytes, which is 0 also on failure, or where the file system cannot tell. */
size_t ckpt_read_cached(int fd, void *data, size_t size, uint64_t offset);

/* Appends the contents of a small file or a pipe to `text`. The error does not include the path. */
ckpt_status ckpt_read_whole(const char *path, uint64_t limit, ckpt_buffer *text,
                            ckpt_error **error);

#endif
