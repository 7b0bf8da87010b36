/* Finds the checkpoint whose state lies in a folder that entropy injection set apart from it. */
#ifndef CLI_VERIFY_ENTROPY_H
#define CLI_VERIFY_ENTROPY_H

#include "cli/base/session.h"

/* `folder` has no `_metadata`, and is spelt as the plugin does. *owner, for free(), is the pointer
 * of a complete checkpoint that references a file in it, or NULL if none was found. It costs a
 * look-up for each segment of `folder`, and misses an owner whose marker was only part of a
 * segment. */
ckpt_status entropy_find_owner(cli_session *session, const char *folder, char **owner,
                               cli_failure *failure);

#endif
