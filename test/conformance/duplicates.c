/* duplicate(): state that the store copies on the server side. */
#include "conformance.h"

/* The largest object that is copied in one request. */
#define COPIED_PART (8 * PART_SIZE)

static ckpt_handle *
duplicate(fixture *f, ckpt_location *target, ckpt_handle *handle, const ckpt_origin *origin,
          uint32_t flags)
{
    ckpt_handle *copy = NULL;

    assert_true(ckpt->location->can_duplicate(target, handle, origin));
    SUCCEEDS(ckpt->location->duplicate, target, handle, origin, flags, NULL, &copy);
    return own(f, copy);
}

/* Asserts that no state passes through the client, and gives the number of requests. */
static uint64_t
copy_in_the_store(fixture *f, size_t size)
{
    bytes state = pattern(f, 1, size);
    ckpt_location *source = claim_next(f, f->storage);
    ckpt_handle *original = write_state(f, source, state);
    ckpt_storage *worker = open_worker(f, "job", NULL);
    ckpt_location *target = claim_next(f, f->storage);
    ckpt_handle *copy =
        duplicate(f, join_location(f, worker, ckpt->location->id(target)), original,
                  AT_LOCATION(join_location(f, worker, ckpt->location->id(source))), 0);
    ckpt_counters counters = counters_of(worker);

    assert_in_range(counters.bytes_sent + counters.bytes_received, 0, 4 * KIB);
    assert_int_equal(counters.peak_buffer_bytes, 0);
    SUCCEEDS(ckpt->location->dispose_on_failure, source, NULL);
    commit(f, target, NULL, copy);
    assert_restores(f, latest(f, NULL), state);
    if (f->store != STORE_MEM) {
        assert_int_equal(stored_keys(f, folder_of(f, target)).count, 3);
        assert_int_equal(unfinished_uploads(f, ""), 0);
    }
    return counters.requests;
}

static void
the_store_copies_state_of_several_parts_in_one_request(fixture *f)
{
    assert_int_equal(copy_in_the_store(f, PART_SIZE + 1), 1);
}

static void
the_store_copies_large_state_in_parts(fixture *f)
{
    /* One request begins the upload, two copy its parts and one completes it. */
    assert_true(copy_in_the_store(f, COPIED_PART + 1) >= 4);
}

static void
discarding_either_leaves_the_other(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    const ckpt_origin *here = AT_LOCATION(location);
    ckpt_handle *original = write_state(f, location, small_state(f, 1));
    ckpt_handle *first = duplicate(f, location, original, here, 0);
    ckpt_handle *second = duplicate(f, location, first, here, 0);

    SUCCEEDS(ckpt->handle->discard, first, here, NULL);
    assert_unreadable(f, first, here, CKPT_DAMAGED);
    assert_state(f, original, here, small_state(f, 1));
    assert_state(f, second, here, small_state(f, 1));
}

static void
a_copy_has_the_scope_that_was_asked_for(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *original = write_shared(f, location, small_state(f, 1));
    ckpt_handle *exclusive = duplicate(f, location, original, AT_JOB(f->storage), 0);
    ckpt_handle *shared =
        duplicate(f, location, exclusive, AT_LOCATION(location), CKPT_STATE_SHARED);

    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    assert_unreadable(f, exclusive, AT_LOCATION(location), CKPT_DAMAGED);
    assert_state(f, shared, AT_JOB(f->storage), small_state(f, 1));
}

static void
inline_state_needs_no_request(fixture *f)
{
    ckpt_storage *worker = open_worker(f, "job", NULL);
    ckpt_location *source = join_location(f, worker, 1);
    ckpt_handle *original = write_state(f, source, pattern(f, 1, 100));
    ckpt_handle *copy = duplicate(f, join_location(f, worker, 2), original, AT_LOCATION(source), 0);

    release(f, original);
    assert_state(f, copy, AT_JOB(worker), pattern(f, 1, 100));
    assert_int_equal(counters_of(worker).requests, 0);
}

static void
state_passes_to_another_job_into_a_savepoint_and_out_again(fixture *f)
{
    ckpt_location *targets[] = {claim(f, open_job(f, "a+b c=é&%41?", NULL), 1),
                                begin_savepoint(f, f->storage, 2, url_of(f, "saved")),
                                claim(f, f->storage, 3)};
    ckpt_completed *base = save(f, f->storage, 1, small_state(f, 1));

    for (size_t i = 0; i < COUNT(targets); i++) {
        uint32_t flags = CKPT_NO_WAIT | (i > 0 ? CKPT_STATE_SHARED : CKPT_STATE_EXCLUSIVE);

        commit(f, targets[i], NULL,
               duplicate(f, targets[i], saved_handle(f, base), AT_CHECKPOINT(base), flags));
        SUCCEEDS(ckpt->completed->dispose, base, NULL);
        base = resolve(f, ckpt->location->pointer(targets[i]));
        assert_restores(f, base, small_state(f, 1));
    }
}

static void
an_original_that_is_still_uploading_is_waited_for(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_stream *stream = open_task_owned(f, f->storage);
    bytes state = pattern(f, 1, PART_SIZE + 1);

    SUCCEEDS(ckpt->stream->write_file, stream, temporary_file(f, state), 0, state.size, NULL);
    ckpt_handle *original = finish(f, stream, CKPT_NO_WAIT);
    assert_state(f, duplicate(f, location, original, AT_JOB(f->storage), CKPT_NO_WAIT),
                 AT_LOCATION(location), state);
}

