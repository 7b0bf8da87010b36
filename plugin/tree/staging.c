/* Chooses the place of a restore's staging folder, and publishes it. */
#include "tree/staging.h"

#include "base/buffer.h"
#include "common/volume.h"
#include "tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/* ---- Choosing the place ---------------------------------------------------------------------- */

typedef struct target_survey {
    const char *scratch_name; /* Of our own staging folder, if it is inside. */
    bool has_volume_folder;
} target_survey;

bool
ckpt_staging_is_volume_folder(int folder_fd, const char *name)
{
    struct stat found;

    return ckpt_volume_folder_named(name, strlen(name)) != CKPT_VOLUME_NONE &&
           fstatat(folder_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(found.st_mode);
}

static ckpt_status
refuse_entry(void *context, int folder_fd, const char *name, ckpt_error **error)
{
    target_survey *survey = context;

    if (survey->scratch_name != NULL && strcmp(name, survey->scratch_name) == 0)
        return CKPT_OK;
    if (ckpt_staging_is_volume_folder(folder_fd, name)) {
        survey->has_volume_folder = true;
        return CKPT_OK;
    }

    /* Without locks, nothing tells a dead restore's folder from a live one's. */
    return ckpt_tree_fail(error, CKPT_INVALID,
                          "it already holds '%s'; restore needs an absent or empty folder, or "
                          "--delta to update one%s",
                          name,
                          ckpt_scratch_is_name(name)
                              ? "; another restore made that one, so remove it if none is running"
                              : "");
}

/* Whether the staging folder can be renamed over the target. That fails on a mount point or under a
 * read-only parent. We also avoid it for the current folder, which would leave the shell in a
 * deleted one, and for a folder with another owner, who would lose it. */
static bool
can_replace(int target_fd, const char *parent)
{
    struct stat self, above, current;

    if (fstat(target_fd, &self) != 0 || stat(parent, &above) != 0)
        return false;
    if (stat(".", &current) == 0 && current.st_dev == self.st_dev && current.st_ino == self.st_ino)
        return false;
    return self.st_dev == above.st_dev && self.st_uid == geteuid() && self.st_gid == getegid() &&
           faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS) == 0 &&
           !ckpt_volume_is_root(target_fd);
}

static ckpt_status
create_for_existing(const char *parent, ckpt_staging_folder *staging, ckpt_error **error)
{
    const ckpt_observer *observer = staging->scratch.observer;
    const char *target = staging->target;
    target_survey survey = {0};
    ckpt_status status;

    ckpt_scratch_clear_abandoned(observer, target);
    status = ckpt_walk_folder(AT_FDCWD, target, target, refuse_entry, &survey, error);
    if (status != CKPT_OK)
        return status;
    staging->target_fd = open(target, OPEN_FOLDER);
    if (staging->target_fd < 0)
        return ckpt_fail_file(error, "open", target);
    if (survey.has_volume_folder || !can_replace(staging->target_fd, parent))
        return ckpt_scratch_create(observer, target, &staging->scratch, error);
    close(staging->target_fd);
    staging->target_fd = -1;
    return ckpt_scratch_create(observer, parent, &staging->scratch, error);
}

ckpt_status
ckpt_staging_open(const ckpt_observer *observer, const char *target, ckpt_staging_folder *staging,
                  ckpt_error **error)
{
    struct stat found;
    bool exists = lstat(target, &found) == 0;
    ckpt_status status;
    char *parent;

    *staging =
        (ckpt_staging_folder){.scratch = {observer, .fd = -1, .marker_fd = -1}, .target_fd = -1};
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return ckpt_fail_file(error, "examine", target);
    if (exists ? stat(target, &found) != 0 || !S_ISDIR(found.st_mode) : errno == ENOTDIR)
        return ckpt_tree_fail(error, CKPT_INVALID, "it is not a folder");

    /* Resolved, so that a link to a folder is followed and not replaced. */
    staging->target = exists ? realpath(target, NULL) : strdup(target);
    parent = staging->target != NULL ? strdup(staging->target) : NULL;
    if (parent == NULL)
        return ckpt_fail_file(error, "examine", target);

    const char *above = dirname(parent);
    ckpt_scratch_clear_abandoned(observer, above);
    status = exists ? create_for_existing(above, staging, error)
                    : ckpt_scratch_create(observer, above, &staging->scratch, error);
    free(parent);
    return status;
}

