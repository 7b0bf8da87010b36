/* What `ckpt doctor` prints: lines as the checks end, or one JSON object after them all. */
#ifndef CLI_DOCTOR_REPORT_H
#define CLI_DOCTOR_REPORT_H

#include "cli/doctor/run.h"

/* Each function adds to the JSON report and, without --json, prints at once. */

void report_start(doctor_run *run, const char *url);

/* A setting that was reported before is repeated only if changed. */
void report_setting(doctor_run *run, const char *name, const char *value, const char *source);
void report_ability(doctor_run *run, const char *name, bool is_present);
void report_waiver(doctor_run *run, check_id id, const char *reason);

/* For a check that passed or failed. */
void report_check(doctor_run *run, check_id id, uint64_t elapsed_us, ckpt_status status,
                  const cli_failure *failure);

/* `cause` is the check whose failure is the reason, or CHECK_COUNT for an interrupt. */
void report_skip(doctor_run *run, check_id id, check_id cause, bool is_shown);

void report_leftover(doctor_run *run, const char *kind, const char *url);

/* Frees the report. */
ckpt_status report_finish(doctor_run *run, bool is_fit, cli_failure *failure);

#endif
