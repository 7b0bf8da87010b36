/* Outputs that another process can go on with, as a sink's files are. plugin.h has the contracts.
 */
#ifndef CKPT_OBJECTS_RESUMABLE_H
#define CKPT_OBJECTS_RESUMABLE_H

#include "objects/output.h"

/* Takes ownership of `tail_url`, which may be NULL. */
ckpt_status ckpt_resumable_export(ckpt_output *output, char *tail_url,
                                  const ckpt_deadline *deadline, ckpt_upload_state *state,
                                  ckpt_error **error);

/* `output` is new. The state's `tail_url` is already parsed. */
ckpt_status ckpt_resumable_adopt(ckpt_output *output, const ckpt_upload_state *state,
                                 const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_resumable_finish(ckpt_output *output, const ckpt_deadline *deadline,
                                  ckpt_error **error);

/* Ends its requests, and waits for that. */
void ckpt_resumable_stop(ckpt_output *output);

#endif
