/*
 * Creates, locks and removes scratch folders.
 *
 * Both the folder and its marker are locked. Over NFS only a file's lock reaches other machines,
 * but the marker must go before the tree is published. So that no restore can publish a tree that
 * is being removed, a folder is renamed before it is emptied.
 */
#include "tree/scratch.h"

#include "base/text.h"
#include "common/volume.h"
#include "tree/attributes.h"
#include "tree/format.h"
#include "tree/walk.h"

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

    if (getentropy(bytes, sizeof bytes) != 0)
        return NULL;
    ckpt_hex_encode(bytes, sizeof bytes, digits);
    return ckpt_format("%s/" NAME_PREFIX "%s", parent, digits);
}

bool
ckpt_scratch_is_name(const char *name)
{
    return ckpt_starts_with(name, NAME_PREFIX) &&
           strlen(name) == strlen(NAME_PREFIX) + NAME_DIGITS &&
           strspn(name + strlen(NAME_PREFIX), "0123456789abcdef") == NAME_DIGITS;
}

const char *
ckpt_scratch_name(const ckpt_scratch_folder *scratch)
{
    return strrchr(scratch->path, '/') + 1;
}

/* Close it, and leave the folder where it is. */
static void
release(ckpt_scratch_folder *scratch)
{
    if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    if (scratch->fd >= 0)
        close(scratch->fd);
    free(scratch->path);
    *scratch = (ckpt_scratch_folder){scratch->observer, .fd = -1, .marker_fd = -1};
}

/* A file system without locks is no obstacle: no other restore can get the lock there either. */
static ckpt_status
create_marker(ckpt_scratch_folder *scratch, ckpt_error **error)
{
    scratch->marker_fd =
        openat(scratch->fd, ckpt_scratch_name(scratch), OPEN_MARKER | O_CREAT | O_EXCL, 0600);
    if (scratch->marker_fd < 0)
        return ckpt_fail_file(error, "create a file in", scratch->path);
    (void)fchmod(scratch->marker_fd, 0600); /* Whatever the umask, the next restore must open it. */
    (void)flock(scratch->marker_fd, LOCK_EX | LOCK_NB);
    return CKPT_OK;
}

