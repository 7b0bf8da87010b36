#include "proxy.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "inspector.h"

enum { MAX_LINE = 64 };

/* A byte at a time, so that what follows the line stays in the socket. */
static void
read_line(int fd, char line[MAX_LINE])
{
    for (size_t i = 0; i < MAX_LINE; i++) {
        assert_int_equal(recv(fd, &line[i], 1, 0), 1);
        if (line[i] == '\n') {
            line[i] = '\0';
            return;
        }
    }
    fail_msg("the proxy's line is too long");
}

/* The commands are those of Controller in proxy.py. */
static long
command(const test_proxy *proxy, const char *name, size_t number, bytes payload)
{
    char line[MAX_LINE];
    size_t length = (size_t)snprintf(line, sizeof line, "%s %zu\n", name, number);

    assert_int_equal(send(proxy->control, line, length, MSG_NOSIGNAL), length);
    if (payload.size > 0)
        assert_int_equal(send(proxy->control, payload.data, payload.size, MSG_NOSIGNAL),
                         payload.size);
    read_line(proxy->control, line);
    return strtol(line, NULL, 10);
}

test_proxy
start_proxy(fixture *f)
{
    static const char loopback[] = "http://127.0.0.1:";
    char *arguments[] = {text(f, "python3"), text(f, "-B"),
                         text(f, TEST_SOURCE_DIR "/harness/proxy.py"), text(f, "--controlled"),
                         NULL};
    char *url = allocate(f, MAX_LINE);
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (strncmp(s3_setting("AWS_ENDPOINT_URL"), loopback, strlen(loopback)) != 0)
        skip();
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    own_descriptor(f, ends[0]);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int result = posix_spawnp(&f->peer, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    assert_int_equal(result, 0);

    read_line(ends[0], url);
    return (test_proxy){url, ends[0]};
}

void
proxy_gather(const test_proxy *proxy, size_t count)
{
    command(proxy, "gather", count, (bytes){0});
}

bytes
proxy_take_requests(fixture *f, const test_proxy *proxy)
{
    size_t size = (size_t)command(proxy, "take", 0, (bytes){0});
    bytes taken = {allocate(f, size + 1), size};

    if (size > 0)
        assert_int_equal(recv(proxy->control, taken.data, size, MSG_WAITALL), size);
    return taken;
}

long
proxy_replay(const test_proxy *proxy, bytes request)
{
    return command(proxy, "replay", request.size, request);
}
