/*
 * For LD_PRELOAD: CLOCK_BOOTTIME, with which the plugin times everything, stands still unless the
 * test moves it. The time in milliseconds is the size of the file $MANUAL_CLOCK, because a size
 * changes atomically. The other clocks are real.
 */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int
clock_gettime(clockid_t clock, struct timespec *now)
{
    struct stat file;

    if (clock != CLOCK_BOOTTIME)
        return (int)syscall(SYS_clock_gettime, clock, now);

    const char *path = getenv("MANUAL_CLOCK");
    if (path == NULL || stat(path, &file) != 0)
        abort();
    *now = (struct timespec){file.st_size / 1000, file.st_size % 1000 * 1000000};
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