/* ---- Publishing ------------------------------------------------------------------------------ */

static ckpt_status
list_name(void *context, int folder_fd, const char *name, ckpt_error **error)
{
    (void)folder_fd;
    ckpt_buffer_add(context, name, strlen(name) + 1);
    return ckpt_buffer_check(context, error);
}

static ckpt_status
fail_to_move(const char *action, const char *path, ckpt_error **error)
{
    bool is_lacking = ckpt_volume_lacks_call(errno) || errno == EXDEV;
    ckpt_status status = ckpt_fail_file(error, action, path);

    if (is_lacking)
        ckpt_error_append(error, "; this file system cannot rename that, so restore to another");
    return status;
}

/* Move the entries whose names are packed in `names`, or else move back those that went. */
static ckpt_status
move_all(const ckpt_staging_folder *staging, const char *names, size_t size, ckpt_error **error)
{
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        if (ckpt_scratch_move_entry(staging->scratch.fd, staging->target_fd, name) == 0)
            continue;

        ckpt_status status = fail_to_move("create", name, error);
        for (const char *moved = names; moved < name; moved += strlen(moved) + 1) {
            if (ckpt_scratch_move_entry(staging->target_fd, staging->scratch.fd, moved) != 0)
                ckpt_tree_warn(staging->scratch.observer, "'%s' is left behind in '%s'", moved,
                               staging->target);
        }
        return status;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_staging_give_way(const ckpt_scratch_folder *staged, int target_fd, const char *name,
                      ckpt_error **error)
{
    int fd = staged->fd;
    char other[TREE_MAX_NAME + 1];
    struct stat found;
    unsigned number = 0;

    if (!ckpt_staging_is_volume_folder(target_fd, name) || unlinkat(fd, name, AT_REMOVEDIR) == 0 ||
        errno == ENOENT)
        return CKPT_OK;
    do
        (void)snprintf(other, sizeof other, "%s.%u", name, ++number);
    while (fstatat(fd, other, &found, AT_SYMLINK_NOFOLLOW) == 0);
    if (renameat(fd, name, fd, other) != 0)
        return ckpt_fail_file(error, "create", other);
    ckpt_tree_warn(staged->observer, "the volume has its own '%s', so the checkpoint's is '%s'",
                   name, other);
    return CKPT_OK;
}

static ckpt_status
give_way(void *staging, int target_fd, const char *name, ckpt_error **error)
{
    return ckpt_staging_give_way(&((const ckpt_staging_folder *)staging)->scratch, target_fd, name,
                                 error);
}

/* Only warn: the tree is in place, and a volume's top folder often belongs to someone else. */
static void
finish_target(const ckpt_staging_folder *staging, const ckpt_tree_attributes *root,
              const ckpt_refusals *refusals)
{
    ckpt_refusals own = {0};
    int cause = 0;

    if (rmdir(staging->scratch.path) != 0 ||
        ckpt_attributes_apply(staging->target_fd, root, &own) != 0)
        cause = errno;
    else if (!ckpt_attributes_were_refused(refusals))
        cause = own.modes != 0 ? own.modes : own.times;
    if (cause != 0)
        ckpt_tree_warn(staging->scratch.observer, "'%s' keeps its own mode and time: %s",
                       staging->target, ckpt_describe_errno(cause).text);
}

static ckpt_status
publish_from_inside(ckpt_staging_folder *staging, const ckpt_tree_attributes *root,
                    const ckpt_refusals *refusals, ckpt_error **error)
{
    target_survey survey = {.scratch_name = ckpt_scratch_name(&staging->scratch)};
    ckpt_buffer names = {0};
    ckpt_status status = CKPT_OK;

    /* Check again that the target is empty. If another process wrote to it meanwhile, that is
     * CKPT_IO, not a usage error. */
    if (ckpt_walk_folder(staging->target_fd, ".", staging->target, refuse_entry, &survey, error) !=
        CKPT_OK)
        status = ckpt_error_wrap(error, CKPT_IO, "the folder has changed");
    if (status == CKPT_OK && survey.has_volume_folder)
        status =
            ckpt_walk_folder(staging->target_fd, ".", staging->target, give_way, staging, error);
    if (status == CKPT_OK)
        status = ckpt_walk_folder(staging->scratch.fd, ".", staging->scratch.path, list_name,
                                  &names, error);
    if (status == CKPT_OK)
        status = ckpt_scratch_record_move(&staging->scratch, ckpt_buffer_text(&names), names.length,
                                          error);

    /* Another machine may have taken the folder for abandoned while it had no marker. */
    if (status == CKPT_OK && access(staging->scratch.path, F_OK) != 0)
        status = ckpt_fail_file(error, "find", staging->scratch.path);
    if (status == CKPT_OK)
        status = move_all(staging, ckpt_buffer_text(&names), names.length, error);
    ckpt_buffer_free(&names);
    if (status == CKPT_OK && (status = ckpt_scratch_unmark(&staging->scratch, error)) != CKPT_OK)
        ckpt_error_append(error, "; the tree is in place all the same");
    if (status != CKPT_OK)
        return status;

    finish_target(staging, root, refusals);
    return CKPT_OK;
}

/* Some file systems rename nothing over a folder. Like rename(), rmdir() takes only an empty one.
 */
static int
replace_folder(const char *from, const char *to)
{
    struct stat old;
    int cause;

    if (rename(from, to) == 0)
        return 0;
    cause = errno;
    if ((cause == EEXIST || cause == ENOTEMPTY || ckpt_volume_refuses_call(cause)) &&
        lstat(to, &old) == 0 && rmdir(to) == 0) {
        if (rename(from, to) == 0)
            return 0;
        cause = errno;
        if (mkdir(to, 0700) == 0)
            (void)chmod(to, old.st_mode & TREE_MODE_BITS);
    }
    errno = cause;
    return -1;
}

static ckpt_status
publish_by_rename(const ckpt_staging_folder *staging, const ckpt_tree_attributes *root,
                  ckpt_refusals *refusals, ckpt_error **error)
{
    if (ckpt_attributes_apply(staging->scratch.fd, root, refusals) != 0 ||
        replace_folder(staging->scratch.path, staging->target) != 0)
        return fail_to_move("put the tree in place as", staging->target, error);
    return CKPT_OK;
}

/* One flush of the file system costs far less than one for each file. */
int
ckpt_staging_flush(int fd)
{
    if (syncfs(fd) == 0)
        return 0;
    if (!ckpt_volume_refuses_call(errno))
        return -1;
    sync();
    return 0;
}

ckpt_status
ckpt_staging_publish(ckpt_staging_folder *staging, const ckpt_tree_attributes *root,
                     ckpt_refusals *refusals, bool sync, ckpt_error **error)
{
    ckpt_status status = ckpt_scratch_unmark(&staging->scratch, error);

    if (status != CKPT_OK)
        return status;
    if (sync && ckpt_staging_flush(staging->scratch.fd) != 0)
        return ckpt_fail_file(error, "flush", staging->target);
    if (staging->target_fd >= 0)
        status = publish_from_inside(staging, root, refusals, error);
    else
        status = publish_by_rename(staging, root, refusals, error);
    if (status != CKPT_OK)
        return status;

    free(staging->scratch.path);
    staging->scratch.path = NULL;
    if (sync && ckpt_staging_flush(staging->scratch.fd) != 0) {
        status = ckpt_fail_file(error, "flush", staging->target);
        ckpt_error_append(error, "; the tree is in place, but a crash may lose it");
    }
    return status;
}

void
ckpt_staging_close(ckpt_staging_folder *staging)
{
    ckpt_scratch_close(&staging->scratch);
    if (staging->target_fd >= 0)
        close(staging->target_fd);
    free(staging->target);
}
