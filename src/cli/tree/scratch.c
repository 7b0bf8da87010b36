/*
 * Creates, locks and removes scratch folders.
 *
 * Both the folder and its marker are locked. Over NFS only a file's lock reaches other machines,
 * but the marker must go before the tree is published. So that no restore can publish a tree that
 * is being removed, a folder is renamed before it is emptied.
 */
#include "cli/tree/scratch.h"

#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/tree/format.h"
#include "cli/tree/walk.h"
#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define NAME_PREFIX ".ckpt-restore-"

enum {
    RANDOM_BYTES = 8,
    NAME_DIGITS = 2 * RANDOM_BYTES,
    CREATE_ATTEMPTS = 8,
    OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    OPEN_MARKER = O_RDWR | O_NOFOLLOW | O_CLOEXEC
};

/* ---- Creating -------------------------------------------------------------------------------- */

/* NULL, with errno set, on failure. */
static char *
random_path(const char *parent)
{
    unsigned char bytes[RANDOM_BYTES];
    char digits[NAME_DIGITS + 1];
    char *path;

    if (getentropy(bytes, sizeof bytes) != 0)
        return NULL;
    text_hex(bytes, sizeof bytes, digits);
    return asprintf(&path, "%s/" NAME_PREFIX "%s", parent, digits) < 0 ? NULL : path;
}

bool
scratch_is_name(const char *name)
{
    return text_starts_with(name, NAME_PREFIX) &&
           strlen(name) == strlen(NAME_PREFIX) + NAME_DIGITS &&
           strspn(name + strlen(NAME_PREFIX), "0123456789abcdef") == NAME_DIGITS;
}

const char *
scratch_name(const scratch_folder *scratch)
{
    return strrchr(scratch->path, '/') + 1;
}

/* Close it, and leave the folder where it is. */
static void
release(scratch_folder *scratch)
{
    if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    if (scratch->fd >= 0)
        close(scratch->fd);
    free(scratch->path);
    *scratch = (scratch_folder){.fd = -1, .marker_fd = -1};
}

/* A file system without locks is no obstacle: no other restore can get the lock there either. */
static ckpt_status
create_marker(scratch_folder *scratch, cli_failure *failure)
{
    scratch->marker_fd =
        openat(scratch->fd, scratch_name(scratch), OPEN_MARKER | O_CREAT | O_EXCL, 0600);
    if (scratch->marker_fd < 0)
        return fail_errno(failure, "create a file in", scratch->path);
    (void)flock(scratch->marker_fd, LOCK_EX | LOCK_NB);
    return CKPT_OK;
}

