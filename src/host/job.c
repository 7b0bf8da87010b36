/* The simple layer: opening a job, its settings and its counters. */
#include "host/task.h"

#include <stdlib.h>
#include <string.h>

#define COUNTER(name)                                                                              \
    {                                                                                              \
#name, offsetof(ckpt_counters, name)                                                       \
    }

static const struct {
    const char *name;
    size_t offset;
} counters[] = {
    COUNTER(requests),       COUNTER(bytes_sent),      COUNTER(bytes_received),
    COUNTER(retries),        COUNTER(throttles),       COUNTER(hedges),
    COUNTER(commits),        COUNTER(commit_time_us),  COUNTER(peak_buffer_bytes),
    COUNTER(spilled_bytes),  COUNTER(bytes_copied),    COUNTER(held_back_bytes),
    COUNTER(passed_over),    COUNTER(unchecked_bytes), COUNTER(failed_commits),
    COUNTER(last_commit_ms), COUNTER(last_save_us),    COUNTER(last_restore_us),
};

enum { COUNTER_COUNT = sizeof counters / sizeof counters[0] };

/* A job whose plugin cannot be loaded is CKPT_UNSUPPORTED. CKPT_NOT_FOUND would look like "no
 * checkpoint". */
static ckpt_status
open_storage(struct ckpt_job *job, const ckpt_config *config, struct ckpt_result *result)
{
    char reason[CKPT_HOST_REASON_SIZE];
    ckpt_error *error = NULL;

    if (config->checkpoint_url == NULL)
        return result_fail(result, CKPT_INVALID, "the job's URL is NULL");
    if (config->log_level < 0)
        return result_fail(result, CKPT_INVALID, "the log level is negative");
    if (ckpt_host_load(NULL, &job->plugin, reason, sizeof reason) != CKPT_OK)
        return result_fail(result, CKPT_UNSUPPORTED, "%s", reason);
    if (job->plugin->version < 4)
        return result_fail(result, CKPT_UNSUPPORTED,
                           "the plugin, of release %s, is older than this libckpt",
                           job->plugin->release);

    ckpt_status status = job->plugin->storage->open(config, &job->storage, &error);
    return result_take_error(result, job->plugin, status, error);
}

int
ckpt_job_open(const char *url, const char *const *options, int log_level,
              void (*log)(void *context, int level, const char *message), void *context,
              struct ckpt_job **job, struct ckpt_result **result)
{
    const ckpt_config config = {sizeof config,          url,
                                .options = options,     .log = log,
                                .log_context = context, .log_level = log_level};
    struct ckpt_job *made = calloc(1, sizeof *made);
    struct ckpt_result *outcome = made != NULL ? result_new() : NULL;

    if (job != NULL)
        *job = NULL;
    if (outcome != NULL && job == NULL) {
        result_fail(outcome, CKPT_INVALID, "the argument 'job' is NULL");
    } else if (outcome != NULL && open_storage(made, &config, outcome) == CKPT_OK) {
        made->log = log;
        made->log_context = context;
        *job = made;
        made = NULL;
    }
    free(made);
    return result_give(outcome, result);
}

void
ckpt_job_set_hooks(struct ckpt_job *job,
                   void (*progress)(void *context, unsigned long long done,
                                    unsigned long long total),
                   int (*is_cancelled)(void *context), void *context)
{
    if (job == NULL)
        return;
    job->progress = progress;
    job->is_cancelled = is_cancelled;
    job->hook_context = context;
}

/* A copy in one block. NULL without memory. */
static char **
copy_list(const char *const *list)
{
    size_t count = 0;
    size_t size = 0;

    for (; list != NULL && list[count] != NULL; count++)
        size += strlen(list[count]) + 1;

    char **copy = (char **)malloc((count + 1) * sizeof *copy + size);
    if (copy == NULL)
        return NULL;

    char *next = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = next;
        next = stpcpy(next, list[i]) + 1;
    }
    copy[count] = NULL;
    return copy;
}

static void
set_immutable(host_task *task, const void *globs)
{
    char **copy = copy_list((const char *const *)globs);

    if (copy == NULL) {
        result_fail(task->result, CKPT_NO_MEMORY, "out of memory");
        return;
    }
    free((void *)task->job->immutable);
    task->job->immutable = copy;
}

int
ckpt_job_set_immutable(struct ckpt_job *job, const char *const *globs, struct ckpt_result **result)
{
    return task_run(job, set_immutable, (const void *)globs, result);
}

static void
acquire(host_task *task, const void *unused)
{
    const ckpt_plugin *plugin = task->job->plugin;
    ckpt_error *error = NULL;
    ckpt_status status =
        plugin->storage->acquire(task->job->storage, &task->call, &(uint64_t){0}, &error);

    (void)unused;
    result_take_error(task->result, plugin, status, error);
}

int
ckpt_job_acquire(struct ckpt_job *job, struct ckpt_result **result)
{
    return task_run(job, acquire, NULL, result);
}

const char *
ckpt_job_counter_name(unsigned index)
{
    return index < COUNTER_COUNT ? counters[index].name : NULL;
}

unsigned long long
ckpt_job_counter(struct ckpt_job *job, const char *name)
{
    ckpt_counters all = {.size = sizeof all};
    uint64_t value = 0;

    if (job == NULL || name == NULL)
        return 0;
    job->plugin->storage->counters(job->storage, &all);
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        if (strcmp(name, counters[i].name) == 0)
            memcpy(&value, (const char *)&all + counters[i].offset, sizeof value);
    }
    return value;
}

void
ckpt_job_close(struct ckpt_job *job)
{
    if (job == NULL)
        return;
    job->plugin->storage->close(job->storage);
    free((void *)job->immutable);
    free(job);
}
