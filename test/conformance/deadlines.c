/* Cancel tokens and deadlines end a call, and its status tells whether it took effect. */
#include "conformance.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

static const ckpt_call brief_call = {.size = sizeof(ckpt_call), .timeout_ms = 100};

static void
a_token_ends_every_later_call_on_any_storage(fixture *f)
{
    ckpt_storage *const storages[] = {f->storage, open_job(f, "job", NULL)};
    ckpt_call call = cancellable_call(f);

    save(f, f->storage, 1, small_state(f, 1));
    SUCCEEDS(ckpt->storage->initialize, f->storage, &call);
    ckpt->cancel->trigger(call.cancel);
    ckpt->cancel->trigger(call.cancel);

    for (size_t i = 0; i < COUNT(storages); i++) {
        ckpt_location *location = NULL;
        ckpt_completed *completed = NULL;

        FAILS(CKPT_CANCELLED, ckpt->storage->checkpoint_location, storages[i], 2, &call, &location);
        FAILS(CKPT_CANCELLED, ckpt->storage->next_location, storages[i], &call, &location);
        FAILS(CKPT_CANCELLED, ckpt->storage->resolve, storages[i], url_of(f, "job/chk-1"), &call,
              &completed);
        FAILS(CKPT_CANCELLED, ckpt->storage->latest, storages[i], NULL, &call, &completed);
        FAILS(CKPT_CANCELLED, ckpt->storage->dispose_id, storages[i], 1, &call, NULL);
    }
    assert_restores(f, latest(f, NULL), small_state(f, 1));
    assert_int_equal(ckpt->location->id(claim_next(f, f->storage)), 2);
}

static void
a_cancelled_stream_repeats_its_failure(fixture *f)
{
    ckpt_stream *stream = begin_upload(f, claim(f, f->storage, 1));
    ckpt_call call = cancelled_call(f);
    ckpt_handle *handle = NULL;

    FAILS(CKPT_CANCELLED, ckpt->stream->finish, stream, 0, &call, &handle);
    FAILS(CKPT_CANCELLED, ckpt->stream->flush, stream);
    FAILS(CKPT_CANCELLED, ckpt->stream->finish, stream, 0, NULL, &handle);
}

static void
a_finalize_cancelled_beforehand_publishes_nothing(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_call call = cancelled_call(f);

    FAILS(CKPT_CANCELLED, ckpt->metadata->finalize, open_metadata(f, location), &call, NULL);
    assert_no_checkpoint(f, "job/chk-1");
    FAILS(CKPT_CANCELLED, ckpt->location->dispose_on_failure, location, &call);
    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    assert_nothing_stored(f, "job/chk-1/");
}

static void
a_cancelled_read_can_be_tried_again(fixture *f)
{
    bytes state = small_state(f, 1);
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handle = write_state(f, location, state);
    ckpt_reader *reader = open_reader(f, handle, AT_LOCATION(location));
    ckpt_call call = cancelled_call(f);
    uint8_t byte = 0;
    size_t count = 1;

    FAILS(CKPT_CANCELLED, ckpt->handle->read_into, &handle, 1, AT_LOCATION(location),
          &checking_sink, &call);
    FAILS(CKPT_CANCELLED, ckpt->reader->read, reader, &byte, 1, &call, &count);
    assert_int_equal(count, 0);
    assert_reads(f, reader, state);
}

static void
a_cancelled_wait_leaves_the_upload_running(fixture *f)
{
    bytes state = pattern(f, 1, 2 * PART_SIZE);
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
    ckpt_call call = cancelled_call(f);

    append(stream, state);
    ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
    ckpt_status status = ckpt->handle->wait(handle, &call, NULL);

    /* The upload may have finished before the cancel is noticed. */
    assert_true(status == CKPT_CANCELLED || status == CKPT_OK);
    assert_state(f, handle, AT_LOCATION(location), state);
}

static void
the_longest_deadline_does_not_overflow(fixture *f)
{
    ckpt_call call = {.size = sizeof call, .timeout_ms = UINT64_MAX};
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 1));

    SUCCEEDS(ckpt->metadata->finalize, metadata, &call, NULL);
}

