/* Copies a Flink checkpoint as an unclaimed one: Flink would not delete a claim or a manifest. */
#include "cli/flink/copy.h"

#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/flink/layout.h"

typedef struct copying {
    cli_session *session;
    cli_session *target;
    bool is_mirror;
    ckpt_place folder;
    flink_layout layout;
    cli_failure *failure;
} copying;

/* CKPT_CONFLICT unless the folder is free, or holds this same copy. */
static ckpt_status
check_target(copying *job, const ckpt_completed *source, bool *is_committed)
{
    const flink_layout *layout = &job->layout;
    const char *folder = job->folder.url;
    int32_t found = 0;
    ckpt_status status = CKPT_OK;

    if (job->is_mirror)
        status = ckpt->mirror->announce(source, job->target->storage, layout->bytes, layout->size,
                                        &job->session->call, &job->failure->cause);
    if (status == CKPT_OK)
        status =
            ckpt->unclaimed->check_write(job->target->storage, folder, layout->bytes, layout->size,
                                         (const char *const *)layout->targets, layout->count,
                                         &job->session->call, &found, &job->failure->cause);

    *is_committed = found == CKPT_FOLDER_COMMITTED;
    if (status != CKPT_OK || *is_committed || found == CKPT_FOLDER_FREE)
        return status;
    if (found != CKPT_FOLDER_IN_USE)
        return fail(job->failure, CKPT_CONFLICT, "%s holds another checkpoint", folder);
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

    const char *const *sources = (const char *const *)layout->sources;
    const char *const *targets = (const char *const *)layout->targets;
    progress_bar *bar = progress_start(job->target->storage, PROGRESS_COPYING, total_bytes);
    ckpt_status status =
        job->target == job->session
            ? ckpt->objects->copy_missing(job->session->storage, sources, targets,
                                          layout->min_sizes, layout->max_sizes, layout->count,
                                          &job->session->call, &job->failure->cause)
            : ckpt->mirror->copy_missing(job->session->storage, job->target->storage, sources,
                                         targets, layout->min_sizes, layout->max_sizes,
                                         layout->count, job->is_mirror, &job->session->call,
                                         &job->failure->cause);
    progress_stop(bar);
    return status;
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
flink_copy(cli_session *session, cli_session *target, const ckpt_completed *source,
           const flink_checkpoint *checkpoint, const char *url, ckpt_completed **copy,
           cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(source);
    flink_kind kind = checkpoint->metadata.kind;
    bool is_savepoint = kind == FLINK_KIND_UNKNOWN ? (info->flags & CKPT_CHECKPOINT_SAVEPOINT) != 0
                                                   : kind != FLINK_CHECKPOINT;
    int64_t id = info->id >= 0 ? info->id : checkpoint->metadata.checkpoint_id;
    copying job = {session, target, url == NULL, .folder.size = sizeof job.folder,
                   .failure = failure};

    /* A mirror copies only what lies in a chk-<id>, and keeps that name. */
    is_savepoint &= !job.is_mirror;
    id = is_savepoint ? -1 : id;

    ckpt_status status =
        target == session
            ? ckpt->completed->locate_copy(source, id, url, &job.folder, &failure->cause)
            : ckpt->mirror->locate_copy(source, target->storage, id, url, &job.folder,
                                        &failure->cause);
    if (status != CKPT_OK)
        return status;

    bool is_committed = false;
    status = flink_layout_make(checkpoint, job.folder.url, is_savepoint, job.is_mirror, &job.layout,
                               failure);
    if (status == CKPT_OK)
        status = check_target(&job, source, &is_committed);
    if (status == CKPT_OK)
        status = copy_files(&job);

    /* Files that an earlier copy shares may have been freed while the others were on their way. */
    if (status == CKPT_OK && job.is_mirror && !is_committed)
        status = copy_files(&job);
    if (status == CKPT_DAMAGED)
        status = explain_damage(&job, source);

    /* The copy holds no claim, so a new owner of the job has had nothing to revoke meanwhile. */
    if (status == CKPT_OK && !is_committed)
        status = check_target(&job, source, &is_committed);
    if (status == CKPT_OK && !is_committed)
        status = ckpt->unclaimed->commit(target->storage, job.folder.url, job.layout.bytes,
                                         job.layout.size, &session->call, &failure->cause);
    if (status == CKPT_OK)
        status = stored_resolve(target, job.folder.url, copy, failure);
    flink_layout_clear(&job.layout);
    return status;
}
