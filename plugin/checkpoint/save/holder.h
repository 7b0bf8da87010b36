/* Taking a location as its holder, which alone may finalize it or dispose it on failure. */
#ifndef CKPT_CHECKPOINT_SAVE_HOLDER_H
#define CKPT_CHECKPOINT_SAVE_HOLDER_H

#include "checkpoint/save/location.h"

ckpt_status ckpt_location_claim(ckpt_storage *storage, int64_t id, const ckpt_deadline *deadline,
                                ckpt_location **location, ckpt_error **error);
ckpt_status ckpt_location_claim_next(ckpt_storage *storage, const ckpt_deadline *deadline,
                                     ckpt_location **location, ckpt_error **error);
/* `folder` may be NULL, for the default. */
ckpt_status ckpt_location_for_savepoint(ckpt_storage *storage, int64_t id, const char *folder,
                                        const ckpt_deadline *deadline, ckpt_location **location,
                                        ckpt_error **error);
/* `folder` is named like a checkpoint or a savepoint, and may be in any job. `mark` is the SHA-256
 * of the metadata. If an earlier copy with the same `mark` holds the folder, this takes it over. */
ckpt_status ckpt_location_for_copy(ckpt_storage *storage, const char *folder, int64_t savepoint_id,
                                   const char *mark, const ckpt_deadline *deadline,
                                   ckpt_location **location, ckpt_error **error);

/* Releases a claim that its holder cannot use. Errors are ignored: a claim left behind expires. */
void ckpt_location_release_claim(ckpt_location *location);

#endif
