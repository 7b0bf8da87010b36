/* From handles to the stored bytes that they name, and what a failure to read those means. */
#ifndef CKPT_CHECKPOINT_RESTORE_SOURCE_H
#define CKPT_CHECKPOINT_RESTORE_SOURCE_H

#include "checkpoint/format/resolver.h"
#include "transfer/range.h"

/* Waits until the handle is durable and says where its bytes are. The caller frees the URL. */
ckpt_status ckpt_handle_source(const ckpt_resolver *resolver, const ckpt_handle *handle,
                               const ckpt_deadline *deadline, ckpt_source *source,
                               ckpt_error **error);

/* Gives the meaning of a failed read: missing or wrong bytes are CKPT_DAMAGED, but CKPT_NOT_FOUND
 * when the whole checkpoint has gone. */
ckpt_status ckpt_classify_read_failure(const ckpt_resolver *resolver, ckpt_status status,
                                       const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_handles_read_into(const ckpt_resolver *resolver, ckpt_handle *const *handles,
                                   size_t count, const ckpt_sink *sink,
                                   const ckpt_deadline *deadline, ckpt_error **error);

#endif
