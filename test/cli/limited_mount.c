/*
 * For LD_PRELOAD: plays a mount that lacks some calls. $REFUSED lists them with their errno values,
 * as in " link=1 flock=38". A few of its names stand for one use of a call, or for a habit.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Sets errno if so. */
static bool
is_listed(const char *name)
{
    const char *list = getenv("REFUSED");
    char key[32];
    int length = snprintf(key, sizeof key, " %s=", name);
    const char *found = list != NULL ? strstr(list, key) : NULL;

    if (found != NULL)
        errno = (int)strtol(found + length, NULL, 10);
    return found != NULL;
}

#define UNLESS(name, ...) (is_listed(name) ? -1 : (int)syscall(__VA_ARGS__))

static bool
is_folder(int fd, const char *path)
{
    struct stat facts;

    return fstatat(fd, path, &facts, AT_EMPTY_PATH) == 0 && S_ISDIR(facts.st_mode);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int
linkat(int from_fd, const char *from, int to_fd, const char *to, int flags)
{
    return UNLESS("link", SYS_linkat, from_fd, from, to_fd, to, flags);
}

int
link(const char *from, const char *to)
{
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int
symlinkat(const char *target, int fd, const char *path)
{
    return UNLESS("symlink", SYS_symlinkat, target, fd, path);
}

int
renameat2(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    if ((flags != 0 && is_listed("rename_flags")) ||
        (is_folder(to_fd, to) && strcmp(from, ".") != 0 && is_listed("rename_over_folder")))
        return -1;

    int result = UNLESS("rename", SYS_renameat2, from_fd, from, to_fd, to, flags);
    if (result == 0 && is_listed("stable_time"))
        (void)syscall(SYS_utimensat, to_fd, to, NULL, 0);
    return result;
}

int
renameat(int from_fd, const char *from, int to_fd, const char *to)
{
    return renameat2(from_fd, from, to_fd, to, 0);
}

int
rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int
flock(int fd, int operation)
{
    return UNLESS("flock", SYS_flock, fd, operation);
}

int
fchmod(int fd, mode_t mode)
{
    if ((mode & (S_ISUID | S_ISGID)) != 0 && is_listed("set_id"))
        return -1;
    return UNLESS("chmod", SYS_fchmod, fd, mode);
}

int
fchmodat(int fd, const char *path, mode_t mode, int flags)
{
    return UNLESS("chmod", SYS_fchmodat, fd, path, mode, flags);
}

int
futimens(int fd, const struct timespec times[2])
{
    return UNLESS("utimens", SYS_utimensat, fd, NULL, times, 0);
}

int
utimensat(int fd, const char *path, const struct timespec times[2], int flags)
{
    return UNLESS("utimens", SYS_utimensat, fd, path, times, flags);
}

int
fsetxattr(int fd, const char *name, const void *value, size_t size, int flags)
{
    return UNLESS("setxattr", SYS_fsetxattr, fd, name, value, size, flags);
}

ssize_t
fgetxattr(int fd, const char *name, void *value, size_t size)
{
    return UNLESS("getxattr", SYS_fgetxattr, fd, name, value, size);
}

int
ftruncate(int fd, off_t size)
{
    return UNLESS("truncate", SYS_ftruncate, fd, size);
}

ssize_t
pread(int fd, void *data, size_t size, off_t offset)
{
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && is_listed("read_back"))
        return -1;
    return syscall(SYS_pread64, fd, data, size, offset);
}

ssize_t
copy_file_range(int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags)
{
    return UNLESS("copy_file_range", SYS_copy_file_range, from, from_at, to, to_at, size, flags);
}

int
fsync(int fd)
{
    return UNLESS(is_folder(fd, "") ? "fsync_folder" : "fsync", SYS_fsync, fd);
}

int
fdatasync(int fd)
{
    return UNLESS("fdatasync", SYS_fdatasync, fd);
}

int
syncfs(int fd)
{
    return UNLESS("syncfs", SYS_syncfs, fd);
}

/* Flushing the whole machine would slow every other test. */
void
sync(void)
{
    (void)fputs("sync\n", stderr);
}

int
open(const char *path, int flags, ...)
{
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = 0;
    va_list arguments;

    va_start(arguments, flags);
    if (is_nameless || (flags & O_CREAT) != 0)
        mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return is_nameless && is_listed("tmpfile") ? -1 : openat(AT_FDCWD, path, flags, mode);
}

int
fstatfs(int fd, struct statfs *volume)
{
    int result = (int)syscall(SYS_fstatfs, fd, volume);

    if (result == 0 && is_listed("local"))
        volume->f_type = NFS_SUPER_MAGIC;
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

off_t
lseek(int fd, off_t offset, int whence)
{
    if (whence == SEEK_HOLE && is_listed("seek_hole"))
        return -1;
    return syscall(SYS_lseek, fd, offset, whence);
}
