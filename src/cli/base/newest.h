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

typedef ckpt_status (*newest_find_fn)(cli_session *session, void *context,
                                      ckpt_completed **completed, cli_failure *failure);

/* As newest_use(), for the checkpoint that `find` opens. */
ckpt_status newest_find_and_use(cli_session *session, newest_find_fn find, newest_fn use,
                                void *context, cli_failure *failure);

#endif