/* Until a new folder is locked it looks abandoned, so another restore may take it. */
static bool
lock_unless_taken(ckpt_scratch_folder *scratch)
{
    scratch->fd = open(scratch->path, OPEN_FOLDER);
    if (scratch->fd < 0)
        return errno != ENOENT;
    if (flock(scratch->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return access(scratch->path, F_OK) == 0 || errno != ENOENT;
}

ckpt_status
ckpt_scratch_create(const ckpt_observer *observer, const char *parent, ckpt_scratch_folder *scratch,
                    ckpt_error **error)
{
    *scratch = (ckpt_scratch_folder){observer, .fd = -1, .marker_fd = -1};
    for (int i = 0; i < CREATE_ATTEMPTS; i++) {
        scratch->path = random_path(parent);
        if (scratch->path == NULL || ckpt_make_private_folder(AT_FDCWD, scratch->path) != 0) {
            ckpt_status status =
                errno == ENOENT
                    ? ckpt_tree_fail(error, CKPT_INVALID, "cannot create a folder in '%s': %s",
                                     parent, ckpt_describe_errno(ENOENT).text)
                    : ckpt_fail_file(error, "create a folder in", parent);

            release(scratch);
            return status;
        }
        if (lock_unless_taken(scratch))
            return scratch->fd >= 0 ? create_marker(scratch, error)
                                    : ckpt_fail_file(error, "open", scratch->path);
        release(scratch);
    }
    return ckpt_tree_fail(error, CKPT_IO, "each folder that is created in '%s' vanishes", parent);
}

ckpt_status
ckpt_scratch_unmark(ckpt_scratch_folder *scratch, ckpt_error **error)
{
    /* Closed first, since NFS keeps an open file under another name. */
    close(scratch->marker_fd);
    scratch->marker_fd = -1;
    if (unlinkat(scratch->fd, ckpt_scratch_name(scratch), 0) != 0)
        return ckpt_fail_file(error, "remove a file from", scratch->path);
    return CKPT_OK;
}

/* ---- Moving ---------------------------------------------------------------------------------- */

/* The marker holds one of these for each entry that moves. */
typedef struct move_record {
    uint64_t inode;
    char name[TREE_MAX_NAME + 1];
} move_record;

ckpt_status
ckpt_scratch_record_move(ckpt_scratch_folder *scratch, const char *names, size_t size,
                         ckpt_error **error)
{
    ckpt_status status = create_marker(scratch, error);

    for (const char *name = names; status == CKPT_OK && name < names + size;
         name += strlen(name) + 1) {
        move_record record = {0};
        struct stat found;

        if (fstatat(scratch->fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
            return ckpt_fail_file(error, "examine", name);
        record.inode = found.st_ino;
        memcpy(record.name, name, strnlen(name, TREE_MAX_NAME));
        errno = ENOSPC; /* The cause of a short write. */
        if (write(scratch->marker_fd, &record, sizeof record) != (ssize_t)sizeof record)
            status = ckpt_fail_file(error, "write a file in", scratch->path);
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
ckpt_scratch_move_entry(int from_fd, int to_fd, const char *name)
{
    struct stat found;
    bool is_locked;
    int result;

    if (fstatat(from_fd, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;

    /* Moving a folder rewrites its "..", which takes permission to write to it. */
    is_locked = S_ISDIR(found.st_mode) && (found.st_mode & S_IWUSR) == 0;
    if (is_locked)
        ckpt_try_mode(from_fd, name, (found.st_mode & TREE_MODE_BITS) | S_IWUSR, 0);
    result = move_if_absent(from_fd, to_fd, name);
    if (result == 0 && is_locked)
        ckpt_try_mode(to_fd, name, found.st_mode & TREE_MODE_BITS, 0); /* Restore its mode. */
    return result;
}

/* ---- Removing -------------------------------------------------------------------------------- */

static ckpt_status
remove_entry(void *context, ckpt_walk_step *step, ckpt_error **error)
{
    int result = 0;

    (void)context;
    if (!S_ISDIR(step->stat.st_mode))
        result = unlinkat(step->parent_fd, step->name, 0);
    else if (step->is_leaving)
        result = unlinkat(step->parent_fd, step->name, AT_REMOVEDIR);
    else /* It may have been made read-only already, if this file system has modes. */
        ckpt_try_mode(step->parent_fd, step->name, 0700, 0);
    return result == 0 ? CKPT_OK : ckpt_fail_file(error, "remove", step->path);
}

static void
remove_folder(ckpt_scratch_folder *scratch)
{
    ckpt_error *cause = NULL;

    if (scratch->marker_fd >= 0)
        close(scratch->marker_fd);
    scratch->marker_fd = -1;
    if (scratch->fd >= 0) {
        (void)fchmod(scratch->fd, 0700);
        (void)ckpt_walk_tree(scratch->fd, remove_entry, NULL, &cause);
    }
    if (rmdir(scratch->path) != 0)
        ckpt_tree_warn(scratch->observer, "'%s' is left behind: %s", scratch->path,
                       cause != NULL ? cause->message : ckpt_describe_errno(errno).text);
    ckpt_error_free(cause);
}

void
ckpt_scratch_close(ckpt_scratch_folder *scratch)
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
check_older(void *limit, ckpt_walk_step *step, ckpt_error **error)
{
    (void)error;
    return is_before(step->stat.st_mtim, *(struct timespec *)limit) ? CKPT_OK : CKPT_CONFLICT;
}

/* Whether the entry is the one that moved, and nothing in it was written from `moved` on. */
static bool
is_untouched(int parent_fd, const move_record *record, struct timespec moved)
{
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
    is_old = ckpt_walk_tree(fd, check_older, &moved, NULL) == CKPT_OK;
    close(fd);
    return is_old;
}

static bool
read_move(const ckpt_scratch_folder *scratch, size_t index, move_record *record)
{
    return pread(scratch->marker_fd, record, sizeof *record, (off_t)(index * sizeof *record)) ==
               (ssize_t)sizeof *record &&
           record->name[TREE_MAX_NAME] == '\0' && strchr(record->name, '/') == NULL;
}

/* Take back what a dead restore had moved. If any of it has been used since, it is the user's: then
 * nothing is touched, and the result is false. */
static bool
undo_move(const ckpt_scratch_folder *scratch, int parent_fd)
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
        if (ckpt_scratch_move_entry(parent_fd, scratch->fd, record.name) != 0 && errno != ENOENT)
            return false;
    }
    return true;
}

static bool
lock_if_abandoned(ckpt_scratch_folder *scratch, int parent_fd, const char *name)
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
    const ckpt_observer *observer;
    const char *parent;
    bool undoes_moves;
} clearing;

static ckpt_status
clear_if_abandoned(void *context, int parent_fd, const char *name, ckpt_error **error)
{
    const clearing *clear = context;
    ckpt_scratch_folder scratch = {clear->observer, .fd = -1, .marker_fd = -1};

    (void)error;
    if (ckpt_scratch_is_name(name) && lock_if_abandoned(&scratch, parent_fd, name) &&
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

    if (fd < 0)
        return;
    (void)ckpt_walk_folder(fd, ".", clear.parent, clear_if_abandoned, &clear, NULL);
    close(fd);
}

void
ckpt_scratch_clear_abandoned(const ckpt_observer *observer, const char *parent)
{
    clear_all((clearing){observer, parent, .undoes_moves = true});
}

void
ckpt_scratch_drop_abandoned(const ckpt_observer *observer, const char *parent)
{
    clear_all((clearing){observer, parent, .undoes_moves = false});
}
