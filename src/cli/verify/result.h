/* The result of verifying one checkpoint: its verdict and its problems. */
#ifndef CLI_VERIFY_RESULT_H
#define CLI_VERIFY_RESULT_H

#include "cli/verify/inventory.h"

typedef enum audit_verdict {
    AUDIT_SOUND,
    AUDIT_DAMAGED,
    AUDIT_UNKNOWN, /* Nothing was found wrong, but not all could be checked. */
    AUDIT_GONE     /* It was disposed meanwhile. */
} audit_verdict;

typedef enum problem_kind {
    PROBLEM_MISSING,
    PROBLEM_WRONG_SIZE,
    PROBLEM_CORRUPT,
    PROBLEM_ARCHIVED,
    PROBLEM_UNCHECKED /* Could not be checked. The other kinds are damage. */
} problem_kind;

typedef struct audit_problem {
    problem_kind kind;
    char *url;
    char *reason; /* May be NULL. */
} audit_problem;

typedef struct audit {
    cli_session *session;
    verify_memo *memo;
    const char *pointer;
    ckpt_completed *completed;
    inventory found;
    bool is_metadata_archived;
    audit_verdict verdict;
    audit_problem *problems;
    size_t problem_count;
    size_t copied_count; /* Files of a plain copy that Flink reads at the old URL. */
    const char *old_url; /* The old URL of one of those files. */
} audit;

/* `reason` may be NULL. */
ckpt_status audit_add(audit *result, problem_kind kind, const char *url, const char *reason,
                      cli_failure *failure);

/* Turn `failure` into a problem, and clear it. If `url` is NULL, the problem is of the object that
 * the plugin's error names, or else of the checkpoint's `_metadata`. */
ckpt_status audit_add_failure(audit *result, problem_kind kind, const char *url,
                              cli_failure *failure);

bool audit_has_right_size(const state_file *file);

#endif
