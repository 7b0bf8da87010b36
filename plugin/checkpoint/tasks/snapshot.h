/* Cluster snapshots: restores the stored one, or takes and uploads one if there is none. */
#ifndef CKPT_CHECKPOINT_TASKS_SNAPSHOT_H
#define CKPT_CHECKPOINT_TASKS_SNAPSHOT_H

#include "storage/storage.h"

struct ckpt_snapshot {
    ckpt_storage *storage;
    int32_t action;
    char *url;
    ckpt_upload *upload; /* NULL unless the snapshot was taken. */
};

ckpt_status ckpt_snapshot_restore_or_take(ckpt_storage *storage, const ckpt_snapshot_plan *plan,
                                          const ckpt_deadline *deadline, ckpt_snapshot **snapshot,
                                          ckpt_error **error);
ckpt_status ckpt_snapshot_wait(const ckpt_snapshot *snapshot, const ckpt_deadline *deadline,
                               ckpt_error **error);
void ckpt_snapshot_free(ckpt_snapshot *snapshot);

#endif
