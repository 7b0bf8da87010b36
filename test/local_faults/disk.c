/*
 * Injects faults into file calls, and tracks what a power cut would lose. The tracking models the
 * disk's cache, so fsync never has to reach the real disk.
 */
#include "injector.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_UNSYNCED = 256 };

/* An unsynced change: the contents of the file at `path`, or with `is_name` its directory entry. */
typedef struct unsynced {
    char path[PATH_MAX];
    bool is_name;
    bool is_lost; /* Linux drops the pages of a failed fsync, and lets the next one succeed. */
} unsynced;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsynced pending[MAX_UNSYNCED];
static size_t pending_count;
static char breach[2 * PATH_MAX];

static unsynced *
find(const char *path, bool is_name)
{
    for (size_t i = 0; i < pending_count; i++)
        if (pending[i].is_name == is_name && strcmp(pending[i].path, path) == 0)
            return &pending[i];
    return NULL;
}

static void
add(const char *path, bool is_name)
{
    if (find(path, is_name) != NULL)
        return;
    if (pending_count == MAX_UNSYNCED)
        abort();
    pending[pending_count] = (unsynced){.is_name = is_name};
    (void)snprintf(pending[pending_count++].path, PATH_MAX, "%s", path);
}

static void
drop(unsynced *entry)
{
    if (entry != NULL)
        *entry = pending[--pending_count];
}

static void
note_breach(const char *event, const char *path)
{
    if (breach[0] == '\0')
        (void)snprintf(breach, sizeof breach, "%s before %.*s was synced", event, PATH_MAX, path);
}

static void
expect_names_synced(const char *event)
{
    for (size_t i = 0; i < pending_count; i++)
        if (pending[i].is_name)
            note_breach(event, pending[i].path);
}

static void
path_of(int fd, char path[PATH_MAX])
{
    char link[64];

    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
}

static bool
is_directly_in(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && strrchr(path, '/') == path + length;
}

static void
note_write(int fd)
{
    char path[PATH_MAX];

    path_of(fd, path);
    add(path, false);
}

static void
note_sync(int fd, bool succeeded)
{
    char path[PATH_MAX];

    path_of(fd, path);
    unsynced *content = find(path, false);
    if (content != NULL)
        content->is_lost |= !succeeded;
    if (content != NULL && !content->is_lost)
        drop(content);
    for (size_t i = pending_count; succeeded && i-- > 0;)
        if (pending[i].is_name && is_directly_in(pending[i].path, path))
            drop(&pending[i]);
}

static void
note_naming(const char *from, const char *to)
{
    const char *name = strrchr(to, '/') + 1;

    if (find(from, false) != NULL)
        note_breach("a file was named", from);
    drop(find(from, true));
    if (strcmp(name, "_metadata") == 0)
        expect_names_synced("a checkpoint was committed");
    if (name[0] != '.') /* Nothing depends on a hidden file. */
        add(to, true);
}

void
disk_note_acknowledgement(void)
{
    pthread_mutex_lock(&mutex);
    expect_names_synced("success was returned");
    pthread_mutex_unlock(&mutex);
}

const char *
disk_breach(void)
{
    return breach[0] != '\0' ? breach : NULL;
}

void
disk_forget(void)
{
    pending_count = 0;
    breach[0] = '\0';
}

/* Returns `call`'s result, or -1 for a fault. `note` runs under the same lock, with `result`. */
#define CHANGE(call, note)                                                                         \
    pthread_mutex_lock(&mutex);                                                                    \
    __typeof__(call) result = call_may_proceed(CALL_CHANGE_FILE) ? (call) : -1;                    \
    call_has_ended();                                                                              \
    if (injector_is_watching())                                                                    \
        (note);                                                                                    \
    pthread_mutex_unlock(&mutex);                                                                  \
    return result
#define IF_DONE(note) (result >= 0 ? (note) : (void)0)
#define READ(call) (call_may_proceed(CALL_READ_FILE) ? (call) : -1)

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list arguments;

    if ((flags & O_CREAT) == 0)
        return READ(real_open64(path, flags));
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    CHANGE(real_open64(path, flags, mode), IF_DONE(add(path, false)));
}

WRAP(int, mkostemp64, char *path, int flags)
{
    CHANGE(real_mkostemp64(path, flags), (void)0);
}

WRAP(int, ftruncate64, int fd, off_t length)
{
    CHANGE(real_ftruncate64(fd, length), IF_DONE(note_write(fd)));
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    CHANGE(real_mkdir(path, mode), IF_DONE(add(path, true)));
}

/* Large writes are cut short, as on a filling disk, so that a fault can hit in mid-write. */
WRAP(ssize_t, pwrite64, int fd, const void *data, size_t size, off_t offset)
{
    enum { PAGE = 4096 };
    size_t taken = size > PAGE && size % PAGE != 0 ? size - size % PAGE : size;

    CHANGE(real_pwrite64(fd, data, taken, offset), IF_DONE(note_write(fd)));
}

WRAP(int, fsetxattr, int fd, const char *name, const void *value, size_t size, int flags)
{
    CHANGE(real_fsetxattr(fd, name, value, size, flags), IF_DONE(note_write(fd)));
}

WRAP(int, fsync, int fd)
{
    CHANGE(0, note_sync(fd, result == 0));
}

WRAP(int, fdatasync, int fd)
{
    return wrap_fsync(fd);
}

WRAP(int, link, const char *from, const char *to)
{
    CHANGE(real_link(from, to), IF_DONE(note_naming(from, to)));
}

WRAP(int, rename, const char *from, const char *to)
{
    CHANGE(real_rename(from, to), IF_DONE(note_naming(from, to)));
}

WRAP(int, unlink, const char *path)
{
    CHANGE(real_unlink(path), IF_DONE(drop(find(path, true))));
}

WRAP(int, rmdir, const char *path)
{
    CHANGE(real_rmdir(path), IF_DONE(drop(find(path, true))));
}

WRAP(ssize_t, pread64, int fd, void *data, size_t size, off_t offset)
{
    return READ(real_pread64(fd, data, size, offset));
}

WRAP(ssize_t, fgetxattr, int fd, const char *name, void *value, size_t size)
{
    return READ(real_fgetxattr(fd, name, value, size));
}

WRAP(int, stat64, const char *path, struct stat *facts)
{
    return READ(real_stat64(path, facts));
}

WRAP(int, fstat64, int fd, struct stat *facts)
{
    return READ(real_fstat64(fd, facts));
}

WRAP(int, fstatat64, int folder, const char *name, struct stat *facts, int flags)
{
    return READ(real_fstatat64(folder, name, facts, flags));
}

WRAP(int, flock, int fd, int operation)
{
    return READ(real_flock(fd, operation));
}

WRAP(DIR *, opendir, const char *path)
{
    return call_may_proceed(CALL_READ_FILE | CALL_ALLOCATE) ? real_opendir(path) : NULL;
}

WRAP(struct dirent *, readdir64, DIR *folder)
{
    return call_may_proceed(CALL_READ_FILE) ? real_readdir64(folder) : NULL;
}
