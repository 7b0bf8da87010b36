/* Where a copy of a checkpoint, and each of its objects, goes. */
#ifndef CKPT_CHECKPOINT_COPY_PLACEMENT_H
#define CKPT_CHECKPOINT_COPY_PLACEMENT_H

#include "checkpoint/catalog/completed.h"

/* The folder that `url` means for a copy of `source`, which has `id` or with -1 is a savepoint. */
ckpt_status ckpt_place_copy(const ckpt_completed *source, int64_t id, const char *url,
                            char **folder, ckpt_error **error);

/* Adds the references of `original` to `plan`, with the paths that they get at `target`, whose
 * claim the caller holds. */
ckpt_status ckpt_place_objects(const ckpt_manifest *original, const ckpt_resolver *target,
                               ckpt_manifest *plan, const ckpt_deadline *deadline,
                               ckpt_error **error);

#endif
