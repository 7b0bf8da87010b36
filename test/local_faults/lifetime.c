/* The host forks or exits while the plugin's threads are busy. */
#include "hosting.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXITS = 20, FORKS = 100, BUSY_THREADS = 3 };

/* Like fork(), but the child aborts on a failed assertion and is killed if it hangs. */
static pid_t
fork_child(void)
{
    (void)fflush(NULL);
    pid_t child = fork();

    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(HANG_S / 3);
    }
    return child;
}

static int
wait_status(pid_t child)
{
    int status = -1;

    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

static void
a_child_forked_in_mid_upload_closes_all_and_exits(fixture *f)
{
    test_proxy r = start_proxy(f);
    ckpt_storage *storage = open_job(f, "job", OPTIONS("endpoint", r.url));
    ckpt_location *location = claim(f, storage, 1);
    ckpt_stream *stream = begin_upload(f, location);
    bytes state = pattern(f, 0, 2 * PART_SIZE + 1);
    uint64_t requests = counters_of(storage).requests;

    proxy_hold(&r);
    append(stream, slice(state, PART_SIZE + 1, PART_SIZE));
    ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
    assert_eventually(counters_of(storage).requests >= requests + 2);

    pid_t child = fork_child();
    if (child == 0) {
        FAILS(CKPT_INVALID, ckpt->handle->wait, handle, NULL);
        FAILS(CKPT_INVALID, ckpt->handle->discard, handle, AT_LOCATION(location), NULL);
        fixture_leave(f);
        exit_in_mid_work();
    }
    assert_int_equal(wait_status(child), 0);

    proxy_release(&r);
    assert_restores(f, commit(f, location, NULL, handle), state);
    assert_int_equal(counters_of(storage).retries, 0);
}

typedef struct lookups {
    ckpt_storage *storage;
    atomic_bool stop;
    atomic_bool failed;
} lookups;

static void *
look_up_until_stopped(void *argument)
{
    lookups *work = argument;

    while (!work->stop) {
        ckpt_completed *completed = NULL;

        if (ckpt->storage->latest(work->storage, NULL, NULL, &completed, NULL) != CKPT_OK)
            work->failed = true;
        ckpt->completed->free(completed);
    }
    return NULL;
}

/* A lock that another thread held at the fork would stay locked in the child for good. */
static void
a_child_forked_at_any_instant_can_use_a_storage_of_its_own(fixture *f)
{
    lookups work = {.storage = f->storage};
    pthread_t threads[BUSY_THREADS];
    int status = 0;

    /* The sanitizers' own locks and thread records do not survive such a fork. */
    if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != NULL)
        skip();
    save(f, f->storage, 1, small_state(f, 1));
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, look_up_until_stopped, &work), 0);

    for (int i = 0; i < FORKS && status == 0; i++) {
        pid_t child = fork_child();
        if (child == 0) {
            f->storage = open_worker(f, "job", NULL);
            assert_restores(f, latest(f, NULL), small_state(f, 1));
            _exit(EXIT_SUCCESS);
        }
        status = wait_status(child);
    }

    work.stop = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(status, 0);
    assert_false(work.failed);
}

/* Many small uploads keep the plugin's threads signing, hashing and connecting. */
static void
exit_with_uploads_in_flight(fixture *f)
{
    enum { UPLOADS = 32 };
    ckpt_location *location = join_location(f, f->storage, 2);
    bytes state = small_state(f, 2);
    uint64_t requests = counters_of(f->storage).requests + 1 + (uint64_t)getpid() % (UPLOADS / 2);

    alarm(HANG_S);
    for (int i = 0; i < UPLOADS; i++) {
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

        append(stream, state);
        finish(f, stream, CKPT_NO_WAIT);
    }
    while (counters_of(f->storage).requests < requests)
        sched_yield();
    exit_in_mid_work();
}

static void
exit_with_uploads_in_flight_is_clean(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    for (int i = 0; i < EXITS; i++)
        assert_int_equal(run_peer(f, exit_with_uploads_in_flight), 0);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

const test_case lifetime_tests[] = {
    ON_S3(a_child_forked_in_mid_upload_closes_all_and_exits),
    ON_ALL_STORES(a_child_forked_at_any_instant_can_use_a_storage_of_its_own),
    PEER(exit_with_uploads_in_flight),
    ON_VISIBLE_STORES(exit_with_uploads_in_flight_is_clean),
    END_OF_TESTS,
};