static void
no_wait_does_not_wait_for_the_store(fixture *f)
{
    ckpt_handle *original = write_shared(f, claim(f, f->storage, 1), small_state(f, 1));
    ckpt_storage *silent = open_worker(f, "job", OPTIONS("endpoint", silent_endpoint(f).url));
    ckpt_location *target = join_location(f, silent, 2);
    const ckpt_call brief = {.size = sizeof brief, .timeout_ms = 50};
    ckpt_handle *copy = duplicate(f, target, original, AT_JOB(silent), CKPT_NO_WAIT);

    FAILS(CKPT_TIMED_OUT, ckpt->handle->wait, copy, &brief);
    FAILS(CKPT_TIMED_OUT, ckpt->location->duplicate, target, original, AT_JOB(silent), 0, &brief,
          &copy);
    assert_null(copy);
}

static void
assert_copy_is_damage(fixture *f, ckpt_handle *original, const ckpt_origin *origin)
{
    ckpt_storage *storage = open_job(f, "target", NULL);
    ckpt_location *target = claim_next(f, storage);
    ckpt_metadata *metadata = open_metadata(f, target);
    ckpt_handle *copy = UNSET;

    FAILS(CKPT_DAMAGED, ckpt->location->duplicate, target, original, origin, 0, NULL, &copy);
    assert_null(copy);

    copy = duplicate(f, target, original, origin, CKPT_NO_WAIT);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &copy, 1);
    FAILS(CKPT_DAMAGED, ckpt->metadata->finalize, metadata, NULL, NULL);
    FAILS(CKPT_DAMAGED, ckpt->handle->wait, copy, NULL);
    assert_no_checkpoint(f, folder_of(f, target));
    if (f->store != STORE_MEM)
        assert_int_equal(unfinished_uploads(f, "target/"), 0);
}

static void
a_missing_original_is_damage(fixture *f)
{
    static const size_t sizes[] = {INLINE_LIMIT + 1, COPIED_PART + 1};
    ckpt_location *source = claim(f, f->storage, 1);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ckpt_handle *original = write_state(f, source, pattern(f, i, sizes[i]));

        SUCCEEDS(ckpt->handle->discard, original, AT_LOCATION(source), NULL);
        assert_copy_is_damage(f, original, AT_LOCATION(source));
    }
}

static void
damage_to_the_original_shows_when_the_copy_is_read(fixture *f)
{
    ckpt_location *source = claim(f, f->storage, 1);
    ckpt_location *target = claim(f, f->storage, 2);
    ckpt_handle *original = write_state(f, source, small_state(f, 1));

    stored_put(f, state_key(f, "job/chk-1/"), small_state(f, 2));
    assert_unreadable(f, duplicate(f, target, original, AT_LOCATION(source), 0),
                      AT_LOCATION(target), CKPT_DAMAGED);
}

static void
another_kind_of_store_is_refused(fixture *f)
{
    const char *elsewhere =
        f->store == STORE_FILE ? text(f, "mem://elsewhere%s", f->scratch) : f->scratch;
    ckpt_location *here = claim(f, f->storage, 1);
    ckpt_location *there = claim(f, open_job_at(f, elsewhere, "far"), 1);

    assert_contains(
        assert_not_duplicable(there, write_state(f, here, small_state(f, 1)), AT_LOCATION(here)),
        "store");
    assert_not_duplicable(here, write_state(f, there, small_state(f, 2)), AT_LOCATION(there));
}

static void
another_server_is_refused(fixture *f)
{
    ckpt_handle *original = write_shared(f, claim(f, f->storage, 1), small_state(f, 1));
    ckpt_storage *far = open_worker(f, "job", OPTIONS("endpoint", closed_endpoint(f).url));

    assert_not_duplicable(claim(f, f->storage, 2), original, AT_JOB(far));
}

static void
metadata_and_a_disposed_target_are_refused(fixture *f)
{
    ckpt_completed *base = save(f, f->storage, 1, small_state(f, 1));
    ckpt_location *target = claim(f, f->storage, 2);
    ckpt_handle *originals[] = {saved_handle(f, base), write_state(f, target, pattern(f, 2, 10))};
    ckpt_handle *handle = NULL;

    SUCCEEDS(ckpt->completed->metadata, base, &handle);
    assert_not_duplicable(target, own(f, handle), AT_CHECKPOINT(base));

    SUCCEEDS(ckpt->location->dispose_on_failure, target, NULL);
    for (size_t i = 0; i < COUNT(originals); i++)
        FAILS(CKPT_CONFLICT, ckpt->location->duplicate, target, originals[i], AT_CHECKPOINT(base),
              0, NULL, &handle);
    assert_nothing_stored(f, "job/chk-2/");
}

const test_case duplicates_tests[] = {
    ON_ALL_STORES(the_store_copies_state_of_several_parts_in_one_request),
    ON_ALL_STORES(the_store_copies_large_state_in_parts),
    ON_ALL_STORES(discarding_either_leaves_the_other),
    ON_ALL_STORES(a_copy_has_the_scope_that_was_asked_for),
    ON_ALL_STORES(inline_state_needs_no_request),
    ON_ALL_STORES(state_passes_to_another_job_into_a_savepoint_and_out_again),
    ON_ALL_STORES(an_original_that_is_still_uploading_is_waited_for),
    ON_S3(no_wait_does_not_wait_for_the_store),
    ON_ALL_STORES(a_missing_original_is_damage),
    ON_VISIBLE_STORES(damage_to_the_original_shows_when_the_copy_is_read),
    ON_ALL_STORES(another_kind_of_store_is_refused),
    ON_S3(another_server_is_refused),
    ON_ALL_STORES(metadata_and_a_disposed_target_are_refused),
    END_OF_TESTS,
};
