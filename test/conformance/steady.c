/* A storage that commits and retains often takes short cuts, and must notice whatever ends them. */
#include "conformance.h"

#include <string.h>

#include "support/findings.h"

enum { KEEP = 3, WARM_UP = KEEP + 2, CYCLES = 4, MOST_REQUESTS = 8 };

typedef struct {
    ckpt_storage *storage;
    uint32_t scope;
    ckpt_handle *reused; /* Every checkpoint declares it too. May be NULL. */
    uint64_t seed;
    ckpt_completed *newest;
} engine;

static void
commit_next(fixture *f, engine *host)
{
    ckpt_location *location = claim_next(f, host->storage);
    ckpt_stream *stream = open_stream(f, location, host->scope);

    append(stream, small_state(f, ++host->seed));

    ckpt_handle *handles[] = {finish(f, stream, 0), host->reused};
    ckpt_metadata *metadata = open_metadata(f, location);
    append_metadata(metadata, handle_to_bytes(f, handles[0]));
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, handles, 2);
    host->newest = finalize(f, metadata);
}

static const findings *
cycle(fixture *f, engine *host)
{
    commit_next(f, host);
    return retain_reporting(f, host->storage, KEEP, CKPT_OK);
}

static engine
warm_up(fixture *f, ckpt_storage *storage, uint32_t scope)
{
    engine host = {.storage = storage, .scope = scope};

    require(f, CONDITIONAL_WRITES);
    while (host.seed < WARM_UP)
        cycle(f, &host);
    return host;
}

static ckpt_storage *
acquire(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);

    SUCCEEDS(ckpt->storage->acquire, storage, NULL, &(uint64_t){0});
    return storage;
}

/* A busy machine can make a commit slow enough for one more check, so this takes the least. */
static void
assert_cheap(fixture *f, engine *host)
{
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < CYCLES; i++) {
        uint64_t before = counters_of(host->storage).requests;

        cycle(f, host);
        if (counters_of(host->storage).requests - before < least)
            least = counters_of(host->storage).requests - before;
    }
    assert_in_range(least, 1, MOST_REQUESTS);
    assert_restores(f, latest(f, NULL), small_state(f, host->seed));
    assert_int_equal(list_checkpoints(f, NULL)->count, KEEP);
}

static void
a_checkpoint_takes_eight_requests(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);

    assert_cheap(f, &host);
    assert_ids(f, "7 8 9");
}

static void
so_does_an_owners_with_shared_state_beside_other_jobs(fixture *f)
{
    save_next_shared(f, open_job(f, "neighbour", NULL), 1);
    require(f, CONDITIONAL_WRITES);

    engine host = {.storage = acquire(f), .scope = CKPT_STATE_SHARED};
    commit_next(f, &host);
    host.reused = saved_handle(f, host.newest);
    while (host.seed < WARM_UP + 1)
        cycle(f, &host);
    assert_cheap(f, &host);
    assert_state(f, host.reused, AT_CHECKPOINT(host.newest), small_state(f, 1));

    /* Those of the kept checkpoints, the reused one, and the one that is deferred. */
    assert_int_equal(count_objects(f, "job/shared"), KEEP + 2);
    assert_int_equal(counters_of(host.storage).held_back_bytes, small_state(f, 1).size);
}

static void
assert_only_the_kept_are_stored(fixture *f, size_t objects_of_each)
{
    assert_ids(f, "3 4 5");
    assert_int_equal(count_objects(f, "job") - count_objects(f, "job/_claims"),
                     KEEP * objects_of_each);
    assert_restores(f, latest(f, NULL), small_state(f, WARM_UP));
}

static void
closing_removes_what_was_deferred(fixture *f)
{
    engine host = warm_up(f, open_job(f, "job", NULL), CKPT_STATE_SHARED);

    release(f, host.storage);
    assert_only_the_kept_are_stored(f, 3);
    claim(f, f->storage, 2);
}

static void
so_does_retaining_again(fixture *f)
{
    warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);
    assert_int_equal(count_objects(f, "job/chk-2"), 1);
    retain_reporting(f, f->storage, KEEP, CKPT_OK);
    assert_only_the_kept_are_stored(f, 3);
    assert_int_equal(counters_of(f->storage).held_back_bytes, 0);
}

static void
large_state_is_not_deferred(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);
    ckpt_location *location = claim_next(f, f->storage);

    commit(f, location, NULL, write_state(f, location, pattern(f, 1, PART_SIZE + 1)));
    retain_reporting(f, f->storage, KEEP, CKPT_OK);
    for (int i = 0; i < KEEP; i++)
        cycle(f, &host);
    assert_ids(f, "7 8 9");
    assert_int_equal(count_objects(f, "job/chk-6"), 0);
}

