/* The simple layer: saving a checkpoint, whole or in parts, and the retention that follows. */
#include "host/task.h"

#include <stdlib.h>
#include <time.h>

enum { SAVE_FLAGS = CKPT_JOB_FULL | CKPT_JOB_COMPRESS | CKPT_JOB_ALLOW_EMPTY };

/* Looking for debris reads every manifest, which is too much for each save of a job that keeps them
 * all. */
enum { COLLECT_EVERY_S = 600 };

struct ckpt_pending {
    struct ckpt_job *job;
    ckpt_parts *parts;
};

typedef struct saving {
    ckpt_save_request request;
    unsigned flags;
    unsigned keep;
    const char *ticket; /* These two are for a part. */
    const char *part;
    struct ckpt_pending *pending;
    const char *const *parts;
} saving;

static void
note_finding(void *task, const ckpt_finding *finding)
{
    if (finding->kind == CKPT_FOUND_DAMAGED)
        task_warn(task, "%s is damaged, and does not count as kept: %s", finding->url,
                  finding->reason);
}

/* The checkpoint is committed, so a failure here is only a warning. */
static void
retain(host_task *task, const ckpt_completed *newest, unsigned keep)
{
    struct ckpt_job *job = task->job;
    const ckpt_retention retention = {sizeof retention, newest, keep, task, note_finding};
    int64_t now_s = time(NULL);
    ckpt_error *error = NULL;

    if (keep == 0 && llabs(now_s - job->collected_s) < COLLECT_EVERY_S)
        return;
    if (job->plugin->storage->retain(job->storage, &retention, &task->call, &error) == CKPT_OK) {
        job->collected_s = now_s;
        return;
    }
    task_warn(task, "%s is saved, but what is older was not removed: %s", task->result->pointer,
              job->plugin->error->message(error));
    job->plugin->error->free(error);
}

/* Takes `completed` and `error`, as the commit left them. */
static void
conclude(host_task *task, const saving *save, ckpt_status status, ckpt_completed *completed,
         ckpt_error *error)
{
    const ckpt_plugin *plugin = task->job->plugin;

    if (result_take_error(task->result, plugin, status, error) != CKPT_OK) {
        task->job->collected_s = 0;
        return;
    }
    result_name_checkpoint(task->result, plugin->completed->info(completed));
    retain(task, completed, save->keep);
    plugin->completed->free(completed);
}

/* It comes before the commit, which must not be reported as a failure once it has landed. */
static bool
copy_meta(host_task *task, const char *const *meta)
{
    for (const char *const *pair = meta; pair != NULL && pair[0] != NULL && pair[1] != NULL;
         pair += 2)
        result_add_meta(task->result, pair[0], pair[1]);
    return !task->result->lacks_memory ||
           result_fail(task->result, CKPT_NO_MEMORY, "out of memory") == CKPT_OK;
}

static ckpt_save_request
request_of(host_task *task, const saving *save)
{
    ckpt_save_request request = save->request;

    request.size = sizeof request;
    request.flags |= ((save->flags & CKPT_JOB_FULL) != 0 ? 0 : CKPT_SAVE_INCREMENTAL) |
                     ((save->flags & CKPT_JOB_COMPRESS) != 0 ? CKPT_SAVE_COMPRESS : 0) |
                     ((save->flags & CKPT_JOB_ALLOW_EMPTY) != 0 ? CKPT_SAVE_ALLOW_EMPTY : 0);
    request.immutable = (const char *const *)task->job->immutable;
    request.context = task;
    request.progress = task_note_progress;
    return request;
}

static void
save_whole(host_task *task, const void *arguments)
{
    const saving *save = arguments;
    ckpt_save_request request = request_of(task, save);
    ckpt_completed *completed = NULL;
    ckpt_error *error = NULL;

    if (!task_check_flags(task, save->flags, SAVE_FLAGS) || !copy_meta(task, request.meta))
        return;
    request.flags |= CKPT_SAVE_CLEAR_DEBRIS;

    ckpt_status status = task->job->plugin->tree->save(task->job->storage, &request, &task->call,
                                                       NULL, &completed, &error);
    conclude(task, save, status, completed, error);
}

int
ckpt_job_save(struct ckpt_job *job, const char *folder, const char *const *meta, unsigned keep,
              unsigned flags, struct ckpt_result **result)
{
    return task_run(job, save_whole,
                    &(saving){{.folder = folder, .meta = meta}, flags, .keep = keep}, result);
}

