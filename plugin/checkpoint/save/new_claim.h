/* The checks that follow taking a claim: of the epoch, of the id, and that the folder is free. */
#ifndef CKPT_CHECKPOINT_SAVE_NEW_CLAIM_H
#define CKPT_CHECKPOINT_SAVE_NEW_CLAIM_H

#include "checkpoint/save/location.h"

/* All in one round trip. */
ckpt_status ckpt_check_new_claim(ckpt_location *location, bool must_be_vacant,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* The same for a location that `is_unchecked`, given a listing of the claims that began after its
 * own was taken. If that shows nothing new, no request is sent. */
ckpt_status ckpt_check_claim_late(ckpt_location *location, const ckpt_listing *claims,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* For a savepoint: CKPT_CONFLICT if its folder has a `_metadata` or a manifest. */
ckpt_status ckpt_check_vacancy(const ckpt_location *location, const ckpt_deadline *deadline,
                               ckpt_error **error);

#endif
