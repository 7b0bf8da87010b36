/* Adds problems to the result of a verification, and keeps its verdict in step. */
#include "cli/verify/result.h"

#include "cli/base/text.h"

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

/* The plugin's messages name their object, which a problem has already. Rewrites `message`. */
static const char *
without_url(char *message, const char *url)
{
    char *rest = NULL;

    for (char *found = message; (found = strstr(found, url)) != NULL; found += strlen(url))
        rest = found + strlen(url);
    if (rest != NULL && text_starts_with(rest, ": "))
        return rest + strlen(": ");
    if (rest == NULL || rest[0] != ' ')
        return message;
    rest[-2] = 'i';
    rest[-1] = 't';
    return rest - 2;
}

ckpt_status
audit_add_failure(audit *result, problem_kind kind, const char *url, cli_failure *failure)
{
    char *message = failure_message(failure);
    char *own = NULL;

    failure_clear(failure);
    if (message == NULL)
        return fail_no_memory(failure);

    /* Only its words tell what the plugin found damaged. test/cli/test_verify.py pins them. */
    bool is_manifest = url == NULL && text_starts_with(message, "the manifest of ");
    if (url == NULL &&
        asprintf(&own, "%s/%s", result->pointer, is_manifest ? "_manifest" : "_metadata") < 0) {
        free(message);
        return fail_no_memory(failure);
    }
    if (url == NULL)
        url = own;

    const char *reason = without_url(message, is_manifest ? result->pointer : url);
    ckpt_status status = audit_add(result, kind, url, reason, failure);
    free(own);
    free(message);
    return status;
}

bool
audit_has_right_size(const state_file *file)
{
    return file->object.presence == OBJECT_FOUND && file->object.size >= file->min_size &&
           file->object.size <= file->max_size;
}
