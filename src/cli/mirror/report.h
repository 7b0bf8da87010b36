/* Prints what a round of the mirror has done. */
#ifndef CLI_MIRROR_REPORT_H
#define CLI_MIRROR_REPORT_H

#include "cli/mirror/jobs.h"

/* `status` and `failure` are those of the round. */
ckpt_status mirror_report(const cli_command *command, const mirror_jobs *jobs, ckpt_status status,
                          const cli_failure *failure, cli_failure *own_failure);

#endif
