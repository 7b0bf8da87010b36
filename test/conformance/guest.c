/* The plugin leaves nothing behind in the host's process, and is safe in a forked child. */
#include "conformance.h"
#include "support/process.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Save, restore, fail and abort in a storage of its own, and release all of it. */
static void
do_a_days_work(const fixture *outer)
{
    fixture own_fixture = {0};
    fixture *f = &own_fixture;

    fixture_join(f, outer->store, outer->scratch);
    bytes state = pattern(f, 1, PART_SIZE + 1);
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("memory_budget", "1MiB")), 1);
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

    SUCCEEDS(ckpt->stream->write_file, stream, temporary_file(f, state), 0, state.size, NULL);
    assert_restores(f, commit(f, location, NULL, finish(f, stream, 0)), state);
    assert_id_taken(f->storage, 1);
    begin_upload(f, claim(f, open_job(f, "job", OPTIONS("memory_budget", "1MiB")), 2));
    fixture_leave(f);
}

static void
threads_and_descriptors_end_with_the_last_object(fixture *f)
{
    release(f, f->storage);
    size_t threads = count_threads();
    size_t descriptors = count_descriptors();

    do_a_days_work(f);
    assert_int_equal(count_descriptors(), descriptors);
    assert_eventually(count_threads() <= threads);
}

static void
work_with_output_captured(fixture *f)
{
    static const int signals[] = {SIGPIPE, SIGALRM, SIGCHLD, SIGINT, SIGTERM, SIGUSR1};
    int output = temporary_file(f, pattern(f, 0, 0));
    int saved = own_descriptor(f, dup(STDERR_FILENO));
    struct sigaction action;
    sigset_t blocked;

    for (size_t i = 0; i < COUNT(signals); i++)
        assert_true(signal(signals[i], SIG_DFL) != SIG_ERR);
    sigemptyset(&blocked);
    assert_int_equal(pthread_sigmask(SIG_SETMASK, &blocked, NULL), 0);

    assert_true(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
    do_a_days_work(f);
    assert_int_equal(fflush(NULL), 0);
    assert_true(dup2(saved, STDERR_FILENO) >= 0);

    assert_string_equal((const char *)file_content(f, output).data, "");
    assert_int_equal(pthread_sigmask(SIG_SETMASK, NULL, &blocked), 0);
    assert_true(sigisemptyset(&blocked));
    for (size_t i = 0; i < COUNT(signals); i++) {
        assert_int_equal(sigaction(signals[i], NULL, &action), 0);
        assert_true(action.sa_handler == SIG_DFL);
    }
}

static void
nothing_is_printed_and_signals_are_left_alone(fixture *f)
{
    assert_int_equal(run_peer(f, work_with_output_captured), 0);
}

/* True in the child, which ends with _exit(). The parent waits, and asserts that it succeeded. */
static bool
in_forked_child(fixture *f)
{
    enum { HANG_S = 30 };

    f->peer = fork();
    assert_true(f->peer >= 0);
    if (f->peer > 0) {
        assert_int_equal(await_peer(f), 0);
        return false;
    }
    /* Abort on a failed assertion, or the child would go on to run the remaining tests. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(HANG_S);
    return true;
}

static void
a_forked_child_cannot_use_or_harm_what_it_inherits(fixture *f)
{
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));
    ckpt_reader *reader = open_reader(f, saved_handle(f, completed), AT_CHECKPOINT(completed));
    ckpt_location *location = claim(f, f->storage, 2);
    ckpt_handle *handle = write_state(f, location, small_state(f, 2));
    ckpt_metadata *metadata = open_metadata(f, location);
    ckpt_stream *stream = begin_upload(f, location);

    if (in_forked_child(f)) {
        FAILS(CKPT_INVALID, ckpt->storage->dispose_id, f->storage, 1, NULL, NULL);
        FAILS(CKPT_INVALID, ckpt->completed->dispose, completed, NULL);
        FAILS(CKPT_INVALID, ckpt->location->dispose_on_failure, location, NULL);
        FAILS(CKPT_INVALID, ckpt->handle->discard, handle, AT_LOCATION(location), NULL);
        FAILS(CKPT_INVALID, ckpt->metadata->finalize, metadata, NULL, NULL);
        FAILS(CKPT_INVALID, ckpt->stream->write, stream, "x", 1, NULL);
        assert_read_fails(reader, CKPT_INVALID);
        fixture_leave(f);
        _exit(EXIT_SUCCESS);
    }

    assert_reads(f, reader, small_state(f, 1));
    assert_state(f, handle, AT_LOCATION(location), small_state(f, 2));
    assert_state(f, finish(f, stream, 0), AT_LOCATION(location), pattern(f, 0, PART_SIZE + 1));
    finalize(f, metadata);
}

static void
a_forked_child_can_open_a_storage_of_its_own(fixture *f)
{
    /* ThreadSanitizer lets a child start threads only if its parent had none. */
    if (dlsym(RTLD_DEFAULT, "__tsan_init") != NULL)
        release(f, f->storage);

    if (in_forked_child(f)) {
        assert_restores(f, save(f, open_job(f, "job", NULL), 1, small_state(f, 1)),
                        small_state(f, 1));
        fixture_leave(f);
        _exit(EXIT_SUCCESS);
    }
}

const test_case guest_tests[] = {
    ON_ALL_STORES(threads_and_descriptors_end_with_the_last_object),
    PEER(work_with_output_captured),
    ON_ALL_STORES(nothing_is_printed_and_signals_are_left_alone),
    ON_ALL_STORES(a_forked_child_cannot_use_or_harm_what_it_inherits),
    ON_ALL_STORES(a_forked_child_can_open_a_storage_of_its_own),
    END_OF_TESTS,
};
