/* Making a self-contained copy of a checkpoint. */
#ifndef CKPT_CHECKPOINT_COPY_COPY_H
#define CKPT_CHECKPOINT_COPY_COPY_H

#include "checkpoint/catalog/completed.h"

/* `url` is unparsed, as the host gave it. `is_shallow` is CKPT_COPY_SHALLOW. */
ckpt_status ckpt_copy(const ckpt_completed *source, const char *url, bool is_shallow,
                      const ckpt_deadline *deadline, ckpt_completed **copy, ckpt_error **error);

#endif
