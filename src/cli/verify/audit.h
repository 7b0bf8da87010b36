/* Checks one checkpoint against what is stored. */
#ifndef CLI_VERIFY_AUDIT_H
#define CLI_VERIFY_AUDIT_H

#include "cli/verify/result.h"

/* Damage is reported in `result`, with CKPT_OK. The call fails only if the store does not answer or
 * refuses. Clear `result` whatever the status. */
ckpt_status audit_run(cli_session *session, verify_memo *memo, const char *pointer, audit *result,
                      cli_failure *failure);

/* The same for `completed`, which passes to `result`. With NULL, it opens `pointer`. */
ckpt_status audit_run_opened(cli_session *session, verify_memo *memo, const char *pointer,
                             ckpt_completed *completed, audit *result, cli_failure *failure);
void audit_clear(audit *result);

#endif
