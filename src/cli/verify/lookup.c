/*
 * Looks up objects by folder. A folder with several wanted objects is listed; other objects get a
 * request each. Folders are handled in parallel, since entropy injection gives each file its own.
 */
#include "cli/verify/lookup.h"

#include "cli/base/text.h"
#include "cli/base/url.h"

#include <pthread.h>
#include <stdio.h>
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
    verify_memo *memo;
    lookup_detail detail;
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

static object_lookup
describe_found(const char *url, const ckpt_object_info *info)
{
    return (object_lookup){.url = url,
                           .presence = OBJECT_FOUND,
                           .size = info->length,
                           .time_ms = info->time_ms,
                           .is_archived = info->is_archived != 0};
}

typedef struct listing {
    verify_memo *memo;
    const char *folder; /* With its slash. */
    bool has_memory;
} listing;

static int
note_listed(void *context, const ckpt_object_info *info)
{
    listing *each = context;
    char url[CKPT_URL_SIZE];

    if (!info->is_folder &&
        (size_t)snprintf(url, sizeof url, "%s%s", each->folder, info->name) < sizeof url) {
        object_lookup object = describe_found(url, info);

        each->has_memory = memo_note_object(each->memo, &object);
    }
    return !each->has_memory;
}

/* *is_listed is false if only single requests can tell what is there: a policy may allow reading
 * another job's files but not listing them. Frees `folder`, which ends in a slash. */
static ckpt_status
list_folder(cli_session *session, verify_memo *memo, char *folder, bool is_tree, bool *is_listed,
            cli_failure *failure)
{
    if (folder == NULL)
        return fail_no_memory(failure);

    listing found = {memo, folder, true};
    ckpt_status status =
        ckpt->objects->list(session->storage, folder, is_tree ? CKPT_OBJECT_RECURSIVE : 0,
                            note_listed, &found, &session->call, &failure->cause);
    free(folder);
    if (!found.has_memory)
        return fail_no_memory(failure);
    *is_listed = status == CKPT_OK;
    if (status == CKPT_DENIED || status == CKPT_INVALID || status == CKPT_TOO_LARGE)
        return failure_dismiss(failure);
    return status;
}

ckpt_status
lookup_tree(cli_session *session, verify_memo *memo, const char *folder, cli_failure *failure)
{
    char *with_slash;
    bool is_listed;

    if (asprintf(&with_slash, "%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/") < 0)
        return fail_no_memory(failure);
    return list_folder(session, memo, with_slash, true, &is_listed, failure);
}

static ckpt_status
ask_for(cli_session *session, object_lookup *object, cli_failure *failure)
{
    ckpt_object_info info = {.size = sizeof info};
    ckpt_status status = ckpt->objects->stat(session->storage, object->url, 0, &session->call,
                                             &info, &failure->cause);

    if (status == CKPT_OK) {
        *object = describe_found(object->url, &info);
    } else if (status == CKPT_NOT_FOUND || status == CKPT_INVALID) {
        object->presence = status == CKPT_NOT_FOUND ? OBJECT_MISSING : OBJECT_UNSUPPORTED;
        status = failure_dismiss(failure);
    }
    return status;
}

static bool
is_worth_listing(const object_group *group, lookup_detail detail)
{
    const char *url = group->objects[0]->url;

    if (url_is_local(url))
        return false;
    if (group->folder_length <= url_bucket_length(url) + 1)
        return group->count >= MIN_TO_LIST_BUCKET;
    return detail == LOOKUP_TIMES || group->count >= MIN_TO_LIST;
}

static ckpt_status
look_up_group(const lookup *work, object_group *group, cli_failure *failure)
{
    const char *url = group->objects[0]->url;
    ckpt_status status = CKPT_OK;
    bool is_listed = false;

    if (is_worth_listing(group, work->detail))
        status = list_folder(work->session, work->memo,
                             strndup(url, (size_t)(url_path(url) - url) + group->folder_length),
                             group->is_tree, &is_listed, failure);
    for (size_t i = 0; status == CKPT_OK && i < group->count; i++) {
        object_lookup *object = group->objects[i];

        if (memo_recall_object(work->memo, object))
            continue;
        if (is_listed)
            object->presence = OBJECT_MISSING;
        else
            status = ask_for(work->session, object, failure);
        if (status == CKPT_OK && !memo_note_object(work->memo, object))
            status = fail_no_memory(failure);
    }
    return status;
}

static void *
look_up_groups(void *context)
{
    lookup *work = context;
    object_group group;

    while (take_group(work, &group)) {
        cli_failure failure = {0};
        ckpt_status status = look_up_group(work, &group, &failure);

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

/* Move those that `memo` does not know to the front, and count them. */
static size_t
recall(verify_memo *memo, object_lookup **objects, size_t count)
{
    size_t unknown = 0;

    for (size_t i = 0; i < count; i++) {
        object_lookup *object = objects[i];

        if (!memo_recall_object(memo, object)) {
            objects[i] = objects[unknown];
            objects[unknown++] = object;
        }
    }
    return unknown;
}

ckpt_status
lookup_objects(cli_session *session, verify_memo *memo, object_lookup **objects, size_t count,
               lookup_detail detail, cli_failure *failure)
{
    count = recall(memo, objects, count);

    lookup work = {.session = session,
                   .memo = memo,
                   .detail = detail,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .next = objects,
                   .end = objects + count,
                   .failure = failure};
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
