/* Keeps the earlier owners of a job from writing its task checkpoints. See epoch.h. */
#ifndef CKPT_CHECKPOINT_TASKS_FENCE_H
#define CKPT_CHECKPOINT_TASKS_FENCE_H

#include "storage/storage.h"

/* Writes every record of the storage's job again with a new token, and so with a new ETag. With
 * `empties`, each becomes a placeholder. */
ckpt_status ckpt_tasks_fence(ckpt_storage *storage, bool empties, const ckpt_deadline *deadline,
                             ckpt_error **error);

#endif
