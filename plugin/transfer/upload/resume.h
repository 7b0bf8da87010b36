/* Uploads that outlive their process. Each function takes one whose plan had `is_resumable`. */
#ifndef CKPT_TRANSFER_UPLOAD_RESUME_H
#define CKPT_TRANSFER_UPLOAD_RESUME_H

#include "base/arena.h"
#include "transfer/upload/upload.h"

/* A copy of what another process needs to go on. Starts zeroed. */
typedef struct {
    ckpt_arena strings;
    const char *upload_id;
    const char **etags;
    size_t part_count;
    uint64_t part_bytes;
} ckpt_upload_export;

/* Begins the upload if need be, and waits for its parts. After a success, nothing aborts it. */
ckpt_status ckpt_upload_export_to(ckpt_upload *upload, ckpt_upload_export *result,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Makes a new upload go on from the parts of `state`. */
ckpt_status ckpt_upload_adopt(ckpt_upload *upload, const ckpt_upload_state *state,
                              ckpt_error **error);

/* Notes that the part that was added last is the last, for an upload that has begun. */
void ckpt_upload_end(ckpt_upload *upload);

/* Aborts it, though it was exported. */
void ckpt_upload_discard(ckpt_upload *upload);

#endif
