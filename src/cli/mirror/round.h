/* One round of the mirror: copies each job's latest checkpoint, and then frees the older copies. */
#ifndef CLI_MIRROR_ROUND_H
#define CLI_MIRROR_ROUND_H

#include "cli/mirror/jobs.h"

/* Goes on past a job that fails, and prints its error. The result is then CKPT_DAMAGED if that is
 * any job's, and otherwise the first failure. Clear `jobs` whatever the result. */
ckpt_status mirror_round(cli_session *source, cli_session *target, uint64_t keep, mirror_jobs *jobs,
                         cli_failure *failure);

#endif
