/*
 * From a failed check to what the user should do. One call of the plugin can send several kinds of
 * request, and only its message tells which was refused. test/cli/test_doctor.py pins these words.
 */
#include "cli/doctor/diagnosis.h"

#include "cli/base/plugin.h"
#include "cli/base/text.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *activity;
    const char *permission;
} permissions[] = {
    {"listing the uploads of s3", "s3:ListBucketMultipartUploads"},
    {"aborting the upload of s3", "s3:AbortMultipartUpload"},
    {"listing s3", "s3:ListBucket"},
    {"deleting s3", "s3:DeleteObject"},
    {"reading s3", "s3:GetObject"},
    {"looking up s3", "s3:GetObject"},
    {"", "s3:PutObject"}, /* Also for each step of an upload, and the target of a copy. */
};

static const char *
cause_of(const cli_failure *failure)
{
    return failure->cause != NULL ? ckpt->error->message(failure->cause) : "";
}

bool
doctor_is_forbidden(ckpt_status status, const cli_failure *failure)
{
    const char *cause = cause_of(failure);

    return status == CKPT_DENIED && strstr(cause, "their policy") != NULL &&
           strstr(cause, "getting credentials") == NULL;
}

bool
doctor_is_fatal(ckpt_status status, const cli_failure *failure)
{
    return status == CKPT_UNREACHABLE || status == CKPT_TIMED_OUT ||
           status == CKPT_OUTCOME_UNKNOWN || status == CKPT_CANCELLED ||
           (status == CKPT_DENIED && !doctor_is_forbidden(status, failure));
}

static void
name_permission(const char *cause, doctor_diagnosis *diagnosis)
{
    /* The store may name the action itself, and that may be another service's, such as KMS. */
    static const char lead[] = "not authorized to perform: ";
    const char *named = strstr(cause, lead);
    size_t i = 0;

    if (named != NULL &&
        sscanf(named + strlen(lead), "%63[A-Za-z0-9:]", diagnosis->permission) == 1)
        return;
    while (strstr(cause, permissions[i].activity) == NULL)
        i++;
    snprintf(diagnosis->permission, sizeof diagnosis->permission, "%s", permissions[i].permission);
}

static const char *
remedy_for(const char *permission)
{
    if (text_starts_with(permission, "s3:ListBucket"))
        return "allow it on the bucket itself (arn:aws:s3:::BUCKET)";
    if (text_starts_with(permission, "s3:"))
        return "allow it on the objects (arn:aws:s3:::BUCKET/PREFIX/*)";
    return "allow it on the resource that the store names";
}

doctor_diagnosis
doctor_diagnose(const char *lost, bool is_conditional, ckpt_status status,
                const cli_failure *failure)
{
    doctor_diagnosis diagnosis = {0};

    if (doctor_is_forbidden(status, failure)) {
        name_permission(cause_of(failure), &diagnosis);
        diagnosis.remedy = remedy_for(diagnosis.permission);
    } else if (status == CKPT_UNSUPPORTED && lost != NULL) {
        diagnosis.lost = lost;
        diagnosis.remedy = is_conditional
                               ? "use a store that enforces the condition; or, if a job never has "
                                 "two writers, accept the loss with -o single_writer=true"
                               : "check any cache or gateway in front of the store, or use another";
    }
    return diagnosis;
}
