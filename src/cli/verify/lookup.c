/*
 * Looks up objects by folder. A folder with several wanted objects is listed; other objects get a
 * request each. Folders are handled in parallel, since entropy injection gives each file its own.
 */
#include "cli/verify/lookup.h"

#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Listing the top of a bucket needs a higher threshold: it may hold any number of other objects. */
enum { MIN_TO_LIST = 3, MIN_TO_LIST_BUCKET = 100, MAX_THREADS = 16 };

typedef struct object_group {
    object_lookup **objects;
    size_t count;
    size_t folder_length; /* Of the folder in each url_path(), with its slash. */
    bool is_tree;
} object_group;

typedef struct lookup {
    cli_session *session;
    pthread_mutex_t lock; /* Guards the rest. */
    object_lookup **next;
    object_lookup **end;
    ckpt_status status;
    cli_failure *failure;
} lookup;

static int
compare_objects(const void *left, const void *right)
{
    return url_compare((*(object_lookup *const *)left)->url, (*(object_lookup *const *)right)->url);
}

/* File merging and ForSt spread a job's files over many subfolders, which one listing covers. */
static object_group
start_group(object_lookup **first)
{
    const char *place = url_path((*first)->url);
    const char *name = place;
    object_group group = {.objects = first, .count = 1};

    for (const char *slash; (slash = strchr(name, '/')) != NULL; name = slash + 1) {
        bool holds_state = name != place && (text_starts_with(name, "shared/") ||
                                             text_starts_with(name, "taskowned/"));

        /* A folder of jobs may be called "shared" too. */
        if (holds_state && (strchr(slash + 1, '/') == NULL || text_starts_with(slash, "/job_") ||
                            text_starts_with(slash, "/op_"))) {
            group.is_tree = true;
            group.folder_length = (size_t)(slash + 1 - place);
            return group;
        }
    }
    group.folder_length = (size_t)(name - place);
    return group;
}

static bool
take_group(lookup *work, object_group *group)
{
    pthread_mutex_lock(&work->lock);

    bool has_one = work->status == CKPT_OK && work->next < work->end;
    if (has_one) {
        const char *url = (*work->next)->url;

        *group = start_group(work->next);
        for (work->next++; work->next < work->end; work->next++, group->count++) {
            const char *other = (*work->next)->url;

            if (!url_same_kind(url, other) ||
                start_group(work->next).folder_length != group->folder_length ||
                memcmp(url_path(url), url_path(other), group->folder_length) != 0)
                break;
        }
    }
    pthread_mutex_unlock(&work->lock);
    return has_one;
}

static int
note_listed(void *context, const ckpt_object_info *info)
{
    const object_group *group = context;
    size_t low = 0;

    for (size_t high = group->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(url_path(group->objects[middle]->url) + group->folder_length, info->name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; !info->is_folder && low < group->count; low++) {
        object_lookup *object = group->objects[low];

        if (strcmp(url_path(object->url) + group->folder_length, info->name) != 0)
            break;
        object->presence = OBJECT_FOUND;
        object->size = info->length;
    }
    return 0;
}

static ckpt_status
list_group(cli_session *session, object_group *group, cli_failure *failure)
{
    const char *url = group->objects[0]->url;
    char *folder = strndup(url, (size_t)(url_path(url) - url) + group->folder_length);
    if (folder == NULL)
        return fail_no_memory(failure);

    ckpt_status status =
        ckpt->objects->list(session->storage, folder, group->is_tree ? CKPT_OBJECT_RECURSIVE : 0,
                            note_listed, group, &session->call, &failure->cause);
    for (size_t i = 0; status == CKPT_OK && i < group->count; i++) {
        if (group->objects[i]->presence != OBJECT_FOUND)
            group->objects[i]->presence = OBJECT_MISSING;
    }
    free(folder);
    return status;
}

static ckpt_status
ask_for(cli_session *session, object_lookup *object, cli_failure *failure)
{
    ckpt_status status = stored_size(session, object->url, &object->size, failure);

    if (status == CKPT_OK) {
        object->presence = OBJECT_FOUND;
    } else if (status == CKPT_NOT_FOUND || status == CKPT_INVALID) {
        object->presence = status == CKPT_NOT_FOUND ? OBJECT_MISSING : OBJECT_UNSUPPORTED;
        status = failure_dismiss(failure);
    }
    return status;
}

static ckpt_status
look_up_group(cli_session *session, object_group *group, cli_failure *failure)
{
    const char *url = group->objects[0]->url;
    bool is_bucket = group->folder_length <= strcspn(url_path(url), "/") + 1;
    ckpt_status status = CKPT_OK;

    if (!url_is_local(url) && group->count >= (is_bucket ? MIN_TO_LIST_BUCKET : MIN_TO_LIST)) {
        status = list_group(session, group, failure);

        /* Fall back to single requests: a policy may allow reading another job's files but not
         * listing them. */
        if (status != CKPT_DENIED && status != CKPT_INVALID && status != CKPT_TOO_LARGE)
            return status;
        status = failure_dismiss(failure);
    }
    for (size_t i = 0; status == CKPT_OK && i < group->count; i++)
        status = ask_for(session, group->objects[i], failure);
    return status;
}

static void *
look_up_groups(void *context)
{
    lookup *work = context;
    object_group group;

    while (take_group(work, &group)) {
        cli_failure failure = {0};
        ckpt_status status = look_up_group(work->session, &group, &failure);

        pthread_mutex_lock(&work->lock);
        if (status != CKPT_OK && work->status == CKPT_OK) {
            work->status = status;
            *work->failure = failure;
        } else {
            failure_clear(&failure);
        }
        pthread_mutex_unlock(&work->lock);
    }
    return NULL;
}

ckpt_status
lookup_objects(cli_session *session, object_lookup **objects, size_t count, cli_failure *failure)
{
    lookup work = {session, PTHREAD_MUTEX_INITIALIZER, objects, objects + count, CKPT_OK, failure};
    pthread_t threads[MAX_THREADS - 1];
    size_t started = 0;

    qsort(objects, count, sizeof(object_lookup *), compare_objects);
    while (started + 1 < count && started + 1 < MAX_THREADS &&
           pthread_create(&threads[started], NULL, look_up_groups, &work) == 0)
        started++;
    look_up_groups(&work);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return work.status;
}
