/*
 * For LD_PRELOAD: plays a machine whose wall clock is $CLOCK_SKEW_S seconds off. With $COARSE_FILES
 * its file system also keeps only the day of a write, and gives every file one inode number. With
 * $WRITE_ERRNO, writes at an offset fail with that number. With $STOP_AT_COMMIT, the process stops
 * itself just before it publishes a `_manifest`.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DAY_S = 24 * 3600 };

static int
coarsen(int result, struct stat *facts)
{
    if (result == 0 && getenv("COARSE_FILES") != NULL && S_ISREG(facts->st_mode)) {
        facts->st_ino = 1;
        facts->st_mtim = (struct timespec){facts->st_mtim.tv_sec / DAY_S * DAY_S, 0};
    }
    return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int
clock_gettime(clockid_t clock, struct timespec *now)
{
    const char *skew = getenv("CLOCK_SKEW_S");
    int result = (int)syscall(SYS_clock_gettime, clock, now);

    if (result == 0 && clock == CLOCK_REALTIME && skew != NULL)
        now->tv_sec += strtol(skew, NULL, 10);
    return result;
}

int
stat(const char *path, struct stat *facts)
{
    return coarsen(fstatat(AT_FDCWD, path, facts, 0), facts);
}

int
fstat(int fd, struct stat *facts)
{
    return coarsen(fstatat(fd, "", facts, AT_EMPTY_PATH), facts);
}

ssize_t
pwrite(int fd, const void *data, size_t size, off_t offset)
{
    const char *number = getenv("WRITE_ERRNO");

    if (number == NULL)
        return syscall(SYS_pwrite64, fd, data, size, offset);
    errno = (int)strtol(number, NULL, 10);
    return -1;
}

int
link(const char *from, const char *to)
{
    if (getenv("STOP_AT_COMMIT") != NULL && strstr(to, "/_manifest") != NULL)
        (void)raise(SIGSTOP);
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
