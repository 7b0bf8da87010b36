#include "host/task.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { SETTLE_ATTEMPTS = 3, TICK_NS = 100000000, SECOND_NS = 1000000000, LAST_CALL_TICKS = 20 };

typedef struct worker {
    host_task *task;
    task_fn work;
    const void *arguments;
    sem_t done;
} worker;

static uint64_t
bytes_moved(const host_task *task)
{
    ckpt_counters counters = {.size = sizeof counters};

    task->job->plugin->storage->counters(task->job->storage, &counters);
    return task->progress.stage == CKPT_STAGE_READING ? counters.bytes_received
                                                      : counters.bytes_sent;
}

void
task_note_progress(void *context, const ckpt_tree_progress *progress)
{
    host_task *task = context;
    bool moves_bytes =
        progress->stage == CKPT_STAGE_WRITING || progress->stage == CKPT_STAGE_READING;

    pthread_mutex_lock(&task->lock);
    bool begins = moves_bytes && progress->stage != task->progress.stage;
    task->progress = *progress;
    if (begins)
        task->moved_before = bytes_moved(task);
    pthread_mutex_unlock(&task->lock);
}

/* The counters include metadata and retries, so they can pass the total. */
static void
tell_progress(host_task *task, bool is_complete)
{
    pthread_mutex_lock(&task->lock);
    uint64_t total = task->progress.total_bytes;
    uint64_t done = bytes_moved(task) - task->moved_before + task->progress.skipped_bytes;
    pthread_mutex_unlock(&task->lock);

    if (task->job->progress != NULL && total > 0)
        task->job->progress(task->job->hook_context, is_complete || done > total ? total : done,
                            total);
}

static void *
work_and_tell(void *context)
{
    worker *self = context;

    self->work(self->task, self->arguments);
    sem_post(&self->done);
    return NULL;
}

static bool
ends_within_a_tick(worker *other)
{
    struct timespec end;
    int result;

    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + TICK_NS) / SECOND_NS;
    end.tv_nsec = (end.tv_nsec + TICK_NS) % SECOND_NS;
    do
        result = sem_clockwait(&other->done, CLOCK_MONOTONIC, &end);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

static bool
cancel_if_asked(const host_task *task)
{
    const struct ckpt_job *job = task->job;

    if (job->is_cancelled == NULL || job->is_cancelled(job->hook_context) == 0)
        return false;
    job->plugin->cancel->trigger(task->call.cancel);
    return true;
}

/* The host's signals must go on reaching its own threads. */
static int
start_thread(worker *other, pthread_t *thread)
{
    sigset_t all, old;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);

    int code = pthread_create(thread, NULL, work_and_tell, other);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code;
}

static void
run_beside_hooks(host_task *task, task_fn work, const void *arguments)
{
    worker other = {task, work, .arguments = arguments};
    bool is_cancelled = cancel_if_asked(task);
    pthread_t thread;

    sem_init(&other.done, 0, 0);
    if (start_thread(&other, &thread) != 0) {
        result_fail(task->result, CKPT_NO_MEMORY, "cannot start a thread");
    } else {
        for (int ticks_after = 0; !ends_within_a_tick(&other);) {
            if (!is_cancelled)
                tell_progress(task, false);
            is_cancelled = is_cancelled || cancel_if_asked(task);
            if (is_cancelled && ++ticks_after == LAST_CALL_TICKS)
                task->job->plugin->cancel->trigger(task->call.settle_cancel);
        }
        pthread_join(thread, NULL);
        if (task->result->status == CKPT_OK)
            tell_progress(task, true);
    }
    sem_destroy(&other.done);
}

static void
run_with_hooks(host_task *task, task_fn work, const void *arguments)
{
    const ckpt_plugin *plugin = task->job->plugin;
    ckpt_error *error = NULL;
    ckpt_status status = plugin->cancel->create(&task->call.cancel, &error);

    if (status == CKPT_OK)
        status = plugin->cancel->create(&task->call.settle_cancel, &error);
    if (result_take_error(task->result, plugin, status, error) == CKPT_OK)
        run_beside_hooks(task, work, arguments);
    plugin->cancel->free(task->call.settle_cancel);
    plugin->cancel->free(task->call.cancel);
}

int
task_run(struct ckpt_job *job, task_fn work, const void *arguments, struct ckpt_result **result)
{
    host_task task = {job,
                      result_new(),
                      {sizeof task.call, .settle_attempts = SETTLE_ATTEMPTS},
                      .lock = PTHREAD_MUTEX_INITIALIZER};

    if (task.result == NULL)
        return result_give(NULL, result);
    if (job == NULL)
        result_fail(task.result, CKPT_INVALID, "the job or the pending checkpoint is NULL");
    else if (job->progress != NULL || job->is_cancelled != NULL)
        run_with_hooks(&task, work, arguments);
    else
        work(&task, arguments);
    pthread_mutex_destroy(&task.lock);
    return result_give(task.result, result);
}

void
task_warn(host_task *task, const char *format, ...)
{
    char line[sizeof task->result->message];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (task->result->message[0] == '\0')
        memcpy(task->result->message, line, strlen(line) + 1);
    if (task->job->log != NULL)
        task->job->log(task->job->log_context, CKPT_LOG_WARNING, line);
}

bool
task_check_flags(host_task *task, unsigned flags, unsigned known)
{
    return (flags & ~known) == 0 ||
           result_fail(task->result, CKPT_INVALID, "this call does not take the flags 0x%x",
                       flags & ~known) == CKPT_OK;
}
