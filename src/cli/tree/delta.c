/* The steps of a delta restore: lock, check the folder, stage the new tree, and merge it. */
#include "cli/tree/delta.h"

#include "cli/base/interrupt.h"
#include "cli/tree/merge.h"
#include "cli/tree/reader.h"
#include "cli/tree/staging.h"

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
survey_top(void *context, int folder_fd, const char *name, cli_failure *failure)
{
    top_survey *survey = context;

    if (scratch_is_name(name) &&
        (survey->scratch_name == NULL || strcmp(name, survey->scratch_name) != 0)) {
        failure_advise(failure, "remove that if no restore is running");
        return fail(failure, CKPT_CONFLICT, "another restore is at work in '%s'", name);
    }
    survey->has_entries |= !staging_is_volume_folder(folder_fd, name);
    return CKPT_OK;
}

ckpt_status
delta_open(const char *path, delta_target *target, cli_failure *failure)
{
    top_survey survey = {0};
    ckpt_status status;

    *target = (delta_target){.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (target->fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? CKPT_OK : fail_errno(failure, "open", path);
    if (flock(target->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(failure, CKPT_CONFLICT, "another restore is at work in it");
    target->path = realpath(path, NULL);
    if (target->path == NULL)
        return fail_errno(failure, "examine", path);

    scratch_drop_abandoned(target->path);
    status = walk_folder(target->fd, ".", path, survey_top, &survey, failure);
    target->has_entries = survey.has_entries;
    return status;
}

void
delta_close(delta_target *target)
{
    if (target->fd >= 0)
        close(target->fd);
    free(target->path);
}

/* ---- Checking -------------------------------------------------------------------------------- */

typedef struct tree_survey {
    const job_folders *job;
    dev_t device;
    bool has_files;
} tree_survey;

static ckpt_status
survey_entry(void *context, walk_step *step, cli_failure *failure)
{
    tree_survey *survey = context;
    ckpt_status status = interrupt_check(failure);

    if (status != CKPT_OK || step->is_leaving)
        return status;
    step->is_skipped = merge_spares(survey->job, step);
    if (step->is_skipped)
        return CKPT_OK;

    /* A closed folder may hold anything. The merge opens it, and looks for mounts again. */
    step->is_skipped = !S_ISDIR(step->stat.st_mode) ||
                       faccessat(step->parent_fd, step->name, R_OK | X_OK, AT_EACCESS) != 0;
    survey->has_files |= step->is_skipped;
    return merge_check_mount(step, survey->device, failure);
}

static bool
has_entry(int folder_fd, const char *name)
{
    struct stat found;

    return fstatat(folder_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Two trees that share any path share one at the top. Any two volumes may share a lost+found. */
static ckpt_status
check_related(cli_session *session, const ckpt_completed *completed, const delta_target *target,
              cli_failure *failure)
{
    bool is_related = false;
    tree_reader reader;
    ckpt_status status = tree_reader_open(session, completed, &reader, failure);

    while (status == CKPT_OK && !is_related && !reader.parser.is_finished) {
        tree_entry entry;

        status = tree_parse_entry(&reader.parser, &entry);
        is_related = status == CKPT_OK && strchr(entry.path, '/') == NULL &&
                     has_entry(target->fd, entry.path) &&
                     !staging_is_volume_folder(target->fd, entry.path);
    }
    tree_reader_close(&reader);
    if (status != CKPT_OK || is_related)
        return status;
    failure_advise(failure, "--delta would remove all that it holds, so check the folder's name, "
                            "or empty it");
    return fail(failure, CKPT_INVALID, "'%s' shares no path with the checkpoint", target->path);
}

static ckpt_status
check_target(cli_session *session, const ckpt_completed *completed, const delta_target *target,
             tree_survey *survey, cli_failure *failure)
{
    ckpt_status status;

    if (exclusion_encloses(survey->job, target->fd))
        return fail(failure, CKPT_INVALID, "'%s' is the job's folder, or lies inside it",
                    target->path);
    status = walk_tree(target->fd, survey_entry, survey, failure);

    /* A run that was interrupted passed this check, and may since have removed every shared path.
     */
    if (status == CKPT_OK && survey->has_files && !has_entry(target->fd, MERGE_MARKER))
        status = check_related(session, completed, target, failure);
    return status;
}

/* ---- Restoring ------------------------------------------------------------------------------- */

static ckpt_status
stage(cli_session *session, const ckpt_completed *completed, const delta_target *target,
      scratch_folder *scratch, restore_result *result, cli_failure *failure)
{
    salvager salvage = {
        .call = &session->call, .old_fd = target->fd, .refusals = &result->refusals};
    ckpt_status status = scratch_create(target->path, scratch, failure);

    /* A folder's lock does not reach other machines. Of two runs that get this far, at least one
     * sees the other's scratch folder. */
    if (status == CKPT_OK)
        status = walk_folder(target->fd, ".", target->path, survey_top,
                             &(top_survey){.scratch_name = scratch_name(scratch)}, failure);
    if (status == CKPT_OK)
        status = hasher_create(&session->call, &salvage.hasher, failure);
    salvage.new_fd = scratch->fd;
    if (status == CKPT_OK)
        status = download_tree(session, completed, scratch->fd, &salvage, result, failure);
    salvage_close(&salvage);
    return status == CKPT_OK ? interrupt_check(failure) : status;
}

static ckpt_status
mark(const delta_target *target, cli_failure *failure)
{
    int fd = openat(target->fd, MERGE_MARKER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return errno == EEXIST ? CKPT_OK : fail_errno(failure, "create a file in", target->path);
    close(fd);
    return CKPT_OK;
}

static ckpt_status
flush_if(bool sync, const delta_target *target, cli_failure *failure)
{
    return sync && staging_flush(target->fd) != 0 ? fail_errno(failure, "flush", target->path)
                                                  : CKPT_OK;
}

/* The marker goes only after the scratch folder, so that it covers all that can be left behind. */
static ckpt_status
publish(const delta_target *target, scratch_folder *scratch, const job_folders *job, bool sync,
        restore_result *result, cli_failure *failure)
{
    ckpt_status status = flush_if(sync, target, failure);

    if (status == CKPT_OK)
        status = merge_tree(scratch, target->fd, job, &result->refusals, &result->files_removed,
                            failure);
    scratch_close(scratch);
    if (status == CKPT_OK)
        status = flush_if(sync, target, failure);
    if (status == CKPT_OK && (unlinkat(target->fd, MERGE_MARKER, 0) != 0 ||
                              attributes_apply(target->fd, &result->root, &result->refusals) != 0))
        status = fail_errno(failure, "finish", target->path);
    if (status == CKPT_OK)
        status = flush_if(sync, target, failure);
    if (status != CKPT_OK)
        failure_advise(failure, "the folder is partly restored, so run this again before using it");
    return status;
}

ckpt_status
delta_restore(cli_session *session, const ckpt_completed *completed, const delta_target *target,
              bool sync, restore_result *result, cli_failure *failure)
{
    const job_folders job = exclusion_find(ckpt->completed->info(completed)->job_url);
    scratch_folder scratch = {.fd = -1, .marker_fd = -1};
    struct stat before;
    ckpt_status status;

    if (fstat(target->fd, &before) != 0)
        return fail_errno(failure, "examine", target->path);
    status = check_target(session, completed, target,
                          &(tree_survey){.job = &job, .device = before.st_dev}, failure);
    if (status != CKPT_OK)
        return status;

    if ((before.st_mode & S_IWUSR) == 0)
        (void)fchmod(target->fd, (before.st_mode & TREE_MODE_BITS) | S_IWUSR);
    status = stage(session, completed, target, &scratch, result, failure);
    if (status == CKPT_OK)
        status = mark(target, failure);
    if (status == CKPT_OK)
        return publish(target, &scratch, &job, sync, result, failure);

    /* Making the scratch folder changed the target's time, and perhaps its mode. */
    const tree_attributes old = attributes_of(&before);
    scratch_close(&scratch);
    (void)attributes_apply(target->fd, &old, &(attribute_refusals){0});
    return status;
}
