/* Once a job is acquired, its earlier owners can change nothing in it. */
#include "conformance.h"

#include "support/findings.h"
#include "support/tasks.h"

#define SUPERSEDED(...) assert_contains(FAILS(CKPT_CONFLICT, __VA_ARGS__), "superseded")

static ckpt_storage *
acquire(fixture *f, uint64_t expected_epoch)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);
    uint64_t epoch = 0;

    SUCCEEDS(ckpt->storage->acquire, storage, NULL, &epoch);
    assert_int_equal(epoch, expected_epoch);
    return storage;
}

static void
assert_cannot_claim(ckpt_storage *storage)
{
    ckpt_location *location = NULL;

    SUPERSEDED(ckpt->storage->next_location, storage, NULL, &location);
    SUPERSEDED(ckpt->storage->checkpoint_location, storage, 1, NULL, &location);
    SUPERSEDED(ckpt->storage->checkpoint_location, storage, 100, NULL, &location);
}

static void
the_option_acts_as_the_owner(fixture *f)
{
    ckpt_location *location = NULL;

    assert_contains(FAILS(CKPT_CONFLICT, ckpt->storage->next_location,
                          open_job(f, "job", OPTIONS("epoch", "1")), NULL, &location),
                    "never had epoch 1");
    acquire(f, 1);
    acquire(f, 2);
    assert_cannot_claim(open_job(f, "job", OPTIONS("epoch", "1")));
    assert_restores(f, save_next_shared(f, open_job(f, "job", OPTIONS("epoch", "2")), 1),
                    small_state(f, 1));
}

typedef struct {
    ckpt_storage *storages[RACERS];
    uint64_t epochs[RACERS];
} contest;

static void
try_to_acquire(void *context, size_t index)
{
    contest *all = context;

    ckpt->storage->acquire(all->storages[index], NULL, &all->epochs[index], NULL);
}

static void
racing_callers_get_distinct_epochs_and_the_highest_owns_the_job(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    contest all = {0};
    size_t winner = 0;

    for (size_t i = 0; i < RACERS; i++)
        all.storages[i] = open_worker(f, "job", NULL);
    race(try_to_acquire, &all);
    for (size_t i = 0; i < RACERS; i++) {
        assert_int_not_equal(all.epochs[i], 0);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(all.epochs[i], all.epochs[j]);
        winner = all.epochs[i] > all.epochs[winner] ? i : winner;
    }
    assert_cannot_claim(all.storages[(winner + 1) % RACERS]);
    save_next_shared(f, all.storages[winner], 1);
}

static void
an_open_checkpoint_cannot_be_committed_and_holds_nothing_back(fixture *f)
{
    ckpt_storage *old = acquire(f, 1);

    save_next_shared(f, old, 1);
    ckpt_location *open = claim(f, old, 100);
    ckpt_handle *handle = write_shared(f, open, small_state(f, 2));
    ckpt_metadata *metadata = open_metadata(f, open);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &handle, 1);

    ckpt_storage *owner = acquire(f, 2);
    assert_ids(f, "1");
    SUPERSEDED(ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_restores(f, latest(f, NULL), small_state(f, 1));

    save_next_shared(f, owner, 3);
    retain_reporting(f, owner, 1, CKPT_OK);
    assert_ids(f, "101");
    assert_int_equal(count_objects(f, "job/shared"), 1);
}

static void
an_earlier_epoch_deletes_nothing(fixture *f)
{
    ckpt_storage *old = acquire(f, 1);
    ckpt_collection collection = {sizeof collection, .flags = CKPT_COLLECT_DELETE};
    ckpt_location *location = claim(f, old, 1);
    ckpt_handle *handle = write_shared(f, location, small_state(f, 1));

    commit(f, location, NULL, handle);
    ckpt_completed *newest = save_next_shared(f, old, 2);
    acquire(f, 2);
    size_t before = count_objects(f, "job");

    SUPERSEDED(ckpt->completed->retain, newest, 1, NULL, NULL);
    SUPERSEDED(ckpt->completed->dispose, newest, NULL);
    SUPERSEDED(ckpt->storage->dispose_id, old, 1, NULL, NULL);
    SUPERSEDED(ckpt->location->dispose_on_failure, location, NULL);
    SUPERSEDED(ckpt->handle->discard, handle, AT_JOB(old), NULL);
    SUPERSEDED(ckpt->storage->collect, old, NULL, &collection, NULL);
    SUPERSEDED(ckpt->tasks->clear, open_manager(f, old), NULL);
    assert_int_equal(count_objects(f, "job"), before);
    assert_restores(f, resolve(f, url_of(f, "job/chk-1")), small_state(f, 1));
}

static void
an_earlier_epoch_takes_no_savepoint(fixture *f)
{
    ckpt_storage *old = acquire(f, 1);
    ckpt_metadata *metadata = open_metadata(f, begin_savepoint(f, old, 1, url_of(f, "saved")));

    acquire(f, 2);
    SUPERSEDED(ckpt->metadata->finalize, metadata, NULL, NULL);
}

static void
the_fence_outlasts_every_checkpoint_and_collection(fixture *f)
{
    ckpt_storage *old = acquire(f, 1);
    ckpt_storage *owner = acquire(f, 2);

    for (uint64_t seed = 1; seed <= 3; seed++) {
        save_next_shared(f, owner, seed);
        retain_reporting(f, owner, 1, CKPT_OK);
    }
    dispose_id(f, 3);
    collect(f, "", CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE, CKPT_OK);
    assert_cannot_claim(old);
    acquire(f, 3);
}

