/* Reads every byte of a checkpoint, for `verify --deep`. */
#ifndef CLI_VERIFY_DEEP_H
#define CLI_VERIFY_DEEP_H

#include "cli/verify/result.h"

/* Read the `_metadata` and every file that has the right size, and add the damage to `result`. */
ckpt_status audit_read_all(audit *result, cli_failure *failure);

#endif
