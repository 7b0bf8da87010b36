/*
 * A host may declare a handle whose object has since been collected, discarded or damaged. So a
 * commit checks every object that its own location did not upload.
 */
#ifndef CKPT_CHECKPOINT_SAVE_REUSE_H
#define CKPT_CHECKPOINT_SAVE_REUSE_H

#include "checkpoint/save/metadata.h"

/* Call it once the manifest and the state are stored; see purge_log.h. After a success, no
 * collector deletes these objects while that manifest exists. Sends no request if all are fresh. */
ckpt_status ckpt_check_reused(const ckpt_metadata *metadata, const ckpt_deadline *deadline,
                              ckpt_error **error);

#endif
