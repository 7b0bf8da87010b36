/* The copy gets neither a manifest nor a claim, which Flink would leave behind. So the folder is
 * judged by what is in it, and the condition on `_metadata` decides between racing writers. */
#include "cli/flink/copy.h"

#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/flink/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct copying {
    cli_session *session;
    ckpt_place folder;
    char metadata_url[CKPT_URL_SIZE + sizeof "/_metadata"];
    flink_layout layout;
    cli_failure *failure;
} copying;

/* CKPT_OK if the folder has this very `_metadata`, and CKPT_NOT_FOUND if it has none. */
static ckpt_status
compare_metadata(copying *job)
{
    const ckpt_call *call = &job->session->call;
    ckpt_error **cause = &job->failure->cause;
    ckpt_reader *reader = NULL;
    ckpt_status status =
        ckpt->objects->open(job->session->storage, job->metadata_url, call, &reader, cause);
    bool is_same = status == CKPT_OK && ckpt->reader->length(reader) == job->layout.size;
    char piece[16384];

    for (size_t at = 0, count; is_same && at < job->layout.size; at += count) {
        status = ckpt->reader->read(reader, piece, sizeof piece, call, &count, cause);
        is_same = status == CKPT_OK && memcmp(piece, (char *)job->layout.bytes + at, count) == 0;
    }
    ckpt->reader->close(reader);
    if (status == CKPT_OK && !is_same)
        return fail(job->failure, CKPT_CONFLICT, "%s holds another checkpoint", job->folder.url);
    return status;
}

static int
compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

typedef struct stranger_search {
    const char **names; /* Of the copy's files below its folder, sorted. */
    size_t count;
    bool is_found;
} stranger_search;

static int
look_for_stranger(void *context, const ckpt_object_info *info)
{
    stranger_search *search = context;
    bool is_state = info->name[0] != '_' && strstr(info->name, "_$folder$") == NULL;

    search->is_found =
        strcmp(info->name, "_manifest") == 0 || strcmp(info->name, "_pending") == 0 ||
        (is_state && bsearch((const void *)&info->name, (const void *)search->names, search->count,
                             sizeof(char *), compare_strings) == NULL);
    return search->is_found;
}

/* A save holds its claim before its folder has anything in it. */
static ckpt_status
look_for_claim(copying *job, bool *is_found)
{
    static const char prefix[] = "/chk-";
    const char *folder = job->folder.url;
    const char *name = strrchr(folder, '/');
    uint64_t size;
    char *url;

    if (!text_starts_with(name, prefix))
        return CKPT_OK;
    if (asprintf(&url, "%.*s/_claims/%s", (int)(name - folder), folder, name + strlen(prefix)) < 0)
        return fail_no_memory(job->failure);

    ckpt_status status = stored_size(job->session, url, &size, job->failure);
    free(url);
    *is_found = status == CKPT_OK && size > 0;
    return status == CKPT_NOT_FOUND ? failure_dismiss(job->failure) : status;
}

static ckpt_status
check_vacant(copying *job)
{
    const char *folder = job->folder.url;
    stranger_search search = {.names =
                                  (const char **)calloc(job->layout.count + 1, sizeof(char *))};

    if (search.names == NULL)
        return fail_no_memory(job->failure);
    for (size_t i = 0; i < job->layout.count; i++) {
        const char *name = url_below(job->layout.targets[i], folder);

        if (name != NULL)
            search.names[search.count++] = name;
    }
    qsort((void *)search.names, search.count, sizeof(char *), compare_strings);

    ckpt_status status =
        ckpt->objects->list(job->session->storage, folder, CKPT_OBJECT_RECURSIVE, look_for_stranger,
                            &search, &job->session->call, &job->failure->cause);
    free((void *)search.names);
    if (status == CKPT_OK && !search.is_found)
        status = look_for_claim(job, &search.is_found);
    if (status != CKPT_OK || !search.is_found)
        return status;
    failure_advise(job->failure, "if nothing is writing it, 'ckpt rm %s' frees it", folder);
    return fail(job->failure, CKPT_CONFLICT, "%s holds another, unfinished checkpoint", folder);
}

