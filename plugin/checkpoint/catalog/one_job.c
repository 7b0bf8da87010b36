#include "checkpoint/catalog/one_job.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/format/layout.h"

#include <string.h>

enum { MAX_JOBS_NAMED = 10 };

typedef struct {
    ckpt_buffer names;
    char last[CKPT_URL_SIZE];
    size_t count;
    bool has_savepoint;
} jobs_below;

static int
note_job(void *context, const ckpt_checkpoint_info *info)
{
    jobs_below *jobs = context;

    if (!(info->flags & CKPT_CHECKPOINT_COMPLETE) || strcmp(jobs->last, info->job_url) == 0)
        return 0;
    if (info->flags & CKPT_CHECKPOINT_SAVEPOINT) {
        jobs->has_savepoint = true;
        return 0;
    }
    ckpt_text_copy(jobs->last, sizeof jobs->last, info->job_url);
    if (++jobs->count > MAX_JOBS_NAMED)
        ckpt_buffer_add_text(&jobs->names, "; 'ckpt ls' shows the rest");
    else
        ckpt_buffer_printf(&jobs->names, "; %s'%s'", jobs->count == 1 ? "name one of them: " : "",
                           info->job_url);
    return jobs->count > MAX_JOBS_NAMED;
}

/* An unset variable in "app/$POD" must give neither another pod's state nor "no checkpoint". */
ckpt_status
ckpt_latest_of_one_job(ckpt_storage *storage, const ckpt_search *search,
                       const ckpt_deadline *deadline, ckpt_completed **completed, bool *is_new,
                       ckpt_error **error)
{
    const char *root = search->roots[0];
    ckpt_search own = *search;
    jobs_below jobs = {0};
    ckpt_error *failure = NULL;

    own.may_descend = false;
    *is_new = false;

    ckpt_status status = ckpt_latest(storage, &own, deadline, completed, error);
    if (status != CKPT_NOT_FOUND)
        return status;
    if (ckpt_list_checkpoints(storage, root, note_job, &jobs, deadline, &failure) != CKPT_OK) {
        status = ckpt_error_copy(failure, error);
    } else if (jobs.count == 0) {
        *is_new = !jobs.has_savepoint && !ckpt_is_checkpoint_folder(root);
        if (jobs.has_savepoint)
            ckpt_error_append(error, "; it has a savepoint, which only its pointer restores");
    } else if ((status = ckpt_latest(storage, &own, deadline, completed, error)) ==
               CKPT_NOT_FOUND) {
        /* What the listing showed was not this job's first commit. */
        status = ckpt_fail(error, CKPT_INVALID, "'%s' is a folder of jobs, not a job%s", root,
                           ckpt_buffer_text(&jobs.names));
    }
    ckpt_error_free(failure);
    ckpt_buffer_free(&jobs.names);
    return status;
}
