/* State streams: each takes one piece of state and stores it inline, in a pack or as an object. */
#ifndef CKPT_CHECKPOINT_SAVE_STREAM_H
#define CKPT_CHECKPOINT_SAVE_STREAM_H

#include "checkpoint/save/location.h"
#include "transfer/writer.h"

struct ckpt_stream {
    ckpt_storage *storage;
    ckpt_location *location; /* NULL for task-owned state. */
    ckpt_extent extent;
    char name[CKPT_NAME_DIGITS + 1];
    char *url; /* NULL in inline-only mode. */
    ckpt_writer writer;
    bool may_pack;
    bool finished;
};

ckpt_status ckpt_stream_open(ckpt_location *location, ckpt_scope scope, ckpt_stream **stream,
                             ckpt_error **error);
/* Call this before the first write. */
void ckpt_stream_allow_packing(ckpt_stream *stream);
ckpt_status ckpt_stream_open_task_owned(ckpt_storage *storage, ckpt_stream **stream,
                                        ckpt_error **error);

/* Fails unless the stream can take `more` bytes. Call it before using the writer. */
ckpt_status ckpt_stream_check_writable(ckpt_stream *stream, uint64_t more, ckpt_error **error);

ckpt_status ckpt_stream_write(ckpt_stream *stream, const void *data, size_t size,
                              const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_stream_write_file(ckpt_stream *stream, int fd, uint64_t offset, uint64_t length,
                                   const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_stream_finish(ckpt_stream *stream, bool wait, const ckpt_deadline *deadline,
                               ckpt_handle **handle, ckpt_error **error);
void ckpt_stream_close(ckpt_stream *stream);

#endif
