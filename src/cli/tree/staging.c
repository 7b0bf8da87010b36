/* Chooses the place of a restore's staging folder, and publishes it. */
#include "cli/tree/staging.h"

#include "cli/base/output.h"
#include "cli/tree/walk.h"
#include "common/volume.h"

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
staging_is_volume_folder(int folder_fd, const char *name)
{
    struct stat found;

    return ckpt_volume_folder_named(name, strlen(name)) != CKPT_VOLUME_NONE &&
           fstatat(folder_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(found.st_mode);
}

static ckpt_status
refuse_entry(void *context, int folder_fd, const char *name, cli_failure *failure)
{
    target_survey *survey = context;

    if (survey->scratch_name != NULL && strcmp(name, survey->scratch_name) == 0)
        return CKPT_OK;
    if (staging_is_volume_folder(folder_fd, name)) {
        survey->has_volume_folder = true;
        return CKPT_OK;
    }
    failure_advise(failure, "restore needs an absent or empty folder, or --delta to update one");

    /* Without locks, nothing tells a dead restore's folder from a live one's. */
    if (scratch_is_name(name))
        failure_advise(failure, "another restore made that one, so remove it if none is running");
    return fail(failure, CKPT_INVALID, "it already holds '%s'", name);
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
create_for_existing(const char *parent, staging_folder *staging, cli_failure *failure)
{
    const char *target = staging->target;
    target_survey survey = {0};
    ckpt_status status;

    scratch_clear_abandoned(target);
    status = walk_folder(AT_FDCWD, target, target, refuse_entry, &survey, failure);
    if (status != CKPT_OK)
        return status;
    staging->target_fd = open(target, OPEN_FOLDER);
    if (staging->target_fd < 0)
        return fail_errno(failure, "open", target);
    if (survey.has_volume_folder || !can_replace(staging->target_fd, parent))
        return scratch_create(target, &staging->scratch, failure);
    close(staging->target_fd);
    staging->target_fd = -1;
    return scratch_create(parent, &staging->scratch, failure);
}

ckpt_status
staging_open(const char *target, staging_folder *staging, cli_failure *failure)
{
    struct stat found;
    bool exists = lstat(target, &found) == 0;
    ckpt_status status;
    char *parent;

    *staging = (staging_folder){.scratch = {.fd = -1, .marker_fd = -1}, .target_fd = -1};
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return fail_errno(failure, "examine", target);
    if (exists ? stat(target, &found) != 0 || !S_ISDIR(found.st_mode) : errno == ENOTDIR)
        return fail(failure, CKPT_INVALID, "it is not a folder");

    /* Resolved, so that a link to a folder is followed and not replaced. */
    staging->target = exists ? realpath(target, NULL) : strdup(target);
    parent = staging->target != NULL ? strdup(staging->target) : NULL;
    if (parent == NULL)
        return fail_errno(failure, "examine", target);

    const char *above = dirname(parent);
    scratch_clear_abandoned(above);
    status = exists ? create_for_existing(above, staging, failure)
                    : scratch_create(above, &staging->scratch, failure);
    free(parent);
    return status;
}

/* ---- Publishing ------------------------------------------------------------------------------ */

static ckpt_status
list_name(void *context, int folder_fd, const char *name, cli_failure *failure)
{
    (void)folder_fd;
    return fwrite(name, strlen(name) + 1, 1, context) == 1 ? CKPT_OK : fail_no_memory(failure);
}

static ckpt_status
fail_to_move(const char *action, const char *path, cli_failure *failure)
{
    bool is_lacking = ckpt_volume_lacks_call(errno) || errno == EXDEV;
    ckpt_status status = fail_errno(failure, action, path);

    if (is_lacking)
        failure_advise(failure, "this file system cannot rename that, so restore to another");
    return status;
}

/* Move the entries whose names are packed in `names`, or else move back those that went. */
static ckpt_status
move_all(const staging_folder *staging, const char *names, size_t size, cli_failure *failure)
{
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        if (scratch_move_entry(staging->scratch.fd, staging->target_fd, name) == 0)
            continue;
        fail_to_move("create", name, failure);
        for (const char *moved = names; moved < name; moved += strlen(moved) + 1) {
            if (scratch_move_entry(staging->target_fd, staging->scratch.fd, moved) != 0)
                output_note("'%s' is left behind in '%s'", moved, staging->target);
        }
        return CKPT_IO;
    }
    return CKPT_OK;
}

ckpt_status
staging_give_way(int fd, int target_fd, const char *name, cli_failure *failure)
{
    char other[TREE_MAX_NAME + 1];
    struct stat found;
    unsigned number = 0;

    if (!staging_is_volume_folder(target_fd, name) || unlinkat(fd, name, AT_REMOVEDIR) == 0 ||
        errno == ENOENT)
        return CKPT_OK;
    do
        (void)snprintf(other, sizeof other, "%s.%u", name, ++number);
    while (fstatat(fd, other, &found, AT_SYMLINK_NOFOLLOW) == 0);
    if (renameat(fd, name, fd, other) != 0)
        return fail_errno(failure, "create", other);
    output_note("warning: the volume has its own '%s', so the checkpoint's is '%s'", name, other);
    return CKPT_OK;
}

static ckpt_status
give_way(void *staging, int target_fd, const char *name, cli_failure *failure)
{
    return staging_give_way(((const staging_folder *)staging)->scratch.fd, target_fd, name,
                            failure);
}

/* Only warn: the tree is in place, and a volume's top folder often belongs to someone else. */
static void
finish_target(const staging_folder *staging, const tree_attributes *root,
              const attribute_refusals *refusals)
{
    attribute_refusals own = {0};
    int cause = 0;

    if (rmdir(staging->scratch.path) != 0 || attributes_apply(staging->target_fd, root, &own) != 0)
        cause = errno;
    else if (!attributes_were_refused(refusals))
        cause = own.modes != 0 ? own.modes : own.times;
    if (cause != 0)
        output_note("'%s' keeps its own mode and time: %s", staging->target, strerror(cause));
}

static ckpt_status
publish_from_inside(staging_folder *staging, const tree_attributes *root,
                    const attribute_refusals *refusals, cli_failure *failure)
{
    target_survey survey = {.scratch_name = scratch_name(&staging->scratch)};
    char *names = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&names, &size);
    ckpt_status status = CKPT_OK;

    if (list == NULL)
        return fail_no_memory(failure);

    /* Check again that the target is empty. If another process wrote to it meanwhile, that is
     * CKPT_IO, not a usage error. */
    if (walk_folder(staging->target_fd, ".", staging->target, refuse_entry, &survey, failure) !=
        CKPT_OK)
        status = CKPT_IO;
    if (status == CKPT_OK && survey.has_volume_folder)
        status = walk_folder(staging->target_fd, ".", staging->target, give_way, staging, failure);
    if (status == CKPT_OK)
        status =
            walk_folder(staging->scratch.fd, ".", staging->scratch.path, list_name, list, failure);
    if (fclose(list) != 0 && status == CKPT_OK)
        status = fail_no_memory(failure);
    if (status == CKPT_OK)
        status = scratch_record_move(&staging->scratch, names, size, failure);

    /* Another machine may have taken the folder for abandoned while it had no marker. */
    if (status == CKPT_OK && access(staging->scratch.path, F_OK) != 0)
        status = fail_errno(failure, "find", staging->scratch.path);
    if (status == CKPT_OK)
        status = move_all(staging, names, size, failure);
    free(names);
    if (status == CKPT_OK && (status = scratch_unmark(&staging->scratch, failure)) != CKPT_OK)
        failure_advise(failure, "the tree is in place all the same");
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
publish_by_rename(const staging_folder *staging, const tree_attributes *root,
                  attribute_refusals *refusals, cli_failure *failure)
{
    if (attributes_apply(staging->scratch.fd, root, refusals) != 0 ||
        replace_folder(staging->scratch.path, staging->target) != 0)
        return fail_to_move("put the tree in place as", staging->target, failure);
    return CKPT_OK;
}

/* One flush of the file system costs far less than one for each file. */
int
staging_flush(int fd)
{
    if (syncfs(fd) == 0)
        return 0;
    if (!ckpt_volume_refuses_call(errno))
        return -1;
    sync();
    return 0;
}

ckpt_status
staging_publish(staging_folder *staging, const tree_attributes *root, attribute_refusals *refusals,
                bool sync, cli_failure *failure)
{
    ckpt_status status = scratch_unmark(&staging->scratch, failure);

    if (status != CKPT_OK)
        return status;
    if (sync && staging_flush(staging->scratch.fd) != 0)
        return fail_errno(failure, "flush", staging->target);
    if (staging->target_fd >= 0)
        status = publish_from_inside(staging, root, refusals, failure);
    else
        status = publish_by_rename(staging, root, refusals, failure);
    if (status != CKPT_OK)
        return status;

    free(staging->scratch.path);
    staging->scratch.path = NULL;
    if (sync && staging_flush(staging->scratch.fd) != 0) {
        status = fail_errno(failure, "flush", staging->target);
        failure_advise(failure, "the tree is in place, but a crash may lose it");
    }
    return status;
}

void
staging_close(staging_folder *staging)
{
    scratch_close(&staging->scratch);
    if (staging->target_fd >= 0)
        close(staging->target_fd);
    free(staging->target);
}
