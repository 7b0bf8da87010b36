/*
 * Walks the target once. On the way down it removes what the staged tree lacks, and on the way up
 * it moves each folder's staged entries in. Every change to the target is made through the
 * descriptor of a folder that was opened without following a link.
 */
#include "tree/merge.h"

#include "common/volume.h"
#include "tree/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

typedef struct open_folder {
    bool is_staged;                  /* The new tree has this folder too. */
    bool holds_spared;               /* So it cannot be removed. */
    ckpt_tree_attributes attributes; /* Of the staged one, before it was emptied. */
} open_folder;

typedef struct merger {
    ckpt_tree_call *call;
    const ckpt_scratch_folder *staged;
    const ckpt_job_folders *job;
    ckpt_refusals *refusals;

    dev_t device;
    int destination_fd; /* For move_entry(). */
    size_t depth;
    open_folder folders[TREE_MAX_DEPTH + 2]; /* The root, and one that is too deep. */
} merger;

bool
ckpt_merge_spares(const ckpt_job_folders *job, const ckpt_walk_step *step)
{
    if (!S_ISDIR(step->stat.st_mode))
        return false;

    ckpt_volume_folder kind = ckpt_volume_folder_to_skip(step->parent_fd, step->name);
    return ckpt_exclusion_has(job, &step->stat) || kind == CKPT_VOLUME_SNAPSHOTS ||
           (kind != CKPT_VOLUME_NONE && strchr(step->path, '/') == NULL);
}

