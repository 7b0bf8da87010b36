/* Maps a refused request to the IAM action that it needs, and a failed check to advice. */
#include "cli/doctor/diagnosis.h"

#include "cli/base/plugin.h"
#include "cli/base/text.h"

#include <stdio.h>
#include <string.h>

/* Any other operation needs s3:PutObject: a write, each step of an upload, and a copy. */
static const struct {
    const char *operation;
    const char *permission;
} permissions[] = {
    {"abort_upload", "s3:AbortMultipartUpload"},
    {"list", "s3:ListBucket"},
    {"delete", "s3:DeleteObject"},
    {"read", "s3:GetObject"},
    {"stat", "s3:GetObject"},
};

/* With these codes, a 403 says that the request was not authenticated. No policy was consulted. */
static const char *const authentication_codes[] = {
    "SignatureDoesNotMatch", "InvalidAccessKeyId",   "ExpiredToken",
    "InvalidToken",          "RequestTimeTooSkewed",
};

bool
doctor_is_forbidden(ckpt_status status, const cli_failure *failure)
{
    if (status != CKPT_DENIED)
        return false;
    if (failure->cause == NULL) /* The plugin only warned: see check_list_uploads(). */
        return true;

    const char *code = ckpt->error->s3_code(failure->cause);
    if (code == NULL)
        code = "";
    for (size_t i = 0; i < sizeof authentication_codes / sizeof authentication_codes[0]; i++) {
        if (strcmp(code, authentication_codes[i]) == 0)
            return false;
    }
    return strcmp(code, "AccessDenied") == 0 || ckpt->error->http_status(failure->cause) == 403;
}

bool
doctor_is_fatal(ckpt_status status, const cli_failure *failure)
{
    return status == CKPT_UNREACHABLE || status == CKPT_TIMED_OUT ||
           status == CKPT_OUTCOME_UNKNOWN || status == CKPT_CANCELLED ||
           (status == CKPT_DENIED && !doctor_is_forbidden(status, failure));
}

static const char *
permission_for(const char *operation)
{
    for (size_t i = 0; operation != NULL && i < sizeof permissions / sizeof permissions[0]; i++) {
        if (strcmp(operation, permissions[i].operation) == 0)
            return permissions[i].permission;
    }
    return "s3:PutObject";
}

static void
name_permission(const ckpt_error *error, doctor_diagnosis *diagnosis)
{
    if (error == NULL) {
        snprintf(diagnosis->permission, sizeof diagnosis->permission, LIST_UPLOADS_PERMISSION);
        return;
    }

    /* AWS's own message may name the action, which can be another service's, such as KMS. */
    static const char lead[] = "not authorized to perform: ";
    const char *named = strstr(ckpt->error->reason(error), lead);

    if (named == NULL ||
        sscanf(named + strlen(lead), "%63[A-Za-z0-9:]", diagnosis->permission) != 1)
        snprintf(diagnosis->permission, sizeof diagnosis->permission, "%s",
                 permission_for(ckpt->error->operation(error)));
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
        name_permission(failure->cause, &diagnosis);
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
