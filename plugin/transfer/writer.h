/* Cuts a stream of writes and file ranges into the parts of an upload. One caller at a time. */
#ifndef CKPT_TRANSFER_WRITER_H
#define CKPT_TRANSFER_WRITER_H

#include "transfer/prefetch.h"
#include "transfer/upload/upload.h"

#define CKPT_SMALLEST_PART (5 * CKPT_MIB)

typedef struct {
    ckpt_uploader *uploader;
    ckpt_upload_plan plan; /* Its strings must outlive the writer. */
    uint64_t small_bytes;  /* A stream up to this long is sure to be whole in `part.spool`. */

    uint64_t part_bytes; /* The size of its first parts. R2 takes only equal ones. */
    ckpt_sums *sums;     /* If set, it is extended by the bytes, and labels the object. */
    bool is_one_request; /* It cannot go in parts, as its store would then ignore its condition. */

    uint64_t capacity; /* The bytes that its first `counted_parts` can hold. */
    size_t counted_parts;

    uint64_t position;
    ckpt_part part; /* The one being filled. */
    size_t crc_room;
    size_t parts_sent;
    uint64_t sent_bytes;
    ckpt_upload *upload; /* NULL until the first part goes. */
    ckpt_error *error;   /* The first failure, which every later call repeats. */
} ckpt_writer;

void ckpt_writer_init(ckpt_writer *writer, ckpt_uploader *uploader, const ckpt_upload_plan *plan,
                      uint64_t small_bytes);

ckpt_status ckpt_writer_write(ckpt_writer *writer, const void *data, size_t size,
                              const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_writer_write_file(ckpt_writer *writer, int fd, uint64_t offset, uint64_t length,
                                   const ckpt_deadline *deadline, ckpt_error **error);

/* Call before the first part is sent, if `more` bytes are sure to follow: they get equal parts. */
void ckpt_writer_expect(ckpt_writer *writer, uint64_t more);

/*
 * Call before the first part is sent, and before adding `more` bytes. If a conditional stream then
 * outgrows one part, this finds out whether it may go in parts, and sets `is_one_request`.
 */
ckpt_status ckpt_writer_choose_form(ckpt_writer *writer, uint64_t more,
                                    const ckpt_deadline *deadline);

/* Sends `writer->part`, for a caller that has filled it in itself. */
ckpt_status ckpt_writer_send_part(ckpt_writer *writer, bool last);

/* Makes the writer's upload, if it has none. `is_whole` says that one request will carry it. */
ckpt_status ckpt_writer_open(ckpt_writer *writer, bool is_whole);

/* Moves the bytes of `writer->part` into its spool, if they are a range of a file. */
ckpt_status ckpt_writer_buffer_part(ckpt_writer *writer, const ckpt_deadline *deadline);

/* Appends what `source` has from `start` on, by reading it. */
ckpt_status ckpt_writer_copy_from(ckpt_writer *writer, ckpt_prefetcher *source, uint64_t start,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Copies a small stream's bytes out to `bytes` instead of uploading them. */
ckpt_status ckpt_writer_take(ckpt_writer *writer, void *bytes, ckpt_error **error);

/* Waits for the parts sent so far to reach `stage`. */
ckpt_status ckpt_writer_wait(ckpt_writer *writer, ckpt_upload_stage stage,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* Sends the last part. After a success there is an upload, even of no bytes. */
ckpt_status ckpt_writer_end(ckpt_writer *writer, ckpt_error **error);

/* If `writer->error` is set, aborts the upload and returns that error. Otherwise CKPT_OK. */
ckpt_status ckpt_writer_result(ckpt_writer *writer, ckpt_error **error);

/* Releases the upload, which aborts it if it needs a commit or lacks its last part. */
void ckpt_writer_clear(ckpt_writer *writer);

#endif
