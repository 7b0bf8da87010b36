/*
 * Checkpoints that have no claim and no manifest, such as Flink's. Whoever first creates a folder's
 * `_metadata` owns the folder. plugin.h has the contracts. The URLs here are already parsed.
 */
#ifndef CKPT_CHECKPOINT_SAVE_UNCLAIMED_H
#define CKPT_CHECKPOINT_SAVE_UNCLAIMED_H

#include "objects/output.h"

/* A checkpoint that the host means to write. */
typedef struct {
    ckpt_storage *storage;
    const char *folder;
    const void *metadata;
    size_t size;
} ckpt_unclaimed;

/* `files` are the URLs of its state. *found is CKPT_FOLDER_*, and is set on success only. */
ckpt_status ckpt_unclaimed_check_write(const ckpt_unclaimed *checkpoint, char *const *files,
                                       size_t count, const ckpt_deadline *deadline, int32_t *found,
                                       ckpt_error **error);

ckpt_status ckpt_unclaimed_commit(const ckpt_unclaimed *checkpoint, const ckpt_deadline *deadline,
                                  ckpt_error **error);

/* `output` may be NULL. */
ckpt_status ckpt_unclaimed_check_remove(ckpt_storage *storage, const char *folder,
                                        ckpt_output *output, const ckpt_deadline *deadline,
                                        ckpt_error **error);

#endif
