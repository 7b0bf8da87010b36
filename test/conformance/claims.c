/* Claims: who may take a location, and for how long. */
#include "conformance.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t
next_id(fixture *f)
{
    return ckpt->location->id(claim_next(f, f->storage));
}

static void
a_location_knows_its_id_and_pointer(fixture *f)
{
    static const int64_t ids[] = {0, 7, INT64_MAX};

    for (size_t i = 0; i < COUNT(ids); i++) {
        ckpt_location *location = claim(f, f->storage, ids[i]);
        const char *pointer = text(f, "%s/job/chk-%jd", f->root, (intmax_t)ids[i]);

        assert_int_equal(ckpt->location->id(location), ids[i]);
        assert_string_equal(ckpt->location->pointer(location), pointer);
        finalize(f, open_metadata(f, location));
        assert_int_equal(ckpt->completed->info(resolve(f, pointer))->id, ids[i]);
    }
}

static void
negative_ids_are_invalid(fixture *f)
{
    ckpt_location *location = NULL;

    FAILS(CKPT_INVALID, ckpt->storage->checkpoint_location, f->storage, -1, NULL, &location);
    FAILS(CKPT_INVALID, ckpt->storage->location_from_reference, f->storage, -1, NULL, 0, &location);
    FAILS(CKPT_INVALID, ckpt->storage->dispose_id, f->storage, INT64_MIN, NULL, NULL);
}

static void
claims_need_an_initialized_storage(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);
    ckpt_location *location = NULL;

    FAILS(CKPT_INVALID, ckpt->storage->checkpoint_location, storage, 1, NULL, &location);
    assert_contains(FAILS(CKPT_INVALID, ckpt->storage->next_location, storage, NULL, &location),
                    "initialize");
}

static void
a_held_id_is_taken_and_its_holder_is_unharmed(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handle = write_state(f, location, small_state(f, 1));

    assert_id_taken(f->storage, 1);
    assert_id_taken(open_job(f, "job", NULL), 1);
    assert_restores(f, commit(f, location, NULL, handle), small_state(f, 1));
}

static void
a_finalized_id_is_taken(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));

    assert_id_taken(open_job(f, "job", NULL), 1);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
a_checkpoint_that_has_no_claim_still_takes_its_id(fixture *f)
{
    stored_put(f, "job/chk-4/_metadata", pattern(f, 1, 10));

    assert_id_taken(f->storage, 4);
    assert_int_equal(next_id(f), 5);
    assert_same_bytes(stored_get(f, "job/chk-4/_metadata"), pattern(f, 1, 10));
}

static void
an_abandoned_id_is_taken_until_it_is_disposed(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handle = write_state(f, location, small_state(f, 1));

    release(f, location);
    assert_id_taken(f->storage, 1);
    assert_state(f, handle, AT_LOCATION(join_location(f, f->storage, 1)), small_state(f, 1));

    dispose_id(f, 1);
    assert_restores(f, save(f, f->storage, 1, small_state(f, 2)), small_state(f, 2));
}

static void
the_next_id_starts_at_1_and_is_above_all_that_were_used(fixture *f)
{
    assert_int_equal(next_id(f), 1);
    assert_int_equal(next_id(f), 2);
    save(f, f->storage, 9, small_state(f, 1));
    assert_int_equal(next_id(f), 10);
    claim(f, open_job(f, "job", NULL), 100);
    assert_int_equal(next_id(f), 101);
    assert_int_equal(ckpt->location->id(claim_next(f, open_job(f, "job-2", NULL))), 1);
}

static void
the_next_id_never_repeats_after_a_dispose(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    save(f, f->storage, 2, small_state(f, 2));
    dispose_id(f, 2);
    dispose_id(f, 1);

    ckpt_location *third = claim_next(f, open_job(f, "job", NULL));
    assert_int_equal(ckpt->location->id(third), 3);
    SUCCEEDS(ckpt->location->dispose_on_failure, third, NULL);
    assert_int_equal(next_id(f), 4);
}

static void
there_is_no_next_id_after_the_largest(fixture *f)
{
    ckpt_location *location = NULL;

    claim(f, f->storage, INT64_MAX);
    FAILS(CKPT_TOO_LARGE, ckpt->storage->next_location, f->storage, NULL, &location);
}

