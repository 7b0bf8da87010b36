/* Cluster snapshots: taken at a cluster's first start, and restored at every later one. */
#include "conformance.h"

#include <errno.h>
#include <string.h>

/* A host that starts, and what the plugin asked of it. */
typedef struct starter {
    fixture *f;
    ckpt_snapshot_plan plan;
    bytes state;
    int result;
    void (*while_taking)(struct starter *s);
    const test_proxy *between;
    unsigned takes;
    unsigned restores;
    bytes restored;
} starter;

static int
restore(void *context, const void *data, size_t length)
{
    starter *s = context;

    s->restores++;
    s->restored = copy_bytes(s->f, data, length);
    return s->result;
}

static int
take(void *context, const void **data, size_t *length)
{
    starter *s = context;

    s->takes++;
    if (s->while_taking != NULL)
        s->while_taking(s);
    *data = s->state.data;
    *length = s->state.size;
    return s->result;
}

static starter *
new_starter(fixture *f, bytes state)
{
    starter *s = allocate(f, sizeof *s);

    s->f = f;
    s->plan = (ckpt_snapshot_plan){sizeof s->plan, 0, "shuffle-", "cluster", s, restore, take};
    s->state = state;
    return s;
}

static ckpt_snapshot *
start(starter *s, ckpt_storage *storage, int32_t action)
{
    ckpt_snapshot *snapshot = NULL;

    SUCCEEDS(ckpt->snapshot->restore_or_take, storage, &s->plan, NULL, &snapshot);
    own(s->f, snapshot);
    assert_int_equal(ckpt->snapshot->action(snapshot), action);
    assert_int_equal(s->takes, action == CKPT_SNAPSHOT_TAKEN);
    assert_int_equal(s->restores, action == CKPT_SNAPSHOT_RESTORED);
    return snapshot;
}

static const char *
assert_start_fails(starter *s, ckpt_storage *storage, ckpt_status status)
{
    ckpt_snapshot *snapshot = UNSET;
    const char *message =
        FAILS(status, ckpt->snapshot->restore_or_take, storage, &s->plan, NULL, &snapshot);

    assert_null(snapshot);
    return message;
}

/* Gives the snapshot's key. */
static const char *
take_and_wait(starter *s)
{
    ckpt_snapshot *snapshot = start(s, s->f->storage, CKPT_SNAPSHOT_TAKEN);

    SUCCEEDS(ckpt->snapshot->wait, snapshot, NULL);
    return ckpt->snapshot->url(snapshot) + strlen(url_of(s->f, ""));
}

static void
assert_snapshot_is(fixture *f, bytes expected)
{
    starter *s = new_starter(f, pattern(f, 99, 10));

    SUCCEEDS(ckpt->snapshot->wait,
             start(s, open_worker(f, "another job", NULL), CKPT_SNAPSHOT_RESTORED), NULL);
    assert_same_bytes(s->restored, expected);
}

static void
restart(fixture *f)
{
    assert_snapshot_is(f, pattern(f, 1, 100));
}

static void
the_first_start_takes_and_every_later_one_restores(fixture *f)
{
    take_and_wait(new_starter(f, pattern(f, 1, 100)));
    run_elsewhere(f, restart);
    restart(f);
}

static void
any_size_comes_back_and_deleting_it_starts_afresh(fixture *f)
{
    /* A stored snapshot is 8 bytes longer, so these sizes put its checksum on a part's boundary. */
    static const size_t sizes[] = {0, 1, PART_SIZE - 8, PART_SIZE - 6, 2 * PART_SIZE + 1};

    for (size_t i = 0; i < COUNT(sizes); i++) {
        bytes state = pattern(f, i, sizes[i]);
        const char *key = take_and_wait(new_starter(f, state.size > 0 ? state : (bytes){0}));

        assert_snapshot_is(f, state);
        SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, key), NULL);
    }
    if (f->store != STORE_MEM)
        assert_nothing_stored(f, "");
}

static void
the_prefix_and_the_cluster_id_name_it(fixture *f)
{
    static const char *const names[][3] = {{"a-", "one", "_snapshots/a-one"},
                                           {"a-", "two", "_snapshots/a-two"},
                                           {"b-", "one", "_snapshots/b-one"},
                                           {NULL, "k=v + 50%", "_snapshots/k=v + 50%"}};

    for (size_t i = 0; i < COUNT(names); i++) {
        starter *s = new_starter(f, pattern(f, i, 10));

        s->plan.prefix = names[i][0];
        s->plan.cluster_id = names[i][1];
        assert_string_equal(take_and_wait(s), names[i][2]);
    }
    assert_no_checkpoint(f, "");
}

