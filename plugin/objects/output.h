/*
 * Writes a plain object that can be published more than once. Stores cannot append, so the first
 * write after a sync starts a new upload from a copy of the published bytes. That upload is
 * conditional on the published ETag, so a delayed request can never shorten the object.
 */
#ifndef CKPT_OBJECTS_OUTPUT_H
#define CKPT_OBJECTS_OUTPUT_H

#include "storage/storage.h"
#include "transfer/writer.h"

typedef enum {
    CKPT_OUTPUT_WRITING,
    CKPT_OUTPUT_PUBLISHING, /* The writer has ended; its commit has not succeeded yet. */
    CKPT_OUTPUT_PUBLISHED,
    CKPT_OUTPUT_FINISHED,
} ckpt_output_state;

struct ckpt_output {
    ckpt_storage *storage;
    char *url;
    ckpt_output_state state;
    ckpt_status publish_status; /* The result of the last sync or finish. */
    uint64_t published_bytes;
    ckpt_writer writer;
    char etag[CKPT_ETAG_SIZE]; /* The If-Match condition of the writer's upload, if it has one. */
};

ckpt_status ckpt_output_create(ckpt_storage *storage, const char *url, bool exclusive,
                               ckpt_output **output, ckpt_error **error);

/* Call this before each use of the writer. After a sync, it starts the next upload. */
ckpt_status ckpt_output_prepare_write(ckpt_output *output, const ckpt_deadline *deadline,
                                      ckpt_error **error);

ckpt_status ckpt_output_publish(ckpt_output *output, bool last, const ckpt_deadline *deadline,
                                ckpt_error **error);
void ckpt_output_close(ckpt_output *output);

#endif