static void
with_no_epoch_one_may_only_read_dispose_and_collect(fixture *f)
{
    ckpt_completed *first = save_next_shared(f, f->storage, 1);
    ckpt_completed *elsewhere = save(f, open_job(f, "other", NULL), 50, small_state(f, 2));
    ckpt_metadata *open = open_metadata(f, claim_next(f, f->storage));
    ckpt_storage *owner = acquire(f, 1);

    SUPERSEDED(ckpt->metadata->finalize, open, NULL, NULL);
    assert_cannot_claim(f->storage);
    SUPERSEDED(ckpt->completed->retain, first, 1, NULL, NULL);
    SUPERSEDED(ckpt->completed->copy, elsewhere, url_of(f, "job"), 0, NULL, NULL);

    let_time_pass(f, 0);
    save_next_shared(f, owner, 3);
    assert_true(dispose_id(f, 1) > 0);
    assert_int_equal(
        collect(f, "job", CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE, CKPT_OK)->garbage, 2);
    assert_ids(f, "101");
    assert_restores(f, latest(f, NULL), small_state(f, 3));
}

static void
an_owner_can_copy_to_a_job_that_nobody_acquired(fixture *f)
{
    ckpt_completed *completed = save_next_shared(f, acquire(f, 1), 1);

    SUCCEEDS(ckpt->completed->copy, completed, url_of(f, "backup"), 0, NULL, NULL);
    assert_restores(f, latest(f, url_of(f, "backup")), small_state(f, 1));
}

static void
an_earlier_epoch_writes_no_task_checkpoint(fixture *f)
{
    ckpt_tasks *unowned = start_manager(f, f->storage);

    write_task(unowned, TASK, pattern(f, 1, 10));
    ckpt_tasks *old = start_manager(f, acquire(f, 1));
    write_task(old, TASK, pattern(f, 2, 10));
    ckpt_tasks *owner = start_manager(f, acquire(f, 2));

    for (int reads_first = 0; reads_first <= 1; reads_first++) {
        SUPERSEDED(write_one, old, checkpoint_of(TASK, 1, pattern(f, 3, 10)));
        SUPERSEDED(write_one, old, checkpoint_of(OTHER_TASK, 1, pattern(f, 3, 10)));
        if (store_has(f, CONDITIONAL_WRITES))
            SUPERSEDED(write_one, unowned, checkpoint_of(TASK, 1, pattern(f, 3, 10)));
        assert_last(f, old, TASK, pattern(f, 2, 10));
        assert_none(f, old, OTHER_TASK);
    }
    write_task(owner, OTHER_TASK, pattern(f, 4, 10));
    assert_last(f, owner, OTHER_TASK, pattern(f, 4, 10));
}

static void
clearing_the_tasks_does_not_let_an_earlier_epoch_in(fixture *f)
{
    ckpt_tasks *old = start_manager(f, acquire(f, 1));

    write_task(old, TASK, pattern(f, 1, 10));
    ckpt_tasks *owner = start_manager(f, acquire(f, 2));
    SUPERSEDED(ckpt->tasks->clear, open_manager(f, f->storage), NULL);
    SUCCEEDS(ckpt->tasks->clear, owner, NULL);
    SUPERSEDED(write_one, old, checkpoint_of(TASK, 1, pattern(f, 2, 10)));
    assert_none(f, owner, TASK);
}

static uint64_t
requests_of_commit_and_task_write(fixture *f, ckpt_storage *storage)
{
    ckpt_tasks *tasks = start_manager(f, storage);
    ckpt_metadata *metadata = open_metadata(f, claim_next(f, storage));

    write_task(tasks, TASK, pattern(f, 1, 10));
    uint64_t before = counters_of(storage).requests;
    write_task(tasks, TASK, pattern(f, 2, 10));
    finalize(f, metadata);
    return counters_of(storage).requests - before;
}

/* A slow commit checks its claim again, so a busy machine may need several tries. */
static void
an_epoch_adds_no_request_to_a_commit_or_a_task_write(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    ckpt_storage *owner = acquire(f, 1);

    /* The task's record, the manifest, the claim and `_metadata`. */
    assert_eventually(requests_of_commit_and_task_write(f, owner) == 4);
}

const test_case fencing_tests[] = {
    ON_ALL_STORES(the_option_acts_as_the_owner),
    ON_ALL_STORES(racing_callers_get_distinct_epochs_and_the_highest_owns_the_job),
    ON_ALL_STORES(an_open_checkpoint_cannot_be_committed_and_holds_nothing_back),
    ON_ALL_STORES(an_earlier_epoch_deletes_nothing),
    ON_ALL_STORES(an_earlier_epoch_takes_no_savepoint),
    ON_ALL_STORES(the_fence_outlasts_every_checkpoint_and_collection),
    ON_ALL_STORES(with_no_epoch_one_may_only_read_dispose_and_collect),
    ON_ALL_STORES(an_owner_can_copy_to_a_job_that_nobody_acquired),
    ON_ALL_STORES(an_earlier_epoch_writes_no_task_checkpoint),
    ON_ALL_STORES(clearing_the_tasks_does_not_let_an_earlier_epoch_in),
    ON_ALL_STORES(an_epoch_adds_no_request_to_a_commit_or_a_task_write),
    END_OF_TESTS,
};