static bool
is_mount_point(const ckpt_walk_step *step, dev_t device)
{
    bool is_folder = S_ISDIR(step->stat.st_mode);
    struct statx facts;
    bool is_root;
    int fd;

    if (is_folder && step->stat.st_dev != device)
        return true;
    if (statx(step->parent_fd, step->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &facts) == 0 &&
        (facts.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0)
        return (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;

    /* Before Linux 5.8. A mounted file goes unnoticed, but can be neither removed nor replaced. */
    fd = is_folder ? openat(step->parent_fd, step->name, OPEN_FOLDER) : -1;
    if (fd < 0)
        return false;
    is_root = ckpt_volume_is_root(fd);
    close(fd);
    return is_root;
}

ckpt_status
ckpt_merge_check_mount(const ckpt_walk_step *step, dev_t device, ckpt_error **error)
{
    if (!is_mount_point(step, device))
        return CKPT_OK;
    return ckpt_tree_fail(error, CKPT_INVALID,
                          "'%s' is a mount point; a delta restore stays on one mount, so unmount "
                          "it or restore elsewhere",
                          step->path);
}

static ckpt_status
move_entry(void *context, int staged_fd, const char *name, ckpt_error **error)
{
    const merger *merge = context;
    struct stat found;
    int result;

    if (merge->depth == 0 &&
        (strcmp(name, ckpt_scratch_name(merge->staged)) == 0 || strcmp(name, MERGE_MARKER) == 0))
        return CKPT_OK;
    if (fstatat(staged_fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return ckpt_fail_file(error, "examine", name);
    if (S_ISDIR(found.st_mode))
        result = ckpt_scratch_move_entry(staged_fd, merge->destination_fd, name);
    else
        result = renameat(staged_fd, name, merge->destination_fd, name);

    /* Between two names of one file, as for a file that was kept, a rename does nothing. */
    if (result != 0 ||
        (!S_ISDIR(found.st_mode) && unlinkat(staged_fd, name, 0) != 0 && errno != ENOENT))
        return ckpt_fail_file(error, "put in place", name);
    return CKPT_OK;
}

static ckpt_status
move_entries(merger *merge, const char *path, int destination_fd, ckpt_error **error)
{
    merge->destination_fd = destination_fd;
    return ckpt_walk_folder(merge->staged->fd, path, path, move_entry, merge, error);
}

static ckpt_status
fill_folder(merger *merge, const ckpt_walk_step *step, ckpt_error **error)
{
    int fd = openat(step->parent_fd, step->name, OPEN_FOLDER);
    ckpt_status status;

    if (fd < 0)
        return ckpt_fail_file(error, "open", step->path);
    status = move_entries(merge, step->path, fd, error);
    if (status != CKPT_OK)
        ckpt_tree_wrap(error, status, "'%s'", step->path);
    else if (unlinkat(merge->staged->fd, step->path, AT_REMOVEDIR) != 0 ||
             ckpt_attributes_apply(fd, &merge->folders[merge->depth].attributes, merge->refusals) !=
                 0)
        status = ckpt_fail_file(error, "finish", step->path);
    close(fd);
    return status;
}

static ckpt_status
leave_folder(merger *merge, const ckpt_walk_step *step, ckpt_error **error)
{
    const open_folder *folder = &merge->folders[merge->depth];
    ckpt_status status = CKPT_OK;

    if (folder->is_staged)
        status = fill_folder(merge, step, error);
    else if (!folder->holds_spared && unlinkat(step->parent_fd, step->name, AT_REMOVEDIR) != 0)
        status = ckpt_fail_file(error, "remove", step->path);
    merge->folders[--merge->depth].holds_spared |= folder->holds_spared;
    return status;
}

/* `staged` is NULL unless the new tree has this folder. Where a mode cannot be changed, the step
 * that needed it fails. */
static void
enter_folder(merger *merge, const ckpt_walk_step *step, const struct stat *staged)
{
    open_folder *folder = &merge->folders[++merge->depth];

    *folder = (open_folder){.is_staged = staged != NULL};
    if ((step->stat.st_mode & S_IRWXU) != S_IRWXU)
        ckpt_try_mode(step->parent_fd, step->name, (step->stat.st_mode & TREE_MODE_BITS) | S_IRWXU,
                      AT_SYMLINK_NOFOLLOW);
    if (staged == NULL)
        return;
    folder->attributes = ckpt_attributes_of(staged);
    if ((staged->st_mode & S_IRWXU) != S_IRWXU)
        ckpt_try_mode(merge->staged->fd, step->path, S_IRWXU, 0);
}

static ckpt_status
spare_folder(merger *merge, ckpt_walk_step *step, ckpt_error **error)
{
    step->is_skipped = true;
    merge->folders[merge->depth].holds_spared = true;
    return merge->depth == 0
               ? ckpt_staging_give_way(merge->staged, step->parent_fd, step->name, error)
               : CKPT_OK;
}

static ckpt_status
merge_entry(void *context, ckpt_walk_step *step, ckpt_error **error)
{
    merger *merge = context;
    bool is_top = merge->depth == 0;
    bool is_staged = merge->folders[merge->depth].is_staged;
    ckpt_status status = ckpt_deadline_check(merge->call->deadline, error);
    struct stat staged;

    if (status != CKPT_OK)
        return status;
    if (step->is_leaving)
        return leave_folder(merge, step, error);
    step->is_skipped = is_top && (strcmp(step->name, ckpt_scratch_name(merge->staged)) == 0 ||
                                  strcmp(step->name, MERGE_MARKER) == 0);
    if (step->is_skipped)
        return CKPT_OK;
    if (is_staged && fstatat(merge->staged->fd, step->path, &staged, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT)
            return ckpt_fail_file(error, "examine the new", step->path);
        is_staged = false;
    }
    is_staged = is_staged && S_ISDIR(staged.st_mode) == S_ISDIR(step->stat.st_mode);

    if (!S_ISDIR(step->stat.st_mode)) {
        if (!is_staged && unlinkat(step->parent_fd, step->name, 0) != 0)
            return ckpt_fail_file(error, "remove", step->path);
        merge->call->totals.removed_files += !is_staged;
        return CKPT_OK;
    }
    if (ckpt_merge_spares(merge->job, step) ||
        (is_top && !is_staged && ckpt_staging_is_volume_folder(step->parent_fd, step->name)))
        return spare_folder(merge, step, error);
    status = ckpt_merge_check_mount(step, merge->device, error);
    if (status == CKPT_OK)
        enter_folder(merge, step, is_staged ? &staged : NULL);
    return status;
}

ckpt_status
ckpt_merge_tree(ckpt_tree_call *call, const ckpt_scratch_folder *staged, int target_fd,
                const ckpt_job_folders *job, ckpt_refusals *refusals, ckpt_error **error)
{
    merger merge = {.call = call,
                    .staged = staged,
                    .job = job,
                    .refusals = refusals,
                    .folders = {{.is_staged = true}}};
    struct stat target;
    ckpt_status status;

    if (fstat(target_fd, &target) != 0)
        return ckpt_fail_file(error, "examine", ".");
    merge.device = target.st_dev;
    status = ckpt_walk_tree(target_fd, merge_entry, &merge, error);
    if (status == CKPT_OK)
        status = move_entries(&merge, ".", target_fd, error);

    return status;
}
