/* Adds problems to the result of a verification, and keeps its verdict in step. */
#include "cli/verify/result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ckpt_status
audit_add(audit *result, problem_kind kind, const char *url, const char *reason,
          cli_failure *failure)
{
    size_t count = result->problem_count;

    if ((count & (count - 1)) == 0) {
        audit_problem *more = reallocarray(result->problems, 2 * count + 1, sizeof *more);
        if (more == NULL)
            return fail_no_memory(failure);
        result->problems = more;
    }

    audit_problem *added = &result->problems[result->problem_count++];
    *added = (audit_problem){kind, strdup(url), reason != NULL ? strdup(reason) : NULL};
    if (kind != PROBLEM_UNCHECKED)
        result->verdict = AUDIT_DAMAGED;
    else if (result->verdict == AUDIT_SOUND)
        result->verdict = AUDIT_UNKNOWN;
    return added->url != NULL ? CKPT_OK : fail_no_memory(failure);
}

ckpt_status
audit_add_failure(audit *result, problem_kind kind, const char *url, cli_failure *failure)
{
    cli_failure found = *failure;
    char metadata_url[CKPT_URL_SIZE + sizeof "/_metadata"];

    *failure = (cli_failure){0};
    if (url == NULL && found.cause != NULL)
        url = ckpt->error->url(found.cause);
    if (url == NULL) {
        snprintf(metadata_url, sizeof metadata_url, "%s/_metadata", result->pointer);
        url = metadata_url;
    }

    const char *reason = found.cause != NULL ? ckpt->error->reason(found.cause) : found.context;
    ckpt_status status = audit_add(result, kind, url, reason, failure);
    failure_clear(&found);
    return status;
}

bool
audit_has_right_size(const state_file *file)
{
    return file->object.presence == OBJECT_FOUND && file->object.size >= file->min_size &&
           file->object.size <= file->max_size;
}