static void
damage_since_the_commit_is_noticed(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);

    commit_next(f, &host);
    stored_delete(f, state_key(f, "job/chk-6/"));
    finding_of(retain_reporting(f, f->storage, KEEP, CKPT_OK), CKPT_FOUND_DAMAGED, "job/chk-6");
    assert_restores(f, resolve(f, url_of(f, "job/chk-3")), small_state(f, 3));
    assert_nothing_stored(f, "job/chk-2/");
}

static void
reused_state_that_is_lost_fails_the_commit(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_SHARED);
    ckpt_handle *reused = saved_handle(f, host.newest);
    key_list shared = stored_keys(f, "job/shared/");
    ckpt_metadata *metadata = open_metadata(f, claim_next(f, f->storage));

    for (size_t i = 0; i < shared.count; i++)
        stored_delete(f, shared.keys[i]);
    SUCCEEDS(ckpt->metadata->declare, metadata, host.newest, &reused, 1);
    assert_contains(FAILS(CKPT_DAMAGED, ckpt->metadata->finalize, metadata, NULL, NULL), "missing");
}

static void
a_job_that_adopts_state_keeps_it(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_SHARED);
    ckpt_location *location = claim_next(f, open_job(f, "heir", NULL));
    ckpt_completed *heir = commit(f, location, host.newest, saved_handle(f, host.newest));

    for (int i = 0; i < KEEP + 2; i++)
        cycle(f, &host);
    assert_restores(f, heir, small_state(f, WARM_UP));
    assert_int_equal(count_objects(f, "job/shared"), KEEP + 1);
}

static void
so_does_one_that_has_no_mark(fixture *f)
{
    ckpt_completed *base = save_next_shared(f, f->storage, 1);
    ckpt_location *location = claim_next(f, open_job(f, "heir", NULL));
    ckpt_completed *heir = commit(f, location, base, saved_handle(f, base));
    key_list claims = stored_keys(f, "job/_claims/");

    for (size_t i = 0; i < claims.count; i++) {
        if (strstr(claims.keys[i], "/borrower."))
            stored_delete(f, claims.keys[i]);
    }
    assert_int_equal(stored_keys(f, "job/_claims/").count, claims.count - 1);

    engine host = warm_up(f, f->storage, CKPT_STATE_SHARED);
    cycle(f, &host);
    assert_restores(f, heir, small_state(f, 1));
}

static void
a_retention_does_not_look_at_the_neighbours_again(fixture *f)
{
    uint64_t requests[2];

    for (size_t i = 0; i < 2; i++) {
        ckpt_storage *storage = open_job(f, text(f, "job%zu", i), NULL);

        for (uint64_t seed = 1; seed <= 2; seed++) {
            save_next_shared(f, storage, seed);
            requests[i] = counters_of(storage).requests;
            retain_reporting(f, storage, 1, CKPT_OK);
        }
        requests[i] = counters_of(storage).requests - requests[i];
    }
    assert_int_equal(requests[1], requests[0]);
}

static void
state_that_is_about_to_go_cannot_be_reused(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_SHARED);
    ckpt_handle *doomed = saved_handle(f, resolve(f, url_of(f, "job/chk-3")));
    ckpt_storage *const savers[] = {f->storage, open_job(f, "job", NULL)};

    cycle(f, &host);
    for (size_t i = 0; i < 2; i++) {
        ckpt_metadata *metadata = open_metadata(f, claim_next(f, savers[i]));

        SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &doomed, 1);
        assert_contains(FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL),
                        "no checkpoint references");
    }
}

static void
the_state_of_a_failed_checkpoint_can_be_reused(fixture *f)
{
    warm_up(f, f->storage, CKPT_STATE_SHARED);
    ckpt_location *failed = claim_next(f, f->storage);
    ckpt_handle *uploaded = write_shared(f, failed, small_state(f, 9));

    SUCCEEDS(ckpt->location->dispose_on_failure, failed, NULL);
    assert_restores(f, commit(f, claim_next(f, f->storage), NULL, uploaded), small_state(f, 9));
}

