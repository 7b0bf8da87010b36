/* Why a command failed. Functions return a ckpt_status and put the message in a cli_failure. */
#ifndef CLI_BASE_FAILURE_H
#define CLI_BASE_FAILURE_H

#include <ckpt/plugin.h>

/* Reported as "context: cause; advice". Any part may be NULL. Start from all zeros. */
typedef struct cli_failure {
    char *context;
    ckpt_error *cause; /* Pass its address to the plugin as `error`. */
    char *advice;
} cli_failure;

/* Prepend text to the failure's context. Returns `status`. */
__attribute__((format(printf, 3, 4))) ckpt_status fail(cli_failure *failure, ckpt_status status,
                                                       const char *format, ...);

/* Report "cannot `action` '`path`'" with the text of errno. Returns CKPT_IO. */
ckpt_status fail_errno(cli_failure *failure, const char *action, const char *path);

ckpt_status fail_no_memory(cli_failure *failure);

/* Add what the user should know or do next. */
__attribute__((format(printf, 2, 3))) void failure_advise(cli_failure *failure, const char *format,
                                                          ...);

/* Free its parts and zero it, so that `failure` can be used again. */
void failure_clear(cli_failure *failure);

/* Clear a failure that the caller has handled. Returns CKPT_OK. */
ckpt_status failure_dismiss(cli_failure *failure);

/* Put the failure in one line, for free(). NULL without memory. */
char *failure_message(const cli_failure *failure);

/* The exit status of a command that ends with `status`. */
int failure_exit_status(ckpt_status status);

#endif
