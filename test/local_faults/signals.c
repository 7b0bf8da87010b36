/* Broken connections must not signal the host, and its handlers and mask must not change. */
#include "hosting.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/endpoint.h"

/*
 * Hangs up on each connection after its first bytes. The FIN and then the reset make the client's
 * next write raise SIGPIPE.
 */
static void *
reset_connections(void *listener)
{
    for (int fd; (fd = accept(*(const int *)listener, NULL, NULL)) >= 0; close(fd)) {
        char byte;

        if (read(fd, &byte, 1) == 1)
            shutdown(fd, SHUT_WR);
    }
    return NULL;
}

static void
upload_to_a_server_that_resets(fixture *f, const char *scheme)
{
    endpoint server = silent_endpoint(f);
    const char *url = text(f, "%s%s", scheme, strchr(server.url, ':'));
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", url, "timeout", "300ms"));
    ckpt_stream *stream = open_stream(f, join_location(f, storage, 1), CKPT_STATE_EXCLUSIVE);
    ckpt_handle *handle = NULL;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, reset_connections, &server.socket), 0);
    append(stream, pattern(f, 1, PART_SIZE - 1));
    FAILS(CKPT_TIMED_OUT, ckpt->stream->finish, stream, 0, NULL, &handle);
    assert_int_equal(shutdown(server.socket, SHUT_RDWR), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void
close_after_the_server_has_gone(fixture *f)
{
    test_proxy r = start_proxy(f);
    ckpt_storage *storage = open_job(f, "job", OPTIONS("endpoint", r.url));

    assert_int_equal(kill(f->peer, SIGKILL), 0);
    await_peer(f);
    release(f, storage);
}

static void
never_called(int number)
{
    _exit(number);
}

static void
meet_resets_with_default_sigpipe(fixture *f)
{
    struct sigaction before[NSIG] = {0};
    sigset_t mask;
    sigset_t mask_after;

    alarm(HANG_S);
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR && signal(SIGUSR1, never_called) != SIG_ERR);
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    assert_int_equal(pthread_sigmask(SIG_SETMASK, &mask, NULL), 0);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);

    upload_to_a_server_that_resets(f, "http");
    upload_to_a_server_that_resets(f, "https");
    close_after_the_server_has_gone(f);

    assert_int_equal(pthread_sigmask(SIG_SETMASK, NULL, &mask_after), 0);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction after = {0};

        sigaction(number, NULL, &after);
        assert_true(after.sa_handler == before[number].sa_handler);
        assert_int_equal(after.sa_flags, before[number].sa_flags);
        assert_int_equal(sigismember(&mask_after, number), sigismember(&mask, number));
    }
}

static void
a_host_with_default_sigpipe_survives_resets(fixture *f)
{
    assert_int_equal(run_peer(f, meet_resets_with_default_sigpipe), 0);
}

/* TLS libraries write without MSG_NOSIGNAL, so only the signal mask protects the host. */
static void
the_plugins_threads_block_the_hosts_signals(fixture *f)
{
    static const int signals[] = {SIGPIPE, SIGINT, SIGTERM, SIGCHLD, SIGALRM, SIGUSR1};
    size_t checked = 0;
    glob_t threads;

    save(f, f->storage, 1, small_state(f, 1));
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char status[4 * KIB] = "";
        FILE *file = fopen(threads.gl_pathv[i], "re");

        if (file == NULL || fread(status, 1, sizeof status - 1, own(f, file)) == 0 ||
            strstr(status, "Name:\tckpt-") == NULL)
            continue;
        uint64_t blocked = strtoull(strstr(status, "SigBlk:") + strlen("SigBlk:"), NULL, 16);
        for (size_t j = 0; j < COUNT(signals); j++)
            assert_true(blocked >> (signals[j] - 1) & 1);
        checked++;
    }
    globfree(&threads);
    assert_true(checked >= 2);
}

const test_case signals_tests[] = {
    PEER(meet_resets_with_default_sigpipe),
    ON_S3(a_host_with_default_sigpipe_survives_resets),
    ON_S3(the_plugins_threads_block_the_hosts_signals),
    END_OF_TESTS,
};