static void
a_superseded_owner_cannot_claim(fixture *f)
{
    require(f, CONDITIONAL_WRITES);
    engine old = warm_up(f, acquire(f), CKPT_STATE_SHARED);
    ckpt_storage *owner = acquire(f);
    ckpt_location *location = NULL;

    assert_contains(
        FAILS(CKPT_CONFLICT, ckpt->storage->next_location, old.storage, NULL, &location),
        "superseded");
    release(f, old.storage);

    /* The new owner builds on the old one's state, and frees what that deferred. */
    commit(f, claim_next(f, owner), old.newest, saved_handle(f, old.newest));
    retain_reporting(f, owner, 1, CKPT_OK);
    assert_restores(f, latest(f, NULL), small_state(f, WARM_UP));
    assert_int_equal(count_objects(f, "job/shared"), 1);
}

static void
an_id_that_another_has_used_is_never_committed(fixture *f)
{
    warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);
    ckpt_storage *other = open_job(f, "job", NULL);

    for (uint64_t seed = 6; seed <= 8; seed++)
        save_next_shared(f, other, seed);
    retain_reporting(f, other, 1, CKPT_OK);

    ckpt_location *location = claim_next(f, f->storage);
    if (ckpt->location->id(location) == 6)
        assert_int_equal(try_save(location, small_state(f, 1)), CKPT_CONFLICT);
    assert_restores(f, latest(f, NULL), small_state(f, 8));
    assert_true(ckpt->location->id(claim_next(f, f->storage)) > 8);
}

static void
a_later_checkpoint_that_is_aborted_fails_no_earlier_one(fixture *f)
{
    for (int is_steady = 0; is_steady <= 1; is_steady++) {
        require(f, CONDITIONAL_WRITES);
        ckpt_storage *storage = acquire(f);

        if (is_steady)
            warm_up(f, storage, CKPT_STATE_EXCLUSIVE);

        ckpt_location *earlier = claim_next(f, storage);
        SUCCEEDS(ckpt->location->dispose_on_failure, claim_next(f, storage), NULL);
        assert_int_equal(try_save(earlier, small_state(f, 1)), CKPT_OK);
    }
}

static void
it_is_cheap_again_after_a_dispose_or_a_late_upload(fixture *f)
{
    engine host = warm_up(f, f->storage, CKPT_STATE_EXCLUSIVE);

    dispose_id(f, WARM_UP - 1);
    cycle(f, &host);
    cycle(f, &host);
    assert_cheap(f, &host);

    write_state(f, join_location(f, f->storage, 1), small_state(f, 1));

    commit_next(f, &host);

    uint64_t before = counters_of(f->storage).requests;
    retain_reporting(f, f->storage, KEEP, CKPT_OK);
    assert_int_equal(counters_of(f->storage).requests - before, 3);
}

static void
a_steady_job_does_not_hold_up_the_collector(fixture *f)
{
    ckpt_storage *neighbour = open_job(f, "neighbour", NULL);

    save_next_shared(f, neighbour, 1);
    let_time_pass(f, 0);
    save_next_shared(f, neighbour, 2);
    SUCCEEDS(ckpt->storage->dispose_id, neighbour, 1, NULL, NULL);

    engine host = warm_up(f, f->storage, CKPT_STATE_SHARED);
    collect(f, "", CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE, CKPT_OK);
    assert_int_equal(count_objects(f, "neighbour/shared"), 1);
    cycle(f, &host);
    cycle(f, &host);
    assert_cheap(f, &host);
}

const test_case steady_tests[] = {
    ON_BUCKET_STORES(a_checkpoint_takes_eight_requests),
    ON_BUCKET_STORES(so_does_an_owners_with_shared_state_beside_other_jobs),
    ON_ALL_STORES(closing_removes_what_was_deferred),
    ON_BUCKET_STORES(so_does_retaining_again),
    ON_ALL_STORES(large_state_is_not_deferred),
    ON_VISIBLE_STORES(damage_since_the_commit_is_noticed),
    ON_VISIBLE_STORES(reused_state_that_is_lost_fails_the_commit),
    ON_ALL_STORES(a_job_that_adopts_state_keeps_it),
    ON_VISIBLE_STORES(so_does_one_that_has_no_mark),
    ON_BUCKET_STORES(a_retention_does_not_look_at_the_neighbours_again),
    ON_BUCKET_STORES(state_that_is_about_to_go_cannot_be_reused),
    ON_ALL_STORES(the_state_of_a_failed_checkpoint_can_be_reused),
    ON_ALL_STORES(a_superseded_owner_cannot_claim),
    ON_ALL_STORES(an_id_that_another_has_used_is_never_committed),
    ON_ALL_STORES(a_later_checkpoint_that_is_aborted_fails_no_earlier_one),
    ON_BUCKET_STORES(it_is_cheap_again_after_a_dispose_or_a_late_upload),
    ON_BUCKET_STORES(a_steady_job_does_not_hold_up_the_collector),
    END_OF_TESTS,
};
