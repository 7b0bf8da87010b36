/* Completed checkpoints: the reference-counted object that a host restores from. */
#ifndef CKPT_CHECKPOINT_CATALOG_COMPLETED_H
#define CKPT_CHECKPOINT_CATALOG_COMPLETED_H

#include "checkpoint/catalog/stored.h"
#include "checkpoint/format/resolver.h"

struct ckpt_completed {
    atomic_size_t references;
    ckpt_stored stored;
    char *job;
    ckpt_resolver resolver;
    ckpt_checkpoint_info info;
};

/* Allocates a checkpoint with only stored.folder set. Fill in `stored`, then call
 * ckpt_completed_describe(). The steps are separate so that no allocation can fail after a commit.
 * `folder` is NULL if the checkpoint is not persistent. Returns NULL when out of memory. */
ckpt_completed *ckpt_completed_new(ckpt_storage *storage, const char *folder);
void ckpt_completed_describe(ckpt_completed *completed);

/* Makes a checkpoint of `stored`, which is complete and undamaged, and leaves that zeroed. Returns
 * NULL when out of memory, and then leaves it as it was. */
ckpt_completed *ckpt_completed_take(ckpt_storage *storage, ckpt_stored *stored);

/* Makes a checkpoint like `stored`, which has `content`. Returns NULL when out of memory. */
ckpt_completed *ckpt_completed_of_foreign(ckpt_storage *storage, const ckpt_stored *stored);

/* `folder` has been through ckpt_pointer_parse(). */
ckpt_status ckpt_completed_open(ckpt_storage *storage, const char *folder,
                                const ckpt_deadline *deadline, ckpt_completed **completed,
                                ckpt_error **error);

ckpt_status ckpt_completed_metadata(const ckpt_completed *completed, ckpt_handle **handle,
                                    ckpt_error **error);

ckpt_completed *ckpt_completed_retain(ckpt_completed *completed);
void ckpt_completed_release(ckpt_completed *completed);

#endif