static void
a_bad_plan_is_refused_before_any_request(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);
    ckpt_config volatile_config = job_config(f, "job", NULL);
    starter *s = new_starter(f, pattern(f, 1, 10));
    const ckpt_snapshot_plan bad[] = {
        {sizeof *bad, 0, "a", NULL, s, restore, take},
        {sizeof *bad, 0, "a", "", s, restore, take},
        {sizeof *bad, 0, "a/", "b", s, restore, take},
        {sizeof *bad, 0, ".", ".", s, restore, take},
        {sizeof *bad, 0, NULL, "a\n", s, restore, take},
        {sizeof *bad, 0, "_upload", ".a", s, restore, take},
        {sizeof *bad, 0, NULL, "a", s, NULL, take},
        {sizeof *bad, 0, NULL, "a", s, restore, NULL},
        {sizeof *bad, UNKNOWN_FLAG, NULL, "a", s, restore, take},
        {0, 0, NULL, "a", s, restore, take},
    };

    volatile_config.checkpoint_url = NULL;
    assert_start_fails(s, open_storage(f, volatile_config), CKPT_INVALID);
    for (size_t i = 0; i < COUNT(bad); i++) {
        s->plan = bad[i];
        assert_start_fails(s, storage, CKPT_INVALID);
    }
    assert_int_equal(counters_of(storage).requests + s->takes + s->restores, 0);
}

static void
with_recovery_off_nothing_happens(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);

    for (int stored = 0; stored <= 1; stored++) {
        starter *s = new_starter(f, pattern(f, 1, 10));

        if (stored)
            take_and_wait(new_starter(f, pattern(f, 2, 10)));
        s->plan.flags = CKPT_SNAPSHOT_RECOVERY_OFF;
        ckpt_snapshot *snapshot = start(s, storage, CKPT_SNAPSHOT_SKIPPED);
        assert_null(ckpt->snapshot->url(snapshot));
        SUCCEEDS(ckpt->snapshot->wait, snapshot, NULL);
    }
    assert_int_equal(counters_of(storage).requests, 0);
}

static void
a_damaged_one_is_neither_absent_nor_replaced(fixture *f)
{
    const char *key = take_and_wait(new_starter(f, pattern(f, 1, 100)));
    bytes whole = get_object(f, key);
    bytes flipped = get_object(f, key);
    const bytes damaged[] = {flipped, slice(whole, 0, whole.size - 1), slice(whole, 0, 4),
                             slice(whole, 0, 0)};

    flipped.data[whole.size / 2] ^= 1;
    for (size_t i = 0; i < COUNT(damaged); i++) {
        starter *s = new_starter(f, pattern(f, 2, 10));

        put_object(f, key, damaged[i]);
        assert_contains(assert_start_fails(s, f->storage, CKPT_DAMAGED), key);
        assert_int_equal(s->takes + s->restores, 0);
        assert_same_bytes(get_object(f, key), damaged[i]);
    }
}

static void
a_store_that_fails_is_never_absent(fixture *f)
{
    const failing_store *stores = failing_stores(f);
    starter *s = new_starter(f, pattern(f, 1, 10));

    for (size_t i = 0; i < FAILING_STORES; i++)
        assert_start_fails(s, stores[i].storage, stores[i].status);
    assert_int_equal(s->takes + s->restores, 0);
}

static void
a_failed_callback_changes_nothing(fixture *f)
{
    static const int numbers[] = {ENOENT, ENOMEM, EACCES};
    starter *s = new_starter(f, pattern(f, 1, 10));

    for (unsigned stored = 0; stored <= 1; stored++) {
        if (stored)
            take_and_wait(new_starter(f, pattern(f, 2, 10)));
        for (size_t i = 0; i < COUNT(numbers); i++) {
            s->result = numbers[i];
            assert_contains(assert_start_fails(s, f->storage, CKPT_IO), strerror(numbers[i]));
        }
        assert_int_equal(s->takes, COUNT(numbers));
        assert_int_equal(s->restores, stored * COUNT(numbers));
    }
    assert_snapshot_is(f, pattern(f, 2, 10));
}

static void
a_null_or_oversized_snapshot_is_refused(fixture *f)
{
    starter *oversized = new_starter(f, (bytes){allocate(f, 1), 1024 * MIB + 1});

    assert_contains(assert_start_fails(oversized, f->storage, CKPT_TOO_LARGE), "1 GiB");
    assert_start_fails(new_starter(f, (bytes){NULL, 1}), f->storage, CKPT_INVALID);
    assert_string_equal(list_names(f, "", CKPT_OBJECT_RECURSIVE), "");
}

