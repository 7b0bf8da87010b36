/* Making a self-contained copy of a checkpoint. */
#ifndef CKPT_CHECKPOINT_COPY_COPY_H
#define CKPT_CHECKPOINT_COPY_COPY_H

#include "checkpoint/catalog/completed.h"

/* `url` is unparsed, as the host gave it, or NULL for a mirror's copy. `target` may be the source's
 * own storage, and only then does `is_shallow`, which is CKPT_COPY_SHALLOW, count. */
ckpt_status ckpt_copy(const ckpt_completed *source, ckpt_storage *target, const char *url,
                      bool is_shallow, const ckpt_deadline *deadline, ckpt_completed **copy,
                      ckpt_error **error);

#endif
