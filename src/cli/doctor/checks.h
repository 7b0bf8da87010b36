/* The checks of `ckpt doctor`, and which depends on which. */
#ifndef CLI_DOCTOR_CHECKS_H
#define CLI_DOCTOR_CHECKS_H

#include "cli/doctor/run.h"

typedef struct doctor_check {
    const char *name;
    const char *summary;
    /* CKPT_UNSUPPORTED says that the store lacks what is checked. */
    ckpt_status (*run)(doctor_run *run, cli_failure *failure);
    unsigned needs;      /* A bit for each check that must have passed. */
    bool is_conditional; /* The option single_writer waives it. */
    const char *lost;    /* The guarantee that is lost if this check fails. */
} doctor_check;

extern const doctor_check doctor_checks[CHECK_COUNT];

#endif
