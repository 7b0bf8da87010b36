/*
 * For LD_PRELOAD. The process stops itself before it opens a folder named $STOP_AT_FOLDER, once,
 * and before rename number $STOP_AT_RENAME. The calling thread hangs for good before it opens a
 * folder named $HANG_AT_FOLDER. With $REFUSE_LINKS, no hard link can be made. It is killed before
 * change number $KILL_AT_CHANGE, counting removals and renames. With $HIDE_BIRTH, no file has a
 * birth time.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool
has_name(int fd, const char *name)
{
    char link[64];
    char path[PATH_MAX] = {0};

    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strcmp(strrchr(path, '/') + 1, name) == 0;
}

DIR *
fdopendir(int fd)
{
    static bool has_stopped;
    const char *name = getenv("STOP_AT_FOLDER");
    DIR *(*next)(int);

    if (name != NULL && !has_stopped && has_name(fd, name)) {
        has_stopped = true;
        (void)raise(SIGSTOP);
    }
    name = getenv("HANG_AT_FOLDER");
    if (name != NULL && has_name(fd, name)) {
        (void)fputs("hanging\n", stderr);
        for (;;)
            pause();
    }
    *(void **)&next = dlsym(RTLD_NEXT, "fdopendir");
    return next(fd);
}

static void
count_change(void)
{
    static long changes;
    const char *number = getenv("KILL_AT_CHANGE");

    if (number != NULL && ++changes == strtol(number, NULL, 10))
        (void)raise(SIGKILL);
}

int
unlinkat(int fd, const char *name, int flag)
{
    count_change();
    return (int)syscall(SYS_unlinkat, fd, name, flag);
}

int
renameat(int oldfd, const char *old, int newfd, const char *new)
{
    count_change();
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
}

int
statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    int result = (int)syscall(SYS_statx, dirfd, path, flags, mask, buf);

    if (result == 0 && getenv("HIDE_BIRTH") != NULL)
        buf->stx_mask &= ~STATX_BTIME;
    return result;
}

int
renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    static long calls;
    const char *number = getenv("STOP_AT_RENAME");

    if (number != NULL && ++calls == strtol(number, NULL, 10))
        (void)raise(SIGSTOP);
    count_change();
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

int
linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    if (getenv("REFUSE_LINKS") == NULL)
        return (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags);
    errno = EPERM;
    return -1;
}
