/* Chooses the place of a restore's staging folder, and publishes it. */
#include "cli/tree/staging.h"

#include "cli/base/output.h"
#include "cli/tree/attributes.h"
#include "cli/tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/* ---- Choosing the place ---------------------------------------------------------------------- */

/* `context` is the one name that may be there, or NULL. */
static ckpt_status
refuse_entry(void *context, int folder_fd, const char *name, cli_failure *failure)
{
    (void)folder_fd;
    if (context != NULL && strcmp(name, context) == 0)
        return CKPT_OK;
    failure_advise(failure, "restore needs an absent or empty folder");
    return fail(failure, CKPT_INVALID, "it already holds '%s'", name);
}

/* Whether the staging folder can be renamed over `target`. That fails on a mount point or under a
 * read-only parent. We also avoid it for the current folder, which would leave the shell in a
 * deleted one, and for a folder with another owner, who would lose it. */
static bool
can_replace(const char *target, const char *parent)
{
    struct stat self, above, current;
    struct statx details;

    if (stat(target, &self) != 0 || stat(parent, &above) != 0)
        return false;
    if (stat(".", &current) == 0 && current.st_dev == self.st_dev && current.st_ino == self.st_ino)
        return false;
    if (statx(AT_FDCWD, target, 0, 0, &details) == 0 &&
        (details.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
        return false;
    return self.st_dev == above.st_dev && self.st_uid == geteuid() && self.st_gid == getegid() &&
           faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS) == 0;
}

static ckpt_status
create_for_existing(const char *parent, staging_folder *staging, cli_failure *failure)
{
    const char *target = staging->target;
    ckpt_status status;

    scratch_clear_abandoned(target);
    status = walk_folder(AT_FDCWD, target, target, refuse_entry, NULL, failure);
    if (status != CKPT_OK)
        return status;
    if (can_replace(target, parent))
        return scratch_create(parent, &staging->scratch, failure);
    staging->target_fd = open(target, OPEN_FOLDER);
    if (staging->target_fd < 0)
        return fail_errno(failure, "open", target);
    return scratch_create(target, &staging->scratch, failure);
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

/* Move the entries whose names are packed in `names`, or else move back those that went. */
static ckpt_status
move_all(const staging_folder *staging, const char *names, size_t size, cli_failure *failure)
{
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        if (scratch_move_entry(staging->scratch.fd, staging->target_fd, name) == 0)
            continue;
        fail_errno(failure, "create", name);
        for (const char *moved = names; moved < name; moved += strlen(moved) + 1) {
            if (scratch_move_entry(staging->target_fd, staging->scratch.fd, moved) != 0)
                output_note("'%s' is left behind in '%s'", moved, staging->target);
        }
        return CKPT_IO;
    }
    return CKPT_OK;
}

static ckpt_status
publish_from_inside(staging_folder *staging, const tree_attributes *root, cli_failure *failure)
{
    char *names = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&names, &size);
    ckpt_status status;

    if (list == NULL)
        return fail_no_memory(failure);

    /* Check again that the target is empty. If another process wrote to it meanwhile, that is
     * CKPT_IO, not a usage error. */
    if (walk_folder(staging->target_fd, ".", staging->target, refuse_entry,
                    strrchr(staging->scratch.path, '/') + 1, failure) != CKPT_OK)
        status = CKPT_IO;
    else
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

    /* Only warn: the tree is in place, and a volume's top folder often belongs to someone else. */
    if (rmdir(staging->scratch.path) != 0 || attributes_apply(staging->target_fd, root) != 0)
        output_note("'%s' keeps its own mode and time: %s", staging->target, strerror(errno));
    return CKPT_OK;
}

static ckpt_status
publish_by_rename(const staging_folder *staging, const tree_attributes *root, cli_failure *failure)
{
    /* rename() replaces nothing but an empty folder. */
    if (attributes_apply(staging->scratch.fd, root) != 0 ||
        rename(staging->scratch.path, staging->target) != 0)
        return fail_errno(failure, "put the tree in place as", staging->target);
    return CKPT_OK;
}

ckpt_status
staging_publish(staging_folder *staging, const tree_attributes *root, bool sync,
                cli_failure *failure)
{
    ckpt_status status = scratch_unmark(&staging->scratch, failure);

    if (status != CKPT_OK)
        return status;

    /* One flush of the file system costs far less than one for each file. */
    if (sync && syncfs(staging->scratch.fd) != 0)
        return fail_errno(failure, "flush", staging->target);
    if (staging->target_fd >= 0)
        status = publish_from_inside(staging, root, failure);
    else
        status = publish_by_rename(staging, root, failure);
    if (status != CKPT_OK)
        return status;

    free(staging->scratch.path);
    staging->scratch.path = NULL;
    if (sync && syncfs(staging->scratch.fd) != 0) {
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
