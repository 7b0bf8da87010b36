/* Explains a failed check: the missing permission or the lost guarantee, and the remedy. */
#ifndef CLI_DOCTOR_DIAGNOSIS_H
#define CLI_DOCTOR_DIAGNOSIS_H

#include "cli/base/failure.h"

#include <stdbool.h>

#define LIST_UPLOADS_PERMISSION "s3:ListBucketMultipartUploads"

typedef struct doctor_diagnosis {
    char permission[64]; /* An IAM action, or "". */
    const char *lost;    /* May be NULL. */
    const char *remedy;  /* Likewise. */
} doctor_diagnosis;

/* Whether the store knows the caller, and a policy forbids the request. */
bool doctor_is_forbidden(ckpt_status status, const cli_failure *failure);

/* Whether any further request would fail in the same way. */
bool doctor_is_fatal(ckpt_status status, const cli_failure *failure);

/* `lost` and `is_conditional` are those of the doctor_check that failed. */
doctor_diagnosis doctor_diagnose(const char *lost, bool is_conditional, ckpt_status status,
                                 const cli_failure *failure);

#endif
