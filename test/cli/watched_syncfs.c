/*
 * For LD_PRELOAD: syncfs() prints its descriptor to standard error and stops the process, so that a
 * test can see what would be flushed. It flushes nothing. Call number $FAILING_SYNCFS fails.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int
syncfs(int fd)
{
    static long calls;
    const char *failing = getenv("FAILING_SYNCFS");

    (void)fprintf(stderr, "%d\n", fd);
    (void)raise(SIGSTOP);
    if (failing != NULL && ++calls == strtol(failing, NULL, 10)) {
        errno = EIO;
        return -1;
    }
    return 0;
}