static void
only_the_highest_claim_outlasts_its_checkpoint(fixture *f)
{
    for (int64_t id = 1; id <= 3; id++)
        save(f, f->storage, id, small_state(f, 1));
    assert_true(is_stored(f, "job/_claims/1"));
    for (int64_t id = 1; id <= 3; id++)
        dispose_id(f, id);

    key_list left = stored_keys(f, "");
    assert_int_equal(left.count, 1);
    assert_string_equal(left.keys[0], "job/_claims/3");
    assert_int_equal(stored_get(f, "job/_claims/3").size, 0);
}

static void
a_holder_whose_id_was_disposed_cannot_finalize(fixture *f)
{
    ckpt_location *location = claim(f, open_job(f, "job", NULL), 2);
    ckpt_handle *handle = write_state(f, location, small_state(f, 2));
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &handle, 1);
    save(f, f->storage, 1, small_state(f, 1));
    dispose_id(f, 2);

    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_no_checkpoint(f, "job/chk-2");
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
a_former_holder_cannot_harm_its_successor(fixture *f)
{
    ckpt_location *former = claim(f, open_job(f, "job", NULL), 1);
    ckpt_metadata *metadata = open_metadata(f, former);

    dispose_id(f, 1);
    save(f, f->storage, 1, small_state(f, 1));

    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    FAILS(CKPT_CONFLICT, ckpt->location->dispose_on_failure, former, NULL);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
    assert_int_equal(ckpt->completed->handle_count(latest(f, NULL)), 1);
}

static void
a_former_holder_cannot_finalize_ahead_of_its_successor(fixture *f)
{
    ckpt_metadata *metadata = open_metadata(f, claim(f, open_job(f, "job", NULL), 1));

    dispose_id(f, 1);
    ckpt_location *successor = claim(f, f->storage, 1);

    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_no_checkpoint(f, "job/chk-1");
    assert_int_equal(try_save(successor, small_state(f, 1)), CKPT_OK);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

/* Sleeps, because the next two tests are about a lease's time running out. */
static void
outlast_lease(unsigned lease_s)
{
    usleep(lease_s * 1000000 + 200000);
}

static void
a_claim_is_renewed_while_its_holder_lives(fixture *f)
{
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("claim_lease", "3s")), 1);

    outlast_lease(3);
    assert_int_equal(try_save(location, small_state(f, 1)), CKPT_OK);
}

static void
freeze_then_finalize(fixture *f)
{
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("claim_lease", "1s")), 1);
    ckpt_metadata *metadata = open_metadata(f, location);

    assert_int_equal(raise(SIGSTOP), 0);
    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_no_checkpoint(f, "job/chk-1");
    assert_id_taken(f->storage, 1);
}

static void
a_holder_frozen_past_its_lease_cannot_finalize(fixture *f)
{
    int status = run_peer(f, freeze_then_finalize);

    assert_true(WIFSTOPPED(status));
    outlast_lease(1);
    assert_int_equal(kill(f->peer, SIGCONT), 0);
    assert_int_equal(await_peer(f), 0);
}

const test_case claims_tests[] = {
    ON_ALL_STORES(a_location_knows_its_id_and_pointer),
    ON_ALL_STORES(negative_ids_are_invalid),
    ON_ALL_STORES(claims_need_an_initialized_storage),
    ON_ALL_STORES(a_held_id_is_taken_and_its_holder_is_unharmed),
    ON_ALL_STORES(a_finalized_id_is_taken),
    ON_VISIBLE_STORES(a_checkpoint_that_has_no_claim_still_takes_its_id),
    ON_ALL_STORES(an_abandoned_id_is_taken_until_it_is_disposed),
    ON_ALL_STORES(the_next_id_starts_at_1_and_is_above_all_that_were_used),
    ON_ALL_STORES(the_next_id_never_repeats_after_a_dispose),
    ON_ALL_STORES(there_is_no_next_id_after_the_largest),
    ON_VISIBLE_STORES(only_the_highest_claim_outlasts_its_checkpoint),
    ON_ALL_STORES(a_holder_whose_id_was_disposed_cannot_finalize),
    ON_ALL_STORES(a_former_holder_cannot_harm_its_successor),
    ON_ALL_STORES(a_former_holder_cannot_finalize_ahead_of_its_successor),
    ON_ALL_STORES(a_claim_is_renewed_while_its_holder_lives),
    PEER(freeze_then_finalize),
    ON_ALL_STORES(a_holder_frozen_past_its_lease_cannot_finalize),
    END_OF_TESTS,
};
