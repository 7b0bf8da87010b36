/* Retention in a standby. */
#ifndef CKPT_CHECKPOINT_COPY_TRIM_H
#define CKPT_CHECKPOINT_COPY_TRIM_H

#include "storage/storage.h"

/* Implements retain() of the mirror table. `error` is not NULL. */
ckpt_status ckpt_standby_trim(ckpt_storage *storage, const char *job,
                              const ckpt_mirror_retention *retention, const ckpt_deadline *deadline,
                              ckpt_error **error);

#endif
