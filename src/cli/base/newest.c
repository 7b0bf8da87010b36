/* Finds the newest checkpoint for a verb, again and again if retention takes it away. */
#include "cli/base/newest.h"

#include "cli/base/output.h"
#include "cli/base/stored.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ATTEMPTS = 10, MAX_JOBS_NAMED = 10 };

typedef struct job_names {
    char *urls[MAX_JOBS_NAMED];
    size_t count;
    bool has_more;
} job_names;

static int
note_job(void *context, const ckpt_checkpoint_info *info)
{
    job_names *jobs = context;

    if ((info->flags & CKPT_CHECKPOINT_COMPLETE) == 0 ||
        (info->flags & CKPT_CHECKPOINT_SAVEPOINT) != 0 ||
        (jobs->count > 0 && strcmp(jobs->urls[jobs->count - 1], info->job_url) == 0))
        return 0;
    if (jobs->count < MAX_JOBS_NAMED && (jobs->urls[jobs->count] = strdup(info->job_url)) != NULL)
        jobs->count++;
    else
        jobs->has_more = true;
    return jobs->has_more;
}

static ckpt_status
refuse_folder(const char *url, const job_names *jobs, cli_failure *failure)
{
    failure_clear(failure);
    for (size_t i = 0; i < jobs->count; i++)
        failure_advise(failure, "%s'%s'", i == 0 ? "name one of them: " : "", jobs->urls[i]);
    if (jobs->has_more)
        failure_advise(failure, "'ckpt ls' shows the rest");
    return fail(failure, CKPT_INVALID, "'%s' is a folder of jobs, not a job", url);
}

/* Whether `url` is the checkpoint or its job. Only the plugin knows all the spellings of a URL, and
 * these are just the places to which it will not copy the checkpoint. */
static bool
is_named_by(const ckpt_completed *completed, const char *url)
{
    ckpt_place place = {.size = sizeof place};

    return ckpt->completed->locate_copy(completed, ckpt->completed->info(completed)->id, url,
                                        &place, NULL) == CKPT_INVALID;
}

/* As stored_latest(), but CKPT_INVALID for a checkpoint of a job below `url`. */
static ckpt_status
open_own(cli_session *session, const char *url, ckpt_completed **completed, cli_failure *failure)
{
    ckpt_status status = stored_latest(session, url, completed, failure);

    if (status != CKPT_OK || is_named_by(*completed, url))
        return status;
    ckpt->completed->free(*completed);
    *completed = NULL;
    return fail(failure, CKPT_INVALID, "'%s' is a folder of jobs, not a job", url);
}

/* An unset variable in "app/$POD" must give neither another pod's state nor "no checkpoint". So
 * look below `url` even if latest() did not, as when the same mistake has acquired it as a job. */
static ckpt_status
open_in_job(cli_session *session, const char *url, ckpt_completed **completed, cli_failure *failure)
{
    ckpt_status status = open_own(session, url, completed, failure);
    job_names jobs = {0};
    ckpt_error *error = NULL;

    if (status != CKPT_NOT_FOUND && status != CKPT_INVALID)
        return status;

    ckpt_status listed =
        ckpt->storage->list(session->storage, url, note_job, &jobs, &session->call, &error);
    if (listed != CKPT_OK) {
        failure_clear(failure);
        failure->cause = error;
        status = listed;
    } else if (jobs.count > 0 || jobs.has_more) {
        /* What the listing showed may be this job's first commit. */
        failure_clear(failure);
        status = open_own(session, url, completed, failure);
        if (status == CKPT_NOT_FOUND || status == CKPT_INVALID)
            status = refuse_folder(url, &jobs, failure);
    }
    while (jobs.count > 0)
        free(jobs.urls[--jobs.count]);
    return status;
}

static void
warn_if_uncertain(const ckpt_checkpoint_info *info)
{
    if ((info->flags & CKPT_CHECKPOINT_UNCERTAIN) != 0)
        output_note("warning: another job may have committed after '%s': not every checkpoint "
                    "records its time, and the files' times are too close or are those of a copy; "
                    "name the job to be sure",
                    info->pointer);
}

ckpt_status
newest_find_and_use(cli_session *session, newest_find_fn find, newest_fn use, void *context,
                    cli_failure *failure)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        ckpt_completed *completed = NULL;
        cli_failure search = {0};
        ckpt_status status = find(session, context, &completed, &search);

        /* With no successor, the removal of the last one is the better explanation. */
        if (status == CKPT_NOT_FOUND && attempt > 0) {
            failure_clear(&search);
            return status;
        }
        failure_clear(failure);
        *failure = search;
        if (status != CKPT_OK)
            return status;

        status = use(session, completed, context, failure);
        ckpt->completed->free(completed);
        if (status != CKPT_NOT_FOUND)
            return status;
    }
    failure_advise(failure, "try again, or have the job keep more checkpoints");
    return fail(failure, CKPT_CONFLICT, "checkpoints are replaced faster than they can be read");
}

typedef struct url_search {
    const char *url;
    newest_scope scope;
    newest_fn use;
    void *context;
} url_search;

static ckpt_status
find_at_url(cli_session *session, void *context, ckpt_completed **completed, cli_failure *failure)
{
    const url_search *search = context;

    return search->scope == NEWEST_OF_JOB ? open_in_job(session, search->url, completed, failure)
                                          : stored_latest(session, search->url, completed, failure);
}

static ckpt_status
warn_and_use(cli_session *session, const ckpt_completed *completed, void *context,
             cli_failure *failure)
{
    const url_search *search = context;

    warn_if_uncertain(ckpt->completed->info(completed));
    return search->use(session, completed, search->context, failure);
}

ckpt_status
newest_use(cli_session *session, const char *url, newest_scope scope, newest_fn use, void *context,
           cli_failure *failure)
{
    return newest_find_and_use(session, find_at_url, warn_and_use,
                               &(url_search){url, scope, use, context}, failure);
}
