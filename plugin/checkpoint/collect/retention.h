/* Retention: keeps a job's newest sound checkpoints, and frees the rest of what it has stored. */
#ifndef CKPT_CHECKPOINT_COLLECT_RETENTION_H
#define CKPT_CHECKPOINT_COLLECT_RETENTION_H

#include "checkpoint/catalog/completed.h"

/* Implements retain() of the storage table, and adds the number of checkpoints disposed to
 * *disposed. `error` is not NULL. */
ckpt_status ckpt_retain(ckpt_storage *storage, const ckpt_retention *retention, uint64_t *disposed,
                        const ckpt_deadline *deadline, ckpt_error **error);

#endif