static void
let_another_win(starter *s)
{
    take_and_wait(new_starter(s->f, pattern(s->f, 1, 10)));
}

static void
a_starter_that_is_overtaken_learns_it(fixture *f)
{
    for (size_t i = store_has(f, CONDITIONAL_WRITES) ? 0 : 2; i < 4; i++) {
        starter *s = new_starter(f, pattern(f, 2, i % 2 ? PART_SIZE + 1 : 10));
        ckpt_storage *storage =
            open_worker(f, "job", OPTIONS("single_writer", i / 2 ? "true" : "false"));

        s->while_taking = let_another_win;
        ckpt_snapshot *snapshot = start(s, storage, CKPT_SNAPSHOT_TAKEN);
        FAILS(CKPT_CONFLICT, ckpt->snapshot->wait, snapshot, NULL);
        FAILS(CKPT_CONFLICT, ckpt->snapshot->wait, snapshot, NULL);
        assert_snapshot_is(f, pattern(f, 1, 10));
        SUCCEEDS(ckpt->objects->remove, f->storage, ckpt->snapshot->url(snapshot), NULL);
    }
    if (f->store != STORE_MEM)
        assert_nothing_stored(f, "");
}

typedef struct racer {
    starter *host;
    ckpt_storage *storage;
    ckpt_status status;
} racer;

static int
ignore_snapshot(void *context, const void *data, size_t length)
{
    (void)context, (void)data, (void)length;
    return 0;
}

static void
start_and_wait(void *racers, size_t index)
{
    racer *r = (racer *)racers + index;
    ckpt_snapshot *snapshot = NULL;

    r->status = ckpt->snapshot->restore_or_take(r->storage, &r->host->plan, NULL, &snapshot, NULL);
    if (r->status == CKPT_OK)
        r->status = ckpt->snapshot->wait(snapshot, NULL, NULL);
    ckpt->snapshot->free(snapshot);
}

static void
of_racing_starters_one_wins(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    racer racers[RACERS];
    size_t winners = 0;

    for (size_t i = 0; i < RACERS; i++) {
        racers[i] = (racer){new_starter(f, pattern(f, i, 100)), open_worker(f, "job", NULL), 0};
        racers[i].host->plan.restore = ignore_snapshot;
    }
    race(start_and_wait, racers);
    for (size_t i = 0; i < RACERS; i++) {
        bool took = racers[i].host->takes > 0;

        if (took && racers[i].status == CKPT_OK) {
            winners++;
            assert_snapshot_is(f, racers[i].host->state);
        } else {
            assert_int_equal(racers[i].status, took ? CKPT_CONFLICT : CKPT_OK);
        }
    }
    assert_int_equal(winners, 1);
}

static void
hold_the_store(starter *s)
{
    proxy_hold(s->between);
}

static void
the_upload_goes_on_in_the_background(fixture *f)
{
    test_proxy between = start_proxy(f);
    starter *s = new_starter(f, pattern(f, 1, 100));
    ckpt_call cancelled = cancelled_call(f);

    s->between = &between;
    s->while_taking = hold_the_store;
    ckpt_snapshot *snapshot =
        start(s, open_worker(f, "job", OPTIONS("endpoint", between.url)), CKPT_SNAPSHOT_TAKEN);
    memset(s->state.data, 0, s->state.size);
    FAILS(CKPT_CANCELLED, ckpt->snapshot->wait, snapshot, &cancelled);
    release(f, snapshot);
    assert_nothing_stored(f, "");

    proxy_release(&between);
    assert_eventually(stored_keys(f, "").count > 0);
    assert_snapshot_is(f, pattern(f, 1, 100));
}

const test_case snapshots_tests[] = {
    ON_ALL_STORES(the_first_start_takes_and_every_later_one_restores),
    PEER(restart),
    ON_ALL_STORES(any_size_comes_back_and_deleting_it_starts_afresh),
    ON_ALL_STORES(the_prefix_and_the_cluster_id_name_it),
    ON_ALL_STORES(a_bad_plan_is_refused_before_any_request),
    ON_ALL_STORES(with_recovery_off_nothing_happens),
    ON_ALL_STORES(a_damaged_one_is_neither_absent_nor_replaced),
    ON_S3(a_store_that_fails_is_never_absent),
    ON_ALL_STORES(a_failed_callback_changes_nothing),
    ON_ALL_STORES(a_null_or_oversized_snapshot_is_refused),
    ON_ALL_STORES(a_starter_that_is_overtaken_learns_it),
    ON_ALL_STORES(of_racing_starters_one_wins),
    ON_S3(the_upload_goes_on_in_the_background),
    END_OF_TESTS,
};