/* Until a new folder is locked it looks abandoned, so another restore may take it. */
static bool
lock_unless_taken(scratch_folder *scratch)
{
    scratch->fd = open(scratch->path, OPEN_FOLDER);
    if (scratch->fd < 0)
        return errno != ENOENT;
    if (flock(scratch->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return access(scratch->path, F_OK) == 0 || errno != ENOENT;
}

ckpt_status
scratch_create(const char *parent, scratch_folder *scratch, cli_failure *failure)
{
    *scratch = (scratch_folder){.fd = -1, .marker_fd = -1};
    for (int i = 0; i < CREATE_ATTEMPTS; i++) {
        scratch->path = random_path(parent);
        if (scratch->path == NULL || mkdir(scratch->path, 0700) != 0) {
            bool is_missing = errno == ENOENT;
            ckpt_status status = fail_errno(failure, "create a folder in", parent);

            release(scratch);
            return is_missing ? CKPT_INVALID : status;
        }
        if (lock_unless_taken(scratch))
            return scratch->fd >= 0 ? create_marker(scratch, failure)
                                    : fail_errno(failure, "open", scratch->path);
        release(scratch);
    }
    return fail(failure, CKPT_IO, "each folder that is created in '%s' vanishes", parent);
}

ckpt_status
scratch_unmark(scratch_folder *scratch, cli_failure *failure)
{
    /* Closed first, since NFS keeps an open file under another name. */
    close(scratch->marker_fd);
    scratch->marker_fd = -1;
    if (unlinkat(scratch->fd, scratch_name(scratch), 0) != 0)
        return fail_errno(failure, "remove a file from", scratch->path);
    return CKPT_OK;
}

/* ---- Moving ---------------------------------------------------------------------------------- */

/* The marker holds one of these for each entry that moves. */
typedef struct move_record {
    uint64_t inode;
    char name[TREE_MAX_NAME + 1];
} move_record;

ckpt_status
scratch_record_move(scratch_folder *scratch, const char *names, size_t size, cli_failure *failure)
{
    ckpt_status status = create_marker(scratch, failure);

    for (const char *name = names; status == CKPT_OK && name < names + size;
         name += strlen(name) + 1) {
        move_record record = {0};
        struct stat found;

        if (fstatat(scratch->fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
            return fail_errno(failure, "examine", name);
        record.inode = found.st_ino;
        memcpy(record.name, name, strnlen(name, TREE_MAX_NAME));
        errno = ENOSPC; /* The cause of a short write. */
        if (write(scratch->marker_fd, &record, sizeof record) != (ssize_t)sizeof record)
            status = fail_errno(failure, "write a file in", scratch->path);
    }
    return status;
}

static int
move_if_absent(int from_fd, int to_fd, const char *name)
{
    struct stat found;

    if (renameat2(from_fd, name, to_fd, name, RENAME_NOREPLACE) == 0)
        return 0;

    /* NFS and many FUSE mounts have only the plain rename. */
    if (!ckpt_volume_refuses_call(errno))
        return -1;
    if (fstatat(to_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT ? renameat(from_fd, name, to_fd, name) : -1;
}

int
scratch_move_entry(int from_fd, int to_fd, const char *name)
{
    struct stat found;
    bool is_locked;
    int result;

    if (fstatat(from_fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;

    /* Moving a folder rewrites its "..", which takes permission to write to it. */
    is_locked = S_ISDIR(found.st_mode) && (found.st_mode & S_IWUSR) == 0;
    if (is_locked)
        (void)fchmodat(from_fd, name, (found.st_mode & TREE_MODE_BITS) | S_IWUSR, 0);
    result = move_if_absent(from_fd, to_fd, name);
    if (result == 0 && is_locked)
        (void)fchmodat(to_fd, name, found.st_mode & TREE_MODE_BITS, 0); /* Restore its mode. */
    return result;
}

/* ---- Removing -------------------------------------------------------------------------------- */

static ckpt_status
remove_entry(void *context, walk_step *step, cli_failure *failure)
{
    int result = 0;

    (void)context;
    if (!S_ISDIR(step->stat.st_mode))
        result = unlinkat(step->parent_fd, step->name, 0);
    else if (step->is_leaving)
        result = unlinkat(step->parent_fd, step->name, AT_REMOVEDIR);
    else /* It may have been made read-only already, if this file system has modes. */
        (void)fchmodat(step->parent_fd, step->name, 0700, 0);
    return result == 0 ? CKPT_OK : fail_errno(failure, "remove", step->path);
}

static void
remove_folder(scratch_folder *scratch)
{
    cli_failure failure = {0};

    if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    scratch->marker_fd = -1;
    if (scratch->fd >= 0) {
        (void)fchmod(scratch->fd, 0700);
        (void)walk_tree(scratch->fd, remove_entry, NULL, &failure);
    }
    if (rmdir(scratch->path) != 0)
        output_note("'%s' is left behind: %s", scratch->path,
                    failure.context != NULL ? failure.context : strerror(errno));
    failure_clear(&failure);
}

void
scratch_close(scratch_folder *scratch)
{
    if (scratch->path != NULL)
        remove_folder(scratch);
    release(scratch);
}

/* ---- Clearing what others left --------------------------------------------------------------- */

static bool
is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

static ckpt_status
check_older(void *limit, walk_step *step, cli_failure *failure)
{
    (void)failure;
    return is_before(step->stat.st_mtim, *(struct timespec *)limit) ? CKPT_OK : CKPT_CONFLICT;
}

/* Whether the entry is the one that moved, and nothing in it was written from `moved` on. */
static bool
is_untouched(int parent_fd, const move_record *record, struct timespec moved)
{
    cli_failure failure = {0};
    struct stat found;
    bool is_old;
    int fd;

    if (fstatat(parent_fd, record->name, &found, AT_SYMLINK_NOFOLLOW) != 0 ||
        found.st_ino != record->inode || !is_before(found.st_mtim, moved))
        return false;
    if (!S_ISDIR(found.st_mode))
        return true;
    fd = openat(parent_fd, record->name, OPEN_FOLDER);
    if (fd < 0)
        return false;
    is_old = walk_tree(fd, check_older, &moved, &failure) == CKPT_OK;
    failure_clear(&failure);
    close(fd);
    return is_old;
}

static bool
read_move(const scratch_folder *scratch, size_t index, move_record *record)
{
    return pread(scratch->marker_fd, record, sizeof *record, (off_t)(index * sizeof *record)) ==
               (ssize_t)sizeof *record &&
           record->name[TREE_MAX_NAME] == '\0' && strchr(record->name, '/') == NULL;
}

/* Take back what a dead restore had moved. If any of it has been used since, it is the user's: then
 * nothing is touched, and the result is false. */
static bool
undo_move(const scratch_folder *scratch, int parent_fd)
{
    struct stat marker, found;
    move_record record;

    if (fstat(scratch->marker_fd, &marker) != 0)
        return false;
    for (size_t i = 0; read_move(scratch, i, &record); i++) {
        if (fstatat(parent_fd, record.name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            !is_untouched(parent_fd, &record, marker.st_mtim))
            return false;
    }
    for (size_t i = 0; read_move(scratch, i, &record); i++) {
        if (scratch_move_entry(parent_fd, scratch->fd, record.name) != 0 && errno != ENOENT)
            return false;
    }
    return true;
}

static bool
lock_if_abandoned(scratch_folder *scratch, int parent_fd, const char *name)
{
    struct stat found;

    scratch->fd = openat(parent_fd, name, OPEN_FOLDER);
    if (scratch->fd < 0 || fstat(scratch->fd, &found) != 0 || found.st_uid != geteuid() ||
        flock(scratch->fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    scratch->marker_fd = openat(scratch->fd, name, OPEN_MARKER);
    if (scratch->marker_fd < 0)
        return errno == ENOENT;
    return flock(scratch->marker_fd, LOCK_EX | LOCK_NB) == 0;
}

typedef struct clearing {
    const char *parent;
    bool undoes_moves;
} clearing;

static ckpt_status
clear_if_abandoned(void *context, int parent_fd, const char *name, cli_failure *failure)
{
    const clearing *clear = context;
    scratch_folder scratch = {.fd = -1, .marker_fd = -1};

    (void)failure;
    if (scratch_is_name(name) && lock_if_abandoned(&scratch, parent_fd, name) &&
        (!clear->undoes_moves || scratch.marker_fd < 0 || undo_move(&scratch, parent_fd)) &&
        (scratch.path = random_path(clear->parent)) != NULL &&
        renameat(parent_fd, name, AT_FDCWD, scratch.path) == 0)
        remove_folder(&scratch);
    release(&scratch);
    return CKPT_OK;
}

static void
clear_all(clearing clear)
{
    int fd = open(clear.parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cli_failure failure = {0};

    if (fd < 0)
        return;
    (void)walk_folder(fd, ".", clear.parent, clear_if_abandoned, &clear, &failure);
    failure_clear(&failure);
    close(fd);
}

void
scratch_clear_abandoned(const char *parent)
{
    clear_all((clearing){.parent = parent, .undoes_moves = true});
}

void
scratch_drop_abandoned(const char *parent)
{
    clear_all((clearing){.parent = parent});
}
