/*
 * For LD_PRELOAD: holds the calls that a slow disk or a slow name server would delay, until the
 * test lets them go. A held call connects to the Unix socket $HELD_SOCKET and waits for it to be
 * closed.
 *
 *     HELD_READS, HELD_WRITES   Hold reads or writes of 16 KiB or more, in files under this folder.
 *     HELD_LOOKUP               Hold this call of getaddrinfo(), counting from 1.
 *
 * Every host name resolves to 127.0.0.1, so no name server is asked.
 */
#include <dlfcn.h>
#include <limits.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

/* Declares `next`, the function that this library's `name` stands in front of. */
#define FIND_NEXT(name)                                                                            \
    __typeof__(name) *next;                                                                        \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

static void
hold(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("HELD_SOCKET"));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        (void)recv(fd, &(char){0}, 1, 0);
    close(fd);
}

static void
hold_if_under(const char *variable, int fd, size_t size)
{
    const char *folder = getenv(variable);
    char link[64];
    char path[PATH_MAX] = "";

    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (folder && size >= 16384 && readlink(link, path, sizeof path - 1) > 0 &&
        strncmp(path, folder, strlen(folder)) == 0)
        hold();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
ssize_t
pread64(int fd, void *data, size_t size, off64_t offset)
{
    FIND_NEXT(pread64);

    hold_if_under("HELD_READS", fd, size);
    return next(fd, data, size, offset);
}

/* It is held even with RWF_NOWAIT, as on a file system that ignores the flag. */
ssize_t
preadv64v2(int fd, const struct iovec *pieces, int count, off64_t offset, int flags)
{
    FIND_NEXT(preadv64v2);

    hold_if_under("HELD_READS", fd, pieces->iov_len);
    return next(fd, pieces, count, offset, flags);
}

ssize_t
pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    FIND_NEXT(pwrite64);

    hold_if_under("HELD_WRITES", fd, size);
    return next(fd, data, size, offset);
}

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
            struct addrinfo **result)
{
    static atomic_long calls;
    const char *held = getenv("HELD_LOOKUP");
    FIND_NEXT(getaddrinfo);

    (void)name;
    if (held && ++calls == strtol(held, NULL, 10))
        hold();
    return next("127.0.0.1", service,
                &(struct addrinfo){.ai_flags = AI_NUMERICHOST, .ai_socktype = hints->ai_socktype},
                result);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
