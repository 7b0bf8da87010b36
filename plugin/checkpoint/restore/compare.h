/* Compares a local file with a handle, without asking the store. */
#ifndef CKPT_CHECKPOINT_RESTORE_COMPARE_H
#define CKPT_CHECKPOINT_RESTORE_COMPARE_H

#include "checkpoint/format/handle.h"

/* The handle's CRCs must already be known. */
ckpt_status ckpt_handle_compare(const ckpt_handle *handle, int fd, uint64_t offset,
                                const ckpt_deadline *deadline, bool *is_equal, ckpt_error **error);

#endif
