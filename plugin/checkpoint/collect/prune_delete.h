/* Prune's two stages of deletion. Each sets `is_deleted` in what has gone, also if it fails. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_DELETE_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_DELETE_H

#include "checkpoint/collect/prune_run.h"

/* Deletes the `_metadata` of the unclaimed checkpoints that go, and disposes our own locations. */
ckpt_status ckpt_prune_uncommit(ckpt_prune_run *run, ckpt_error **error);

/* Aborts the uploads that go, and deletes the other objects. Our shared state is purged. */
ckpt_status ckpt_prune_delete_state(ckpt_prune_run *run, ckpt_error **error);

#endif
