/* Refuses operands that were surely meant as something else. Both give CKPT_INVALID. */
#ifndef CLI_BASE_OPERAND_H
#define CLI_BASE_OPERAND_H

#include "cli/base/failure.h"

/* For the DIR of `verb`, whose operands are `names`. */
ckpt_status operand_check_folder(const char *folder, const char *verb, const char *names,
                                 cli_failure *failure);

/* For what only a command line shows to be a slip. The plugin checks the rest. */
ckpt_status operand_check_url(const char *url, cli_failure *failure);

#endif
