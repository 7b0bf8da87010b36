/* Handles whose uploads this process started and which may not have ended: pending writes. */
#ifndef CKPT_CHECKPOINT_SAVE_PENDING_H
#define CKPT_CHECKPOINT_SAVE_PENDING_H

#include "checkpoint/format/resolver.h"
#include "transfer/writer.h"

/* An inline handle with the bytes of a small stream. NULL: the writer has failed. */
ckpt_handle *ckpt_handle_from_writer(ckpt_writer *writer);

/* Ties the handle to `upload`, so that waiting for the handle waits for the upload. Retains both
 * `storage` and `upload`. */
void ckpt_handle_attach(ckpt_handle *handle, ckpt_storage *storage, ckpt_upload *upload);

/* The ckpt_pending_write callbacks of an attached handle. pack.c reuses them. */
ckpt_status ckpt_pending_wait(const ckpt_handle *handle, bool crcs_only,
                              const ckpt_deadline *deadline, ckpt_error **error);
const uint32_t *ckpt_pending_crcs(const ckpt_handle *handle);
void ckpt_pending_release(ckpt_handle *handle);

/* Once the upload has succeeded, replaces *handle with a copy that does not hold the upload, which
 * saves most of its memory. Returns false if the upload is going on or has failed. */
bool ckpt_handle_shrink(ckpt_handle **handle);

/* Aborts the handle's upload, if any, and deletes its object. */
ckpt_status ckpt_handle_discard(const ckpt_resolver *resolver, const ckpt_handle *handle,
                                const ckpt_deadline *deadline, ckpt_error **error);

#endif
