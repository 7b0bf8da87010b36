/*
 * Writes a plain object that can be published more than once. Stores cannot append, so the first
 * write after a sync starts a new upload from the published bytes: kept in memory, or else copied.
 * That upload is conditional on the published ETag, so a delayed request can never shorten the
 * object.
 */
#ifndef CKPT_OBJECTS_OUTPUT_H
#define CKPT_OBJECTS_OUTPUT_H

#include "storage/storage.h"
#include "transfer/upload/resume.h"
#include "transfer/writer.h"

typedef enum {
    CKPT_OUTPUT_WRITING,
    CKPT_OUTPUT_PUBLISHING, /* The writer has ended; its commit has not succeeded yet. */
    CKPT_OUTPUT_PUBLISHED,
    CKPT_OUTPUT_ADDING, /* The next upload has not begun, so that its label can cover more. */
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
    ckpt_sums sums;
    ckpt_spool added; /* In CKPT_OUTPUT_ADDING, the bytes written since the last sync. */
    ckpt_upload_export exported;
    char *tail_url; /* Of the last export. */
};

ckpt_status ckpt_output_create(ckpt_storage *storage, const char *url, uint32_t flags,
                               ckpt_output **output, ckpt_error **error);

ckpt_status ckpt_output_write(ckpt_output *output, const void *data, size_t size,
                              const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_output_write_file(ckpt_output *output, int fd, uint64_t offset, uint64_t length,
                                   const ckpt_deadline *deadline, ckpt_error **error);
uint64_t ckpt_output_position(const ckpt_output *output);

ckpt_status ckpt_output_publish(ckpt_output *output, bool last, const ckpt_deadline *deadline,
                                ckpt_error **error);
void ckpt_output_close(ckpt_output *output);

#endif