int
ckpt_job_save_blob(struct ckpt_job *job, const void *data, unsigned long long size,
                   const char *const *meta, unsigned keep, unsigned flags,
                   struct ckpt_result **result)
{
    const ckpt_save_request request = {
        .blob = size > 0 ? data : "", .blob_size = size, .meta = meta};

    return task_run(job, save_whole, &(saving){request, flags, .keep = keep}, result);
}

static void
save_part(host_task *task, const void *arguments)
{
    const ckpt_plugin *plugin = task->job->plugin;
    const saving *save = arguments;
    const ckpt_save_request request = request_of(task, save);
    ckpt_error *error = NULL;

    if (!task_check_flags(task, save->flags, SAVE_FLAGS))
        return;

    ckpt_status status = plugin->tree->save_part(task->job->storage, save->ticket, save->part,
                                                 &request, &task->call, NULL, &error);
    result_take_error(task->result, plugin, status, error);
}

int
ckpt_job_save_part(struct ckpt_job *job, const char *ticket, const char *part, const char *folder,
                   unsigned flags, struct ckpt_result **result)
{
    return task_run(job, save_part,
                    &(saving){{.folder = folder}, flags, .ticket = ticket, .part = part}, result);
}

static void
begin(host_task *task, const void *arguments)
{
    const ckpt_plugin *plugin = task->job->plugin;
    const saving *save = arguments;
    ckpt_error *error = NULL;

    if (save->pending == NULL) {
        result_fail(task->result, CKPT_INVALID, "the argument 'pending' is NULL");
        return;
    }

    ckpt_status status = plugin->tree->begin(task->job->storage, save->parts, &task->call,
                                             &save->pending->parts, &error);
    result_take_error(task->result, plugin, status, error);
}

int
ckpt_job_begin(struct ckpt_job *job, const char *const *parts, struct ckpt_pending **pending,
               struct ckpt_result **result)
{
    struct ckpt_pending *made = NULL;

    if (pending != NULL && (*pending = made = calloc(1, sizeof *made)) == NULL)
        return result_give(NULL, result);

    int status = task_run(job, begin, &(saving){.pending = made, .parts = parts}, result);
    if (made != NULL)
        made->job = job;
    if (made != NULL && status != CKPT_OK) {
        free(made);
        *pending = NULL;
    }
    return status;
}

const char *
ckpt_pending_ticket(const struct ckpt_pending *pending)
{
    return pending != NULL ? pending->job->plugin->tree->ticket(pending->parts) : NULL;
}

static void
commit(host_task *task, const void *arguments)
{
    const saving *save = arguments;
    ckpt_completed *completed = NULL;
    ckpt_error *error = NULL;

    if (!copy_meta(task, save->request.meta))
        return;

    ckpt_status status = task->job->plugin->tree->commit(save->pending->parts, save->request.meta,
                                                         &task->call, &completed, &error);
    conclude(task, save, status, completed, error);
}

int
ckpt_pending_commit(struct ckpt_pending *pending, const char *const *meta, unsigned keep,
                    struct ckpt_result **result)
{
    return task_run(pending != NULL ? pending->job : NULL, commit,
                    &(saving){{.meta = meta}, .keep = keep, .pending = pending}, result);
}

/* A cancel is often why the checkpoint is given up, so this goes on for a while after one. */
static void
give_up(host_task *task, const void *arguments)
{
    const ckpt_plugin *plugin = task->job->plugin;
    struct ckpt_pending *pending = ((const saving *)arguments)->pending;
    const ckpt_call call = {sizeof call, .cancel = task->call.settle_cancel};
    ckpt_error *error = NULL;

    if (plugin->tree->close(pending->parts, &call, &error) != CKPT_OK) {
        task_warn(task, "a later save will remove the checkpoint that was given up: %s",
                  plugin->error->message(error));
        plugin->error->free(error);
    }
    pending->parts = NULL;
}

void
ckpt_pending_close(struct ckpt_pending *pending)
{
    if (pending == NULL)
        return;
    task_run(pending->job, give_up, &(saving){.pending = pending}, NULL);

    /* It is still there if the task lacked memory or a thread. */
    pending->job->plugin->tree->close(pending->parts, NULL, NULL);
    free(pending);
}
