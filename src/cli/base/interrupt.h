/* Turns SIGINT, SIGTERM and SIGHUP into a cancelled call, so that the verb can clean up. */
#ifndef CLI_BASE_INTERRUPT_H
#define CLI_BASE_INTERRUPT_H

#include "cli/base/failure.h"

/* Trigger `cancel` on the first signal; a second one ends the process. Call this before any other
 * thread starts, since threads inherit the signal mask. */
ckpt_status interrupt_start(ckpt_cancel *cancel, cli_failure *failure);

/* A call for settling and cleaning up, which go on after a signal. It is cancelled a few seconds
 * after SIGTERM or SIGHUP. Valid until interrupt_stop(). */
const ckpt_call *interrupt_last_call(void);

/* Make SIGTERM and SIGHUP end the process within ten seconds even if it is stuck, as in a read of a
 * dead mount. It then prints `result`, which is a whole line, and `message`, and exits as for
 * `status`. Both texts are copied, and may be NULL. Call this again whenever the outcome changes.
 */
void interrupt_set_outcome(ckpt_status status, const char *result, const char *message);

/* Stop using `cancel`, so that it can be freed. Safe without interrupt_start(). */
void interrupt_stop(void);

/* CKPT_CANCELLED once a signal has come. For loops that make no blocking call. */
ckpt_status interrupt_check(cli_failure *failure);

#endif
