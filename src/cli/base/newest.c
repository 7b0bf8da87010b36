/* Finds the newest checkpoint for a verb, again and again if retention takes it away. */
#include "cli/base/newest.h"

#include "cli/base/output.h"
#include "cli/base/stored.h"

enum { MAX_ATTEMPTS = 10 };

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
    const ckpt_query query = {sizeof query, &search->url, 1, .flags = CKPT_QUERY_ONE_JOB};

    return search->scope == NEWEST_OF_JOB
               ? ckpt->storage->find_latest(session->storage, &query, &session->call, completed,
                                            &failure->cause)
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
