/* Retention: disposes all but a job's newest checkpoints, then collects its shared state. */
#ifndef CKPT_CHECKPOINT_COLLECT_RETENTION_H
#define CKPT_CHECKPOINT_COLLECT_RETENTION_H

#include "checkpoint/catalog/completed.h"

/* Keeps `count` checkpoints, and adds the number disposed to *disposed. `error` is not NULL. */
ckpt_status ckpt_retain(const ckpt_completed *newest, uint64_t count, uint64_t *disposed,
                        const ckpt_deadline *deadline, ckpt_error **error);

#endif
