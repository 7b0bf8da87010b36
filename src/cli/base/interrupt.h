/* Turns SIGINT, SIGTERM and SIGHUP into a cancelled call, so that the verb can clean up. */
#ifndef CLI_BASE_INTERRUPT_H
#define CLI_BASE_INTERRUPT_H

#include "cli/base/failure.h"

/* Trigger `cancel` on the first signal; a later SIGINT ends the process. Call this before any other
 * thread starts, since threads inherit the signal mask. */
ckpt_status interrupt_start(ckpt_cancel *cancel, cli_failure *failure);

/* Stop using `cancel`, so that it can be freed. Safe without interrupt_start(). */
void interrupt_stop(void);

/* CKPT_CANCELLED once a signal has come. For loops that make no blocking call. */
ckpt_status interrupt_check(cli_failure *failure);

#endif
