/* The steps of a delta restore: lock, check the folder, stage the new tree, and merge it. */
#include "tree/delta.h"

#include "tree/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* ---- Locking --------------------------------------------------------------------------------- */

typedef struct top_survey {
    const char *scratch_name; /* Ours, or NULL. */
    bool has_entries;
} top_survey;

static ckpt_status
survey_top(void *context, int folder_fd, const char *name, ckpt_error **error)
{
    top_survey *survey = context;

    if (ckpt_scratch_is_name(name) &&
        (survey->scratch_name == NULL || strcmp(name, survey->scratch_name) != 0)) {
        return ckpt_tree_fail(
            error, CKPT_CONFLICT,
            "another restore is at work in '%s'; remove that if no restore is running", name);
    }
    survey->has_entries |= !ckpt_staging_is_volume_folder(folder_fd, name);
    return CKPT_OK;
}

ckpt_status
ckpt_delta_open(ckpt_tree_call *call, const char *path, ckpt_delta_target *target,
                ckpt_error **error)
{
    top_survey survey = {0};
    ckpt_status status;

    *target = (ckpt_delta_target){call, .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (target->fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? CKPT_OK : ckpt_fail_file(error, "open", path);
    if (flock(target->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return ckpt_tree_fail(error, CKPT_CONFLICT, "another restore is at work in it");
    target->path = realpath(path, NULL);
    if (target->path == NULL)
        return ckpt_fail_file(error, "examine", path);

    ckpt_scratch_drop_abandoned(&call->storage->observer, target->path);
    status = ckpt_walk_folder(target->fd, ".", path, survey_top, &survey, error);
    target->has_entries = survey.has_entries;
    return status;
}

void
ckpt_delta_close(ckpt_delta_target *target)
{
    if (target->fd >= 0)
        close(target->fd);
    free(target->path);
}

/* ---- Checking -------------------------------------------------------------------------------- */

typedef struct tree_survey {
    const ckpt_delta_target *target;
    bool has_files;
} tree_survey;

static ckpt_status
survey_entry(void *context, ckpt_walk_step *step, ckpt_error **error)
{
    tree_survey *survey = context;
    ckpt_status status = ckpt_deadline_check(survey->target->call->deadline, error);

    if (status != CKPT_OK || step->is_leaving)
        return status;
    step->is_skipped = ckpt_merge_spares(&survey->target->job, step);
    if (step->is_skipped)
        return CKPT_OK;

    /* A closed folder may hold anything. The merge opens it, and looks for mounts again. */
    step->is_skipped = !S_ISDIR(step->stat.st_mode) ||
                       faccessat(step->parent_fd, step->name, R_OK | X_OK, AT_EACCESS) != 0;
    survey->has_files |= step->is_skipped;
    return ckpt_merge_check_mount(step, survey->target->before.st_dev, error);
}

/* A run that was interrupted was found to be related, and may since have removed every shared path.
 */
ckpt_status
ckpt_delta_check(ckpt_delta_target *target, const char *job_url, ckpt_destination *place,
                 ckpt_error **error)
{
    tree_survey survey = {.target = target};

    target->job = ckpt_exclusion_find(job_url);
    if (fstat(target->fd, &target->before) != 0)
        return ckpt_fail_file(error, "examine", target->path);
    if (ckpt_exclusion_encloses(&target->job, target->fd))
        return ckpt_tree_fail(error, CKPT_INVALID, "'%s' is the job's folder, or lies inside it",
                              target->path);

    ckpt_status status = ckpt_walk_tree(target->fd, survey_entry, &survey, error);
    if (survey.has_files &&
        fstatat(target->fd, MERGE_MARKER, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) != 0)
        place->related_fd = target->fd;
    return status;
}

/* ---- Restoring ------------------------------------------------------------------------------- */

ckpt_status
ckpt_delta_stage(ckpt_delta_target *target, ckpt_destination *place, ckpt_refusals *refusals,
                 ckpt_error **error)
{
    ckpt_scratch_folder *scratch = &target->scratch;

    if (place->related_fd >= 0 && !place->is_related)
        return ckpt_tree_fail(
            error, CKPT_INVALID,
            "'%s' shares no path with the checkpoint; a delta restore would remove all "
            "that it holds, so check the folder's name, or empty it",
            target->path);
    if ((target->before.st_mode & S_IWUSR) == 0)
        (void)fchmod(target->fd, (target->before.st_mode & TREE_MODE_BITS) | S_IWUSR);
    target->is_staging = true;

    ckpt_status status =
        ckpt_scratch_create(&target->call->storage->observer, target->path, scratch, error);
    target->salvage = (ckpt_salvager){target->call->deadline, target->fd, scratch->fd, refusals,
                                      .buffer = malloc(CKPT_CONTENT_BUFFER_BYTES)};
    place->fd = scratch->fd;
    place->salvage = &target->salvage;

    /* A folder's lock does not reach other machines. Of two runs that get this far, at least one
     * sees the other's scratch folder. */
    if (status == CKPT_OK)
        status = ckpt_walk_folder(target->fd, ".", target->path, survey_top,
                                  &(top_survey){.scratch_name = ckpt_scratch_name(scratch)}, error);
    return status == CKPT_OK && !target->salvage.buffer ? ckpt_no_memory(error) : status;
}

static void
end_staging(ckpt_delta_target *target)
{
    ckpt_salvage_close(&target->salvage);
    ckpt_scratch_close(&target->scratch);
    target->is_staging = false;
}

/* Making the scratch folder changed the target's time, and perhaps its mode. */
void
ckpt_delta_abandon(ckpt_delta_target *target)
{
    const ckpt_tree_attributes old = ckpt_attributes_of(&target->before);

    if (!target->is_staging)
        return;
    end_staging(target);
    (void)ckpt_attributes_apply(target->fd, &old, &(ckpt_refusals){0});
}

static ckpt_status
mark(const ckpt_delta_target *target, ckpt_error **error)
{
    int fd = openat(target->fd, MERGE_MARKER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return errno == EEXIST ? CKPT_OK : ckpt_fail_file(error, "create a file in", target->path);
    close(fd);
    return CKPT_OK;
}

static ckpt_status
flush_if(bool sync, const ckpt_delta_target *target, ckpt_error **error)
{
    return sync && ckpt_staging_flush(target->fd) != 0
               ? ckpt_fail_file(error, "flush", target->path)
               : CKPT_OK;
}

/* The marker goes only after the scratch folder, so that it covers all that can be left behind. */
ckpt_status
ckpt_delta_publish(ckpt_delta_target *target, const ckpt_tree_attributes *root,
                   ckpt_refusals *refusals, bool sync, ckpt_error **error)
{
    ckpt_status status = mark(target, error);

    if (status != CKPT_OK)
        return status;
    status = flush_if(sync, target, error);
    if (status == CKPT_OK)
        status = ckpt_merge_tree(target->call, &target->scratch, target->fd, &target->job, refusals,
                                 error);
    end_staging(target);
    if (status == CKPT_OK)
        status = flush_if(sync, target, error);
    if (status == CKPT_OK && (unlinkat(target->fd, MERGE_MARKER, 0) != 0 ||
                              ckpt_attributes_apply(target->fd, root, refusals) != 0))
        status = ckpt_fail_file(error, "finish", target->path);
    if (status == CKPT_OK)
        status = flush_if(sync, target, error);
    if (status != CKPT_OK)
        ckpt_error_append(error,
                          "; the folder is partly restored, so run this again before using it");
    return status;
}
