/* A commit fails rather than publish a checkpoint whose state is gone or damaged. */
#include "conformance.h"

#include "support/findings.h"

static const char *
assert_commit_fails(fixture *f, ckpt_location *location, const ckpt_completed *origin,
                    ckpt_handle *handle, ckpt_status status)
{
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->metadata->declare, metadata, origin, &handle, 1);
    const char *message =
        text(f, "%s", FAILS(status, ckpt->metadata->finalize, metadata, NULL, NULL));
    assert_lookup_fails(f->storage, ckpt->location->pointer(location), CKPT_NOT_FOUND);
    return message;
}

static void
a_remembered_handle_that_was_collected_is_refused(fixture *f)
{
    ckpt_location *aborted = claim_next(f, f->storage);
    ckpt_handle *remembered = write_shared(f, aborted, small_state(f, 1));

    SUCCEEDS(ckpt->location->dispose_on_failure, aborted, NULL);
    save_next_shared(f, f->storage, 2);
    retain_reporting(f, f->storage, 1, CKPT_OK);

    assert_contains(
        assert_commit_fails(f, claim_next(f, f->storage), NULL, remembered, CKPT_DAMAGED),
        "is missing");
    assert_restores(f, latest(f, NULL), small_state(f, 2));
}

static void
a_remembered_handle_that_is_still_stored_can_be_used(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    ckpt_location *aborted = claim_next(f, f->storage);
    ckpt_handle *remembered = write_shared(f, aborted, small_state(f, 2));

    SUCCEEDS(ckpt->location->dispose_on_failure, aborted, NULL);
    commit(f, claim_next(f, f->storage), NULL, remembered);
    retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_restores(f, latest(f, NULL), small_state(f, 2));
}

static void
a_discarded_handle_is_refused(fixture *f)
{
    for (uint32_t scope = CKPT_STATE_EXCLUSIVE; scope <= CKPT_STATE_SHARED; scope++) {
        ckpt_location *location = claim_next(f, f->storage);
        ckpt_handle *handle = (scope ? write_shared : write_state)(f, location, small_state(f, 1));

        SUCCEEDS(ckpt->handle->discard, handle, AT_LOCATION(location), NULL);
        assert_commit_fails(f, location, NULL, handle, CKPT_DAMAGED);
    }
}

static void
a_handle_that_its_worker_discarded_is_refused(fixture *f)
{
    ckpt_storage *worker = open_worker(f, "job", NULL);
    ckpt_location *view = join_location(f, worker, 1);
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_location *savepoint = begin_savepoint(f, f->storage, 2, url_of(f, "saved"));
    ckpt_location *savepoint_view = join_reference(f, worker, 2, reference_of(f, savepoint));
    ckpt_handle *handles[] = {write_state(f, view, small_state(f, 1)),
                              write_state(f, savepoint_view, small_state(f, 2))};
    bytes sent[] = {handle_to_bytes(f, handles[0]), handle_to_bytes(f, handles[1])};

    SUCCEEDS(ckpt->handle->discard, handles[0], AT_LOCATION(view), NULL);
    SUCCEEDS(ckpt->handle->discard, handles[1], AT_LOCATION(savepoint_view), NULL);
    assert_commit_fails(f, location, NULL, handle_from_bytes(f, sent[0]), CKPT_DAMAGED);
    assert_commit_fails(f, savepoint, NULL, handle_from_bytes(f, sent[1]), CKPT_DAMAGED);
}

static void
state_of_a_base_that_retention_has_freed_is_a_conflict(fixture *f)
{
    ckpt_completed *base = save_next_shared(f, f->storage, 1);
    ckpt_handle *handle = saved_handle(f, base);

    save_next_shared(f, f->storage, 2);
    retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_contains(assert_commit_fails(f, claim_next(f, f->storage), base, handle, CKPT_CONFLICT),
                    "which was disposed");
}

static void
an_overwritten_object_is_not_inherited(fixture *f)
{
    ckpt_completed *base = save_next_shared(f, f->storage, 1);
    const char *key = state_key(f, "job/shared/");
    bytes original = stored_get(f, key);

    let_time_pass(f, 0);
    stored_put(f, key, pattern(f, 99, original.size));
    assert_commit_fails(f, claim_next(f, f->storage), base, saved_handle(f, base), CKPT_DAMAGED);
    assert_commit_fails(f, claim_next(f, f->storage), NULL, saved_handle(f, base), CKPT_DAMAGED);

    /* A newer checkpoint that does not reference it says nothing about it. */
    let_time_pass(f, 0);
    save_next_shared(f, f->storage, 2);
    assert_commit_fails(f, claim_next(f, f->storage), NULL, saved_handle(f, base), CKPT_DAMAGED);

    stored_put(f, key, original);
    assert_restores(f, commit(f, claim_next(f, f->storage), base, saved_handle(f, base)),
                    small_state(f, 1));
}

static void
reusing_unchanged_state_reads_none_of_it(fixture *f)
{
    ckpt_location *first = claim_next(f, f->storage);
    ckpt_completed *base =
        commit(f, first, NULL, write_shared(f, first, pattern(f, 1, BLOCK_SIZE)));
    ckpt_handle *handle = saved_handle(f, base);
    uint64_t before = counters_of(f->storage).bytes_received;

    commit(f, claim_next(f, f->storage), base, handle);
    commit(f, claim_next(f, f->storage), NULL, handle);
    retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_true(counters_of(f->storage).bytes_received - before < BLOCK_SIZE / 8);
}

const test_case reuse_tests[] = {
    ON_ALL_STORES(a_remembered_handle_that_was_collected_is_refused),
    ON_ALL_STORES(a_remembered_handle_that_is_still_stored_can_be_used),
    ON_ALL_STORES(a_discarded_handle_is_refused),
    ON_ALL_STORES(a_handle_that_its_worker_discarded_is_refused),
    ON_ALL_STORES(state_of_a_base_that_retention_has_freed_is_a_conflict),
    ON_VISIBLE_STORES(an_overwritten_object_is_not_inherited),
    ON_ALL_STORES(reusing_unchanged_state_reads_none_of_it),
    END_OF_TESTS,
};
