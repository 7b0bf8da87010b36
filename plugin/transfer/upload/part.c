/* The parts of an upload, and the host's files that they read from. */
#include "transfer/upload/upload.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct ckpt_open_file {
    ckpt_uploader *uploader;
    atomic_size_t references;
    int fd;
    ckpt_work closing;
};

ckpt_status
ckpt_open_file_new(ckpt_uploader *uploader, int fd, const ckpt_deadline *deadline,
                   ckpt_open_file **file, ckpt_error **error)
{
    ckpt_open_file *made = malloc(sizeof *made);
    ckpt_status status = made ? CKPT_OK : ckpt_no_memory(error);

    ckpt_lock(&uploader->monitor);
    while (status == CKPT_OK && uploader->open_files >= uploader->store->max_open_files &&
           (uploader->file_parts > 0 || uploader->closing_files > 0))
        status = ckpt_wait(&uploader->monitor, deadline, error);
    if (status == CKPT_OK && (made->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        status = ckpt_fail_errno(error, errno, "keeping the source file open");
    uploader->open_files += status == CKPT_OK;
    ckpt_unlock(&uploader->monitor);

    if (status != CKPT_OK) {
        free(made);
        return status;
    }
    made->uploader = uploader;
    atomic_init(&made->references, 1);
    *file = made;
    return CKPT_OK;
}

ckpt_open_file *
ckpt_open_file_retain(ckpt_open_file *file)
{
    file->references++;
    return file;
}

int
ckpt_open_file_fd(const ckpt_open_file *file)
{
    return file->fd;
}

static void
close_file(void *context)
{
    ckpt_open_file *file = context;
    ckpt_uploader *uploader = file->uploader;

    close(file->fd);
    free(file);
    ckpt_lock(&uploader->monitor);
    uploader->open_files--;
    uploader->closing_files--;
    ckpt_notify(&uploader->monitor);
    ckpt_unlock(&uploader->monitor);
}

/* This often runs on the event loop, and close() can wait: on FUSE, or to free a deleted file. */
void
ckpt_open_file_release(ckpt_open_file *file)
{
    if (!file || --file->references > 0)
        return;
    file->uploader->closing_files++;
    file->closing = (ckpt_work){.run = close_file, .context = file};
    ckpt_workers_post(file->uploader->store->disk_workers, &file->closing, 0);
}

void
ckpt_part_clear(ckpt_part *part)
{
    ckpt_spool_clear(&part->spool);
    ckpt_open_file_release(part->file);
    free(part->crcs);
    free(part->source);
    free(part->source_etag);
    *part = (ckpt_part){.spool = part->spool};
}

/* The first max_parts / 2 parts are equal, as Cloudflare R2 requires. The rest double ten times. */
ckpt_status
ckpt_part_size(const ckpt_options *options, uint64_t first_bytes, size_t index, uint64_t *bytes,
               ckpt_error **error)
{
    uint64_t half = options->max_parts / 2;
    uint64_t doublings = index < half ? 0 : 1 + (index - half) / ckpt_pieces(half, 10);

    if (index >= options->max_parts)
        return ckpt_fail(error, CKPT_TOO_LARGE,
                         "the stream needs over %" PRIu64 " parts (max_parts); raise part_size",
                         options->max_parts);
    *bytes = ckpt_min(first_bytes << doublings, CKPT_LARGEST_PART);
    return CKPT_OK;
}
