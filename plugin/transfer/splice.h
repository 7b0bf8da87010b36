/* Starts a stream with the bytes of a stored object: copied by the store if it can, else read. */
#ifndef CKPT_TRANSFER_SPLICE_H
#define CKPT_TRANSFER_SPLICE_H

#include "transfer/writer.h"

/*
 * Makes the whole object of `source` all of an unused writer's stream, and ends that. `etag` pins
 * the source, and may be NULL. It blocks while the bytes pass through us, and for one part of the
 * first copy in parts to a bucket.
 */
ckpt_status ckpt_splice_whole(ckpt_writer *writer, const ckpt_source *source, const char *etag,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* The same, but the stream stays open for more. */
ckpt_status ckpt_splice_start(ckpt_writer *writer, const ckpt_source *source, const char *etag,
                              const ckpt_deadline *deadline, ckpt_error **error);

#endif
