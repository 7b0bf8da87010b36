/*
 * A host may declare a handle whose object has since been collected, discarded or damaged. So a
 * commit checks every object that its own location did not upload.
 */
#ifndef CKPT_CHECKPOINT_SAVE_REUSE_H
#define CKPT_CHECKPOINT_SAVE_REUSE_H

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/save/metadata.h"

/* Whether the commit has any such object. */
bool ckpt_has_reused(const ckpt_metadata *metadata);

/* Call it once the manifest and the state are stored; see purge_log.h. After a success, no
 * collector deletes these objects while that manifest exists. Sends no request if all are fresh.
 * `job` is NULL, or the job's catalog as loaded since then, which may be all that it needs. */
ckpt_status ckpt_check_reused(const ckpt_metadata *metadata, const ckpt_catalog *job,
                              const ckpt_deadline *deadline, ckpt_error **error);

#endif
