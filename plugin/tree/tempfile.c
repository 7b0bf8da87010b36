#include "tree/tempfile.h"

#include "base/fileio.h"
#include "base/text.h"
#include "tree/failure.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BUFFER_BYTES = 16 << 10 };

static const char NAME[] = "the list of files in TMPDIR";

struct ckpt_tempfile {
    int fd; /* -1 while all of it fits in the buffer. */
    bool is_written;
    uint64_t size;
    uint64_t position;         /* Of the next read. */
    char buffer[BUFFER_BYTES]; /* Byte N of the file passes through it at N % BUFFER_BYTES. */
};

ckpt_status
ckpt_tempfile_open(ckpt_tempfile **file, ckpt_error **error)
{
    if (!(*file = calloc(1, sizeof **file)))
        return ckpt_no_memory(error);
    (*file)->fd = -1;
    return CKPT_OK;
}

static ckpt_status
create(ckpt_tempfile *file, ckpt_error **error)
{
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && chosen[0] ? chosen : "/tmp";

    /* Fall back to memory: a container may have no writable TMPDIR. */
    if ((file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0 &&
        (file->fd = memfd_create("ckpt-scan", MFD_CLOEXEC)) < 0)
        return ckpt_fail_file(error, "keep the list of files in TMPDIR,", folder);
    return CKPT_OK;
}

static ckpt_status
write_last(ckpt_tempfile *file, size_t size, ckpt_error **error)
{
    ckpt_status status = file->fd < 0 ? create(file, error) : CKPT_OK;

    return status == CKPT_OK
               ? ckpt_write_at(file->fd, file->buffer, size, file->size - size, NAME, error)
               : status;
}

ckpt_status
ckpt_tempfile_write(ckpt_tempfile *file, const void *data, size_t size, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t done = 0, count; status == CKPT_OK && done < size; done += count) {
        size_t at = file->size % BUFFER_BYTES;

        count = ckpt_min(size - done, BUFFER_BYTES - at);
        memcpy(file->buffer + at, (const char *)data + done, count);
        file->size += count;
        if (at + count == BUFFER_BYTES)
            status = write_last(file, BUFFER_BYTES, error);
    }
    return status;
}

ckpt_status
ckpt_tempfile_rewind(ckpt_tempfile *file, ckpt_error **error)
{
    bool has_unwritten = file->fd >= 0 && !file->is_written;

    file->is_written = true;
    file->position = 0;
    return has_unwritten ? write_last(file, file->size % BUFFER_BYTES, error) : CKPT_OK;
}

ckpt_status
ckpt_tempfile_read(ckpt_tempfile *file, void *data, size_t size, ckpt_error **error)
{
    ckpt_status status = size <= file->size - file->position
                             ? CKPT_OK
                             : ckpt_fail(error, CKPT_IO, "%s ends early", NAME);

    for (size_t done = 0, count; status == CKPT_OK && done < size; done += count) {
        size_t at = file->position % BUFFER_BYTES;

        if (at == 0 && file->fd >= 0)
            status = ckpt_read_at(file->fd, file->buffer,
                                  ckpt_min(BUFFER_BYTES, file->size - file->position),
                                  file->position, NAME, error);
        count = ckpt_min(size - done, BUFFER_BYTES - at);
        memcpy((char *)data + done, file->buffer + at, count);
        file->position += count;
    }
    return status;
}

void
ckpt_tempfile_close(ckpt_tempfile *file)
{
    if (file && file->fd >= 0)
        close(file->fd);
    free(file);
}