static ckpt_status
copy_files(copying *job)
{
    const flink_layout *layout = &job->layout;
    uint64_t total_bytes = layout->size;

    for (size_t i = 0; i < layout->count; i++)
        total_bytes += layout->min_sizes[i];

    progress_bar *bar = progress_start(job->session->storage, PROGRESS_COPYING, total_bytes);
    ckpt_status status = ckpt->objects->copy_missing(
        job->session->storage, (const char *const *)layout->sources,
        (const char *const *)layout->targets, layout->min_sizes, layout->max_sizes, layout->count,
        &job->session->call, &job->failure->cause);
    progress_stop(bar);
    return status;
}

static ckpt_status
commit(copying *job)
{
    const ckpt_call *call = &job->session->call;
    ckpt_error **cause = &job->failure->cause;
    ckpt_output *output = NULL;
    ckpt_status status = ckpt->objects->create(job->session->storage, job->metadata_url,
                                               CKPT_OBJECT_EXCLUSIVE, &output, cause);

    if (status == CKPT_OK)
        status = ckpt->objects->write(output, job->layout.bytes, job->layout.size, call, cause);
    if (status == CKPT_OK)
        status = ckpt->objects->finish(output, call, cause);
    ckpt->objects->close(output);
    if (status != CKPT_CONFLICT)
        return status;

    /* Another run of this very copy may have been first. */
    failure_clear(job->failure);
    status = compare_metadata(job);
    return status == CKPT_NOT_FOUND ? CKPT_CONFLICT : status;
}

/* Flink's retention may delete the source during the copy. Report that as CKPT_NOT_FOUND, not as
 * damage. */
static ckpt_status
explain_damage(copying *job, const ckpt_completed *source)
{
    cli_failure ignored = {0};
    ckpt_status status = stored_confirm(job->session, source, &ignored);

    failure_clear(&ignored);
    return status == CKPT_NOT_FOUND
               ? fail(job->failure, CKPT_NOT_FOUND, "it was removed while it was being copied")
               : CKPT_DAMAGED;
}

ckpt_status
flink_copy(cli_session *session, const ckpt_completed *source, const flink_checkpoint *checkpoint,
           const char *url, ckpt_completed **copy, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(source);
    flink_kind kind = checkpoint->metadata.kind;
    bool is_savepoint = kind == FLINK_KIND_UNKNOWN ? (info->flags & CKPT_CHECKPOINT_SAVEPOINT) != 0
                                                   : kind != FLINK_CHECKPOINT;
    int64_t id = info->id >= 0 ? info->id : checkpoint->metadata.checkpoint_id;
    copying job = {.session = session, .folder.size = sizeof job.folder, .failure = failure};
    ckpt_status status = ckpt->completed->locate_copy(source, is_savepoint ? -1 : id, url,
                                                      &job.folder, &failure->cause);

    if (status != CKPT_OK)
        return status;
    snprintf(job.metadata_url, sizeof job.metadata_url, "%s/_metadata", job.folder.url);
    status = flink_layout_make(checkpoint, job.folder.url, is_savepoint, &job.layout, failure);
    if (status == CKPT_OK)
        status = compare_metadata(&job);

    bool is_committed = status == CKPT_OK;
    if (status == CKPT_NOT_FOUND) {
        failure_clear(failure);
        status = check_vacant(&job);
    }
    if (status == CKPT_OK && (status = copy_files(&job)) == CKPT_DAMAGED)
        status = explain_damage(&job, source);
    if (status == CKPT_OK && !is_committed)
        status = commit(&job);
    if (status == CKPT_OK)
        status = stored_resolve(session, job.folder.url, copy, failure);
    flink_layout_clear(&job.layout);
    return status;
}
