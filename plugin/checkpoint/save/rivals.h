/*
 * Two writers of an unclaimed checkpoint can share its folder, and one that fails removes it. The
 * remover writes a mark and then looks for `_metadata`; the committer writes `_metadata` and then
 * looks for a mark. So at least one sees the other. plugin.h has the contracts.
 */
#ifndef CKPT_CHECKPOINT_SAVE_RIVALS_H
#define CKPT_CHECKPOINT_SAVE_RIVALS_H

#include "objects/output.h"

/* `output` may be NULL. */
ckpt_status ckpt_unclaimed_remove(ckpt_storage *storage, const char *folder, ckpt_output *output,
                                  const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_unclaimed_confirm(ckpt_storage *storage, const char *folder, char *const *files,
                                   size_t count, const ckpt_deadline *deadline, ckpt_error **error);

#endif
