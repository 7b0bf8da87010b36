/* The metadata stream. metadata.c takes its bytes and declarations; commit.c finalizes it. */
#ifndef CKPT_CHECKPOINT_SAVE_METADATA_H
#define CKPT_CHECKPOINT_SAVE_METADATA_H

#include "checkpoint/catalog/completed.h"
#include "checkpoint/save/location.h"
#include "transfer/writer.h"

struct ckpt_metadata {
    ckpt_location *location;
    char *url;
    char *manifest_url;
    ckpt_writer writer;
    ckpt_digest digest;
    ckpt_token token;       /* The manifest's token. */
    ckpt_completed *result; /* Finalize returns this; declare fills in its manifest. */
    size_t shrunk;          /* How many references ckpt_handle_shrink() has processed. */
    char *origin;           /* The oldest checkpoint that state was declared from, or NULL. */
    int64_t origin_us;      /* The time of its `_metadata`, perhaps in whole seconds. */
    bool is_copy;
    uint64_t checked_ms; /* When the last successful check of the claim was sent. */
    bool finalizing;     /* Finalize has been called. */
    bool finalized;
};

ckpt_status ckpt_metadata_open(ckpt_location *location, ckpt_metadata **metadata,
                               ckpt_error **error);

/* Fails unless the stream can still be written to. */
ckpt_status ckpt_metadata_check_writable(ckpt_metadata *metadata, ckpt_error **error);

ckpt_status ckpt_metadata_write(ckpt_metadata *metadata, const void *data, size_t size,
                                const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_metadata_declare(ckpt_metadata *metadata, const ckpt_completed *origin,
                                  ckpt_handle *const *handles, size_t count, ckpt_error **error);
ckpt_status ckpt_metadata_write_handle(ckpt_metadata *metadata, const ckpt_completed *origin,
                                       ckpt_handle *handle, const ckpt_deadline *deadline,
                                       ckpt_error **error);
ckpt_status ckpt_metadata_finalize(ckpt_metadata *metadata, const ckpt_deadline *deadline,
                                   ckpt_completed **completed, ckpt_error **error);
void ckpt_metadata_close(ckpt_metadata *metadata);

#endif
