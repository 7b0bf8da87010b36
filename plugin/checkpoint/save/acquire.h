/* Taking over a job: raising its epoch, and cutting off all that earlier owners have begun. */
#ifndef CKPT_CHECKPOINT_SAVE_ACQUIRE_H
#define CKPT_CHECKPOINT_SAVE_ACQUIRE_H

#include "storage/storage.h"

/* `error` is not NULL. */
ckpt_status ckpt_acquire_job(ckpt_storage *storage, const ckpt_deadline *deadline, uint64_t *epoch,
                             ckpt_error **error);

#endif
