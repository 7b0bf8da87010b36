#include "checkpoint/collect/usage_jobs.h"

#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"

#include <stdlib.h>
#include <string.h>

/* Makes `folder` a home of the job at `url`. A folder that is of several kinds has the lowest. */
static ckpt_status
add_home(ckpt_ledger *ledger, const char *folder, const char *url, int32_t kind, ckpt_error **error)
{
    ckpt_index_node *node = ckpt_index_add(&ledger->jobs, url);

    if (node && !node->value)
        node->value = calloc(1, sizeof(ckpt_ledger_job));

    ckpt_ledger_job *job = node ? node->value : NULL;
    ckpt_index_node *home = job ? ckpt_index_add(&ledger->homes, folder) : NULL;
    if (!home)
        return ckpt_no_memory(error);
    home->value = job;
    if (!job->kind || kind < job->kind)
        job->kind = kind;
    return CKPT_OK;
}

/* An entropy folder looks like a job with no checkpoint, but counts for the job that wrote it. */
static ckpt_status
add_job(ckpt_ledger *ledger, const char *folder, ckpt_error **error)
{
    const ckpt_ledger_job *known = ckpt_index_get(&ledger->homes, folder);

    if (known && known->kind == CKPT_FOLDER_JOB)
        return CKPT_OK;

    const ckpt_job_marks *owner = ckpt_sweep_owner(&ledger->sweep, folder);
    if (!owner || ckpt_index_get(&ledger->sweep.marks.jobs, folder))
        return add_home(ledger, folder, folder, CKPT_FOLDER_JOB, error);

    const char *random = ckpt_url_place(folder) + owner->entropy.at;
    char *url = ckpt_format("%.*s%s", (int)(random - folder), folder, strchrnul(random + 1, '/'));
    ckpt_status status =
        url ? add_home(ledger, folder, url, CKPT_FOLDER_JOB, error) : ckpt_no_memory(error);
    free(url);
    return status;
}

/* Adds the job that the object's path shows, even if that has no checkpoint. The deepest folder
 * with a layout name decides, as it does for the collector. */
static ckpt_status
add_job_of_object(ckpt_ledger *ledger, const ckpt_entry *object, ckpt_error **error)
{
    ckpt_status status = ckpt_sweep_set_url(&ledger->sweep, object, error);

    if (status != CKPT_OK)
        return status;

    char *url = ledger->sweep.url.data;
    const char *top = url + strlen(ledger->sweep.marks.url);
    for (char *end = strrchr(url, '/'), *start; end > top; end = start) {
        start = memrchr(url, '/', (size_t)(end - url));
        *end = '\0';

        const char *name = start + 1;
        const char *rest = end + 1;
        bool is_state = strcmp(name, CKPT_SHARED) == 0 || strcmp(name, CKPT_TASK_OWNED) == 0;
        bool is_tasks = strcmp(name, CKPT_TASKS) == 0;
        bool is_job =
            strcmp(name, CKPT_CLAIMS) == 0 || (is_state && (!*rest || ckpt_is_shared_path(rest)));

        if (ckpt_is_checkpoint_folder(url))
            break;
        if (is_job || is_tasks) {
            *start = '\0';
            return is_job ? add_job(ledger, url, error)
                          : add_home(ledger, url, url, CKPT_FOLDER_OTHER, error);
        }
        *end = '/';
    }
    return CKPT_OK;
}

/* Finds the deepest home above `url`, and the deepest checkpoint's folder below that. */
static ckpt_ledger_place
find_place(ckpt_ledger *ledger, char *url)
{
    ckpt_ledger_place place = {0};

    for (char *end = strrchr(url, '/'); end && !place.job;
         end = memrchr(url, '/', (size_t)(end - url))) {
        *end = '\0';
        place.job = ckpt_index_get(&ledger->homes, url);
        place.in_job = end + 1;
        if (!place.checkpoint && !(place.job && place.job->kind == CKPT_FOLDER_JOB)) {
            place.checkpoint = ckpt_index_get(&ledger->checkpoints, url);
            place.in_checkpoint = end + 1;
        }
        *end = '/';
    }
    return place;
}

static ckpt_status
find_job_of(ckpt_ledger *ledger, ckpt_ledger_checkpoint *checkpoint, ckpt_error **error)
{
    char *inside = ckpt_url_child(checkpoint->folder, "");

    if (!inside)
        return ckpt_no_memory(error);
    checkpoint->job = find_place(ledger, inside).job;
    free(inside);
    return CKPT_OK;
}

static ckpt_status
add_job_of_checkpoint(ckpt_ledger *ledger, ckpt_ledger_checkpoint *checkpoint, ckpt_error **error)
{
    if (checkpoint->id < 0)
        return CKPT_OK;

    char *job = ckpt_url_parent(checkpoint->folder);
    ckpt_status status = job ? add_job(ledger, job, error) : ckpt_no_memory(error);
    free(job);
    return status;
}

/* A savepoint counts for the job that it lies in. Without one, its parent folder stands in. */
static ckpt_status
add_savepoint_folder(ckpt_ledger *ledger, ckpt_ledger_checkpoint *checkpoint, ckpt_error **error)
{
    ckpt_status status = find_job_of(ledger, checkpoint, error);

    if (status != CKPT_OK || (checkpoint->job && checkpoint->job->kind == CKPT_FOLDER_JOB))
        return status;

    char *parent = ckpt_url_parent(checkpoint->folder);
    status = parent ? add_home(ledger, parent, parent, CKPT_FOLDER_SAVEPOINTS, error)
                    : ckpt_no_memory(error);
    free(parent);
    return status;
}

static ckpt_status
for_each_covered(ckpt_ledger *ledger,
                 ckpt_status (*act)(ckpt_ledger *, ckpt_ledger_checkpoint *, ckpt_error **),
                 ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (const ckpt_index_node *node = ledger->checkpoints.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        if (ckpt_ledger_covers(ledger, node->key))
            status = act(ledger, node->value, error);
    }
    return status;
}

ckpt_status
ckpt_ledger_find_jobs(ckpt_ledger *ledger, ckpt_error **error)
{
    const ckpt_listing *objects = &ledger->sweep.marks.candidates.listing;
    ckpt_status status = for_each_covered(ledger, add_job_of_checkpoint, error);

    for (size_t i = 0; status == CKPT_OK && i < objects->entries.count; i++)
        status = add_job_of_object(ledger, &objects->entries.items[i], error);
    if (status == CKPT_OK)
        status = for_each_covered(ledger, add_savepoint_folder, error);
    if (status == CKPT_OK)
        status = for_each_covered(ledger, find_job_of, error);
    return status;
}

ckpt_status
ckpt_ledger_locate(ckpt_ledger *ledger, const ckpt_entry *entry, ckpt_ledger_place *place,
                   ckpt_error **error)
{
    const char *url = ledger->sweep.marks.url;
    ckpt_status status = ckpt_sweep_set_url(&ledger->sweep, entry, error);

    if (status != CKPT_OK)
        return status;
    *place = find_place(ledger, ledger->sweep.url.data);
    if (!place->job && (status = add_home(ledger, url, url, CKPT_FOLDER_OTHER, error)) == CKPT_OK)
        *place = (ckpt_ledger_place){.job = ckpt_index_get(&ledger->jobs, url), entry->name};
    return status;
}
