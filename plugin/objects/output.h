/*
 * Writing a plain object that can be published more than once. No store appends, so after a sync
 * the next write starts the object afresh from a copy of what was published, and replaces that on
 * the condition that it is unchanged: a late request can then never shorten it.
 */
#ifndef CKPT_OBJECTS_OUTPUT_H
#define CKPT_OBJECTS_OUTPUT_H

#include "storage/storage.h"
#include "transfer/writer.h"

typedef enum {
    CKPT_OUTPUT_WRITING,
    CKPT_OUTPUT_PUBLISHING, /* The writer is ended, and its commit has not succeeded yet. */
    CKPT_OUTPUT_PUBLISHED,
    CKPT_OUTPUT_FINISHED,
} ckpt_output_state;

struct ckpt_output {
    ckpt_storage *storage;
    char *url;
    ckpt_output_state state;
    ckpt_status publish_status; /* Of the last sync or finish. */
    uint64_t published_bytes;
    ckpt_writer writer;
    char etag[CKPT_ETAG_SIZE]; /* Of what the writer's upload replaces, if that is a condition. */
};

ckpt_status ckpt_output_create(ckpt_storage *storage, const char *url, bool exclusive,
                               ckpt_output **output, ckpt_error **error);

/* Makes the writer ready for more bytes. Call it before using that. */
ckpt_status ckpt_output_admit(ckpt_output *output, const ckpt_deadline *deadline,
                              ckpt_error **error);

ckpt_status ckpt_output_publish(ckpt_output *output, bool last, const ckpt_deadline *deadline,
                                ckpt_error **error);
void ckpt_output_close(ckpt_output *output);

#endif
