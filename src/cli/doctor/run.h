/* The state of one `ckpt doctor`, shared by its checks, its clean-up and its report. */
#ifndef CLI_DOCTOR_RUN_H
#define CLI_DOCTOR_RUN_H

#include "cli/base/session.h"

#include <cJSON.h>

/* In the order in which they run. */
typedef enum check_id {
    CHECK_CONNECT,
    CHECK_WRITE,
    CHECK_READ,
    CHECK_LIST,
    CHECK_DELETE,
    CHECK_CREATE_ONLY,
    CHECK_CREATE_RACE,
    CHECK_IF_MATCH,
    CHECK_MULTIPART,
    CHECK_LIST_UPLOADS,
    CHECK_ABORT_UPLOAD,
    CHECK_CREATE_MULTIPART,
    CHECK_COPY,
    CHECK_BATCH_DELETE,
    CHECK_LATENCY,
    CHECK_COUNT
} check_id;

typedef enum check_verdict {
    VERDICT_SKIPPED,
    VERDICT_OK,
    VERDICT_WAIVED,
    VERDICT_FAILED
} check_verdict;

enum { MAX_OBJECTS = 32 };

typedef struct doctor_run {
    ckpt_storage *storage; /* Opened on `folder`. */
    const ckpt_call *interruptible;
    char *folder; /* All that is written lies below this URL. */
    bool is_single_writer;
    check_verdict verdicts[CHECK_COUNT];
    uint64_t write_us; /* Medians, once CHECK_LATENCY has passed. */
    uint64_t read_us;

    /* Every URL handed out, for a clean-up that cannot list. */
    struct doctor_object {
        char *url;
        bool may_exist;
    } objects[MAX_OBJECTS];
    size_t object_count;
    bool may_have_untracked; /* A failure may have left something that is not in `objects`. */

    cJSON *report;
    bool is_report_incomplete; /* For lack of memory. */
} doctor_run;

typedef struct doctor_check {
    const char *name;
    const char *summary;
    /* CKPT_UNSUPPORTED says that the store lacks what is checked. */
    ckpt_status (*run)(doctor_run *run, cli_failure *failure);
    unsigned needs;      /* A bit for each check that must have passed. */
    bool is_conditional; /* The option single_writer waives it. */
    const char *lost;    /* The guarantee that a store which lacks it cannot give. */
} doctor_check;

/* From checks.c. */
extern const doctor_check doctor_checks[CHECK_COUNT];

/* From diagnosis.c. */

typedef struct doctor_diagnosis {
    char permission[64]; /* An IAM action, or "". */
    const char *lost;    /* May be NULL. */
    const char *remedy;  /* Likewise. */
} doctor_diagnosis;

/* Whether the store knows the caller, and a policy forbids the request. */
bool doctor_is_forbidden(ckpt_status status, const cli_failure *failure);

/* Whether any further request would fail in the same way. */
bool doctor_is_fatal(ckpt_status status, const cli_failure *failure);

doctor_diagnosis doctor_diagnose(const doctor_check *check, ckpt_status status,
                                 const cli_failure *failure);

/* From cleanup.c. */

/* The length of the part of a local `url` that exists. For any other URL, its whole length. */
size_t doctor_existing_length(const char *url);

/* Remove the run's folder, and the local folders above it that lie beyond `existing_length`. Report
 * whatever stays, and return whether nothing does. */
bool doctor_clean_up(doctor_run *run, ckpt_storage *storage, size_t existing_length);

/* From report.c. Each adds to the JSON report and, without --json, prints at once. */

void report_start(doctor_run *run, const char *url);

/* A setting that was reported before is repeated only if changed. */
void report_setting(doctor_run *run, const char *name, const char *value, const char *source);

/* For a check that passed, failed or was waived. */
void report_check(doctor_run *run, check_id id, uint64_t elapsed_us, ckpt_status status,
                  const cli_failure *failure);

/* `cause` is the check whose failure is the reason, or CHECK_COUNT for an interrupt. */
void report_skip(doctor_run *run, check_id id, check_id cause, bool is_shown);

void report_leftover(doctor_run *run, const char *kind, const char *url);

/* Frees the report. */
ckpt_status report_finish(doctor_run *run, bool is_fit, cli_failure *failure);

#endif
