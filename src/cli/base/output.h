/* Results go to standard output and all else to standard error, as text or as lines of JSON. */
#ifndef CLI_BASE_OUTPUT_H
#define CLI_BASE_OUTPUT_H

#include "cli/base/failure.h"
#include "cli/base/json.h"

/* Call first, before any file is opened. */
void output_init(void);

void output_use_json(void);
bool output_is_json(void);

/* Print `result` and free it. Pass `is_built` as false if adding a member failed: that is reported
 * as CKPT_NO_MEMORY. */
ckpt_status output_json(cJSON *result, bool is_built, cli_failure *failure);

/* Print the result of a verb that names one checkpoint: its pointer, or json_checkpoint(). */
ckpt_status output_checkpoint(const ckpt_checkpoint_info *info, cli_failure *failure);

/* Fail if anything printed so far did not reach standard output. */
ckpt_status output_flush(cli_failure *failure);

/* The rest write to standard error, from any thread. */

__attribute__((format(printf, 1, 2))) void output_note(const char *format, ...);

/* Warn of a damaged checkpoint that --sound passed over, and add it to `array`. False without
 * memory. */
bool output_skipped(cJSON *array, const ckpt_finding *finding);

/* Print a failure that does not end the command. */
void output_warning(const cli_failure *failure);

/* Print the failure that ends the command. */
void output_error(const cli_failure *failure, ckpt_status status);

/* Replace the status line with `line`, which is ASCII; "" erases it. Only for a terminal. */
void output_status_line(const char *line);

#endif
