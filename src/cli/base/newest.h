/* Picks the checkpoint that a JOB or POINTER operand means, and keeps up with retention. */
#ifndef CLI_BASE_NEWEST_H
#define CLI_BASE_NEWEST_H

#include "cli/base/session.h"

typedef enum newest_scope {
    NEWEST_OF_JOB, /* A folder of jobs is CKPT_INVALID, with a message that names them. */
    NEWEST_OF_ANY_JOB
} newest_scope;

/* Gives CKPT_NOT_FOUND if the checkpoint was removed under it, and can then be called again. */
typedef ckpt_status (*newest_fn)(cli_session *session, const ckpt_completed *completed,
                                 void *context, cli_failure *failure);

/* Call `use` on the newest checkpoint at `url`, and start over with its successor if it is removed
 * meanwhile. CKPT_NOT_FOUND only if `url` has none. CKPT_CONFLICT if they go too fast. */
ckpt_status newest_use(cli_session *session, const char *url, newest_scope scope, newest_fn use,
                       void *context, cli_failure *failure);

#endif
