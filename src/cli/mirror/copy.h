/* Copies one checkpoint: through the plugin, unless Flink wrote it. */
#ifndef CLI_MIRROR_COPY_H
#define CLI_MIRROR_COPY_H

#include "cli/base/session.h"

/* `target` may be `session`. `url` is as for the plugin's copy(), and so NULL for a mirror's copy.
 * CKPT_NOT_FOUND if the source is removed meanwhile. */
ckpt_status copy_checkpoint(cli_session *session, cli_session *target, const ckpt_completed *source,
                            const char *url, ckpt_completed **copy, cli_failure *failure);

#endif
