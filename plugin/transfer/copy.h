/* Copying many objects that never change, side by side: by the store itself where it can. */
#ifndef CKPT_TRANSFER_COPY_H
#define CKPT_TRANSFER_COPY_H

#include "transfer/upload/upload.h"

/* Starts zeroed, and owns its URLs. */
typedef struct {
    char *source;
    char *target;
    ckpt_size_bounds size;

    ckpt_object original;
    bool is_done;
} ckpt_bulk_item;

/* Looks up the originals. CKPT_DAMAGED if one is missing or out of bounds. */
ckpt_status ckpt_bulk_measure(ckpt_store *store, ckpt_bulk_item *items, size_t count,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* After measuring. A target that exists is kept or, if it is out of bounds, is CKPT_CONFLICT before
 * anything is written. Unfinished uploads to the targets are aborted. */
ckpt_status ckpt_bulk_copy(ckpt_uploader *uploader, ckpt_bulk_item *items, size_t count,
                           const ckpt_deadline *deadline, ckpt_error **error);

void ckpt_bulk_free(ckpt_bulk_item *items, size_t count);

#endif
