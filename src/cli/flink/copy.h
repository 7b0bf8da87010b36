/* Copies a checkpoint that Flink wrote, and rewrites the paths in its `_metadata`. */
#ifndef CLI_FLINK_COPY_H
#define CLI_FLINK_COPY_H

#include "cli/flink/checkpoint.h"

/* `checkpoint` was opened from `source`. `target` may be `session`. `url` is as for the plugin's
 * copy(), and so NULL for a mirror's copy. */
ckpt_status flink_copy(cli_session *session, cli_session *target, const ckpt_completed *source,
                       const flink_checkpoint *checkpoint, const char *url, ckpt_completed **copy,
                       cli_failure *failure);

#endif
