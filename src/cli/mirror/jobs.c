#include "cli/mirror/jobs.h"

#include "cli/base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct search {
    const char *root;
    int root_length; /* Less a slash at its end. */
    mirror_jobs *jobs;
    size_t room;
    bool lacks_memory;
} search;

/* The length of the job's path in JOB/chk-N/NAME, with its slash, or -1 for any other path. */
static int
job_length(const char *path)
{
    const char *name = strrchr(path, '/');
    const char *slash = name != NULL ? memrchr(path, '/', (size_t)(name - path)) : NULL;
    const char *folder = slash != NULL ? slash + 1 : path;

    if (name == NULL || !text_starts_with(folder, "chk-"))
        return -1;

    const char *id = folder + strlen("chk-");
    return id < name && id + strspn(id, "0123456789") == name ? (int)(folder - path) : -1;
}

/* Takes ownership of `url`. Only a job inside another can make the outer one come up twice. */
static mirror_job *
find_or_add(search *state, char *url)
{
    mirror_jobs *jobs = state->jobs;

    for (size_t i = jobs->count; i-- > 0 && text_starts_with(jobs->items[i].url, url);) {
        if (strcmp(jobs->items[i].url, url) == 0) {
            free(url);
            return &jobs->items[i];
        }
    }
    if (jobs->count == state->room) {
        mirror_job *items = reallocarray(jobs->items, 2 * state->room + 1, sizeof *items);

        if (items == NULL) {
            free(url);
            return NULL;
        }
        jobs->items = items;
        state->room = 2 * state->room + 1;
    }
    jobs->items[jobs->count] = (mirror_job){.url = url};
    return &jobs->items[jobs->count++];
}

/* Any object in a chk-N counts, since the listing may miss each `_metadata` of a busy job. */
static int
note_object(void *context, const ckpt_object_info *object)
{
    search *state = context;
    int length = job_length(object->name);
    mirror_job *job = NULL;
    char *url;

    if (length < 0)
        return 0;
    if (asprintf(&url, "%.*s/%.*s", state->root_length, state->root, length, object->name) >= 0)
        job = find_or_add(state, url);
    if (job != NULL && object->time_ms > job->listed_ms &&
        strcmp(strrchr(object->name, '/'), "/_metadata") == 0)
        job->listed_ms = object->time_ms;
    return state->lacks_memory = job == NULL;
}

/* A job that showed no `_metadata` can only have committed after the listing. */
static int64_t
commit_ms(const mirror_job *job)
{
    return job->listed_ms > 0 ? job->listed_ms : INT64_MAX;
}

static int
oldest_first(const void *left, const void *right)
{
    const mirror_job *a = left;
    const mirror_job *b = right;
    int order = (commit_ms(a) > commit_ms(b)) - (commit_ms(a) < commit_ms(b));

    return order != 0 ? order : strcmp(a->url, b->url);
}

ckpt_status
mirror_jobs_find(cli_session *session, const char *url, mirror_jobs *jobs, cli_failure *failure)
{
    size_t length = strlen(url);
    search state = {url, (int)(length - (url[length - 1] == '/')), .jobs = jobs};
    ckpt_status status = ckpt->objects->list(session->storage, url, CKPT_OBJECT_RECURSIVE,
                                             note_object, &state, &session->call, &failure->cause);

    if (status == CKPT_OK && state.lacks_memory)
        status = fail_no_memory(failure);
    if (jobs->count > 1)
        qsort(jobs->items, jobs->count, sizeof *jobs->items, oldest_first);
    for (size_t i = 0; i < jobs->count; i++) {
        char *slash = strrchr(jobs->items[i].url, '/');

        if (slash > jobs->items[i].url && slash[-1] != '/')
            *slash = '\0';
    }
    return status;
}

void
mirror_jobs_clear(mirror_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        mirror_job *job = &jobs->items[i];

        free(job->url);
        free(job->source);
        free(job->pointer);
        free(job->standby);
        free(job->message);
    }
    free(jobs->items);
    *jobs = (mirror_jobs){0};
}
