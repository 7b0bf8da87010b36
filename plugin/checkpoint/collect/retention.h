/* Retention: keeps a job's newest sound checkpoints, and frees the rest of what it has stored. */
#ifndef CKPT_CHECKPOINT_COLLECT_RETENTION_H
#define CKPT_CHECKPOINT_COLLECT_RETENTION_H

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/catalog/completed.h"

/* Implements retain() of the storage table, and adds the number of checkpoints disposed to
 * *disposed. `error` is not NULL. */
ckpt_status ckpt_retain(ckpt_storage *storage, const ckpt_retention *retention, uint64_t *disposed,
                        const ckpt_deadline *deadline, ckpt_error **error);

/* CKPT_DAMAGED or CKPT_UNSUPPORTED if the complete checkpoint cannot be restored, and
 * CKPT_NOT_FOUND if it has gone. `job_listing` is as in ckpt_check. */
ckpt_status ckpt_check_soundness(ckpt_storage *storage, const ckpt_listing *job_listing,
                                 const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                                 const ckpt_deadline *deadline, ckpt_error **error);

#endif
