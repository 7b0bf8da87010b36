/* Reads a checkpoint's bytes for `verify`. */
#ifndef CLI_VERIFY_DEEP_H
#define CLI_VERIFY_DEEP_H

#include "cli/verify/result.h"

/* Read the files that are modified, or with `is_deep` all of them and the `_metadata`, and add the
 * damage to `result`. It skips files that have a problem already, and bytes that were read for an
 * earlier checkpoint. */
ckpt_status audit_read(audit *result, bool is_deep, cli_failure *failure);

#endif
