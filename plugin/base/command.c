#include "base/command.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 20 };

static bool
has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Returns 0 or an errno value. */
static int
spawn(const char *command, bool own_group, int output_fd, pid_t *child)
{
    char *arguments[] = {(char *)"sh", (char *)"-c", (char *)command, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;

    /* Our threads block every signal, which a child would inherit. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (own_group ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawn_file_actions_init(&files);

    int failure = posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure = posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!failure)
        failure = posix_spawn(child, "/bin/sh", &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* Waits briefly for output, and returns whether it read any. Closes *fd at end of file. */
static bool
read_some(int *fd, ckpt_buffer *output)
{
    char piece[4096];

    if (poll(&(struct pollfd){*fd, POLLIN, 0}, 1, *fd < 0 ? 1 : POLL_MS) <= 0)
        return false;

    ssize_t count = read(*fd, piece, sizeof piece);
    if (count > 0) {
        ckpt_buffer_add(output, piece, (size_t)count);
    } else {
        close(*fd);
        *fd = -1;
    }
    return count > 0;
}

ckpt_status
ckpt_command_run(const char *command, uint64_t timeout_ms, size_t limit,
                 const atomic_bool *cancelled, ckpt_buffer *output, ckpt_error **error)
{
    uint64_t end_ms = ckpt_clock_ms() + timeout_ms;
    int ends[2];
    int result = 0;
    pid_t child = 0;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return ckpt_fail_errno(error, errno, "starting it");

    /*
     * Its own process group lets us kill the command's children too, but would stop it from
     * prompting on the host's terminal. So use one only if there is no terminal.
     */
    bool own_group = !has_terminal();
    int failure = spawn(command, own_group, ends[1], &child);
    ckpt_status status = failure ? ckpt_fail_errno(error, failure, "starting it") : CKPT_OK;
    bool running = !failure;

    /*
     * Stop when the command exits, not at end of file: its children may keep the pipe open. If the
     * host reaps all children, we get no exit status and can judge only by the output.
     */
    close(ends[1]);
    while (status == CKPT_OK) {
        running = running && waitpid(child, &result, WNOHANG) == 0;
        if (!read_some(&ends[0], output) && !running)
            break;
        if (*cancelled)
            status = ckpt_fail(error, CKPT_CANCELLED, "cancelled");
        else if (ckpt_clock_ms() >= end_ms)
            status = ckpt_fail(error, CKPT_TIMED_OUT, "it ran for over %" PRIu64 " ms", timeout_ms);
        else if (output->length > limit)
            status = ckpt_fail(error, CKPT_TOO_LARGE, "it printed over %zu bytes", limit);
        else
            status = ckpt_buffer_check(output, error);
    }
    if (running && kill(own_group ? -child : child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    if (ends[0] >= 0)
        close(ends[0]);
    if (status == CKPT_OK && result != 0)
        return ckpt_fail(error, CKPT_IO, "it ended with status %d; run it by hand to see why",
                         WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result));
    return status;
}