typedef struct canceller {
    int socket;
    ckpt_cancel *cancel;
} canceller;

static void *
cancel_once_connected(void *argument)
{
    enum { PATIENCE_MS = 30000 };
    const canceller *c = argument;

    if (poll(&(struct pollfd){.fd = c->socket, .events = POLLIN}, 1, PATIENCE_MS) == 1)
        ckpt->cancel->trigger(c->cancel);
    return NULL;
}

static void
another_thread_cancels_a_call_that_waits(fixture *f)
{
    endpoint silent = silent_endpoint(f);
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", silent.url));
    ckpt_call call = cancellable_call(f);
    canceller c = {silent.socket, call.cancel};
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, cancel_once_connected, &c), 0);
    ckpt_status status = ckpt->storage->initialize(storage, &call, NULL);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(status, CKPT_CANCELLED);
}

static void
a_silent_store_times_out_and_is_not_an_empty_one(fixture *f)
{
    const char *url = silent_endpoint(f).url;
    ckpt_storage *patient = open_worker(f, "job", OPTIONS("endpoint", url, "timeout", "3600s"));
    ckpt_storage *hasty = open_worker(f, "job", OPTIONS("endpoint", url, "timeout", "200ms"));
    ckpt_completed *completed = NULL;

    FAILS(CKPT_TIMED_OUT, ckpt->storage->latest, patient, NULL, &brief_call, &completed);
    assert_lookup_fails(hasty, url_of(f, "job/chk-1"), CKPT_TIMED_OUT);
}

static void
no_wait_and_early_bytes_do_not_wait_for_the_store(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", silent_endpoint(f).url));
    ckpt_stream *stream = open_stream(f, join_location(f, storage, 1), CKPT_STATE_EXCLUSIVE);
    ckpt_call cancelled = cancelled_call(f);
    const void *stored = NULL;
    size_t size = 0;

    append(stream, small_state(f, 1));
    ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
    SUCCEEDS(ckpt->handle->to_bytes, handle, CKPT_BYTES_EARLY, &brief_call, &stored, &size);

    FAILS(CKPT_CANCELLED, ckpt->handle->wait, handle, &cancelled);
    FAILS(CKPT_TIMED_OUT, ckpt->handle->wait, handle, &brief_call);
    FAILS(CKPT_TIMED_OUT, ckpt->handle->to_bytes, handle, 0, &brief_call, &stored, &size);
}

static void
a_write_waits_once_uploads_take_up_the_budget(fixture *f)
{
    endpoint silent = silent_endpoint(f);
    ckpt_storage *storage =
        open_worker(f, "job", OPTIONS("endpoint", silent.url, "memory_budget", "12MiB"));
    ckpt_stream *stream = open_stream(f, join_location(f, storage, 1), CKPT_STATE_EXCLUSIVE);
    bytes state = pattern(f, 1, 2 * PART_SIZE);

    append(stream, state);
    FAILS(CKPT_TIMED_OUT, ckpt->stream->write, stream, state.data, state.size, &brief_call);
    FAILS(CKPT_TIMED_OUT, ckpt->stream->flush, stream);

    /* Close the listener, or the teardown would wait for the upload's abort to time out too. */
    assert_int_equal(shutdown(silent.socket, SHUT_RDWR), 0);
}

const test_case deadlines_tests[] = {
    ON_ALL_STORES(a_token_ends_every_later_call_on_any_storage),
    ON_ALL_STORES(a_cancelled_stream_repeats_its_failure),
    ON_ALL_STORES(a_finalize_cancelled_beforehand_publishes_nothing),
    ON_ALL_STORES(a_cancelled_read_can_be_tried_again),
    ON_ALL_STORES(a_cancelled_wait_leaves_the_upload_running),
    ON_ALL_STORES(the_longest_deadline_does_not_overflow),
    ON_S3(another_thread_cancels_a_call_that_waits),
    ON_S3(a_silent_store_times_out_and_is_not_an_empty_one),
    ON_S3(no_wait_and_early_bytes_do_not_wait_for_the_store),
    ON_S3(a_write_waits_once_uploads_take_up_the_budget),
    END_OF_TESTS,
};
