/*
 * For LD_PRELOAD. The process stops itself before it opens a folder named $STOP_AT_FOLDER, once,
 * and before rename number $STOP_AT_RENAME. The calling thread hangs for good before it opens a
 * folder named $HANG_AT_FOLDER. With $REFUSE_LINKS, no hard link can be made.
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

int
renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    static long calls;
    const char *number = getenv("STOP_AT_RENAME");

    if (number != NULL && ++calls == strtol(number, NULL, 10))
        (void)raise(SIGSTOP);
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
