/* Duplicating state into a location by server-side copy. */
#ifndef CKPT_CHECKPOINT_SAVE_DUPLICATE_H
#define CKPT_CHECKPOINT_SAVE_DUPLICATE_H

#include "checkpoint/save/location.h"

/* CKPT_UNSUPPORTED, with the reason, unless `handle` can be duplicated into `location`. */
ckpt_status ckpt_check_duplicable(const ckpt_location *location, const ckpt_handle *handle,
                                  const ckpt_resolver *origin, ckpt_error **error);
ckpt_status ckpt_duplicate(ckpt_location *location, ckpt_scope scope, ckpt_handle *handle,
                           const ckpt_resolver *origin, bool wait, const ckpt_deadline *deadline,
                           ckpt_handle **copy, ckpt_error **error);

#endif
