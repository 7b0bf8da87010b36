/* Chooses the folder of a checkpoint's copy, and the path of each of its objects. */
#ifndef CKPT_CHECKPOINT_COPY_PLACEMENT_H
#define CKPT_CHECKPOINT_COPY_PLACEMENT_H

#include "checkpoint/catalog/completed.h"

/* Gives the folder for a copy of `source` to `url`. `id` is the copy's id, or -1 for a
 * savepoint. With a NULL `url`, the copy is a mirror's: it has the path below the checkpoint URL of
 * `target` that `source` has below its own. */
ckpt_status ckpt_place_copy(const ckpt_completed *source, ckpt_storage *target, int64_t id,
                            const char *url, char **folder, ckpt_error **error);

/* Adds the references of `original` to `plan`, with their paths at `target`. The caller must hold
 * the claim on `target`. */
ckpt_status ckpt_place_objects(const ckpt_manifest *original, const ckpt_resolver *target,
                               ckpt_manifest *plan, const ckpt_deadline *deadline,
                               ckpt_error **error);

#endif
