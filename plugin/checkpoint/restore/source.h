/* Finds the stored bytes behind handles, reads them in bulk, and classifies read failures. */
#ifndef CKPT_CHECKPOINT_RESTORE_SOURCE_H
#define CKPT_CHECKPOINT_RESTORE_SOURCE_H

#include "checkpoint/format/resolver.h"
#include "transfer/range.h"

/* Waits until the state is durable, then fills in `source`. The caller frees source->url. */
ckpt_status ckpt_handle_source(const ckpt_resolver *resolver, const ckpt_handle *handle,
                               const ckpt_deadline *deadline, ckpt_source *source,
                               ckpt_error **error);

/* Gives the status to report for a failed read. Missing or wrong bytes are CKPT_DAMAGED, unless the
 * whole checkpoint has been disposed, which is CKPT_NOT_FOUND. */
ckpt_status ckpt_classify_read_failure(const ckpt_resolver *resolver, ckpt_status status,
                                       const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_handles_read_into(const ckpt_resolver *resolver, ckpt_handle *const *handles,
                                   size_t count, const ckpt_sink *sink,
                                   const ckpt_deadline *deadline, ckpt_error **error);

#endif
