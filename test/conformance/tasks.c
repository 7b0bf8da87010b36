/* Task checkpoints: the last small record of each task. */
#include "conformance.h"

#include <string.h>
#include <time.h>

#include "support/tasks.h"

enum { AT_ONCE = 8 };

#define LONGEST_NAME (64 * KIB)
#define LARGEST_DATA (16 * MIB)

/* Ends a call that is held at the proxy before its retries alone could satisfy proxy_gather(). */
static const ckpt_call bounded_call = {.size = sizeof(ckpt_call), .timeout_ms = 25000};

static const char *
only_key(fixture *f)
{
    const char *names = list_names(f, "job", CKPT_OBJECT_RECURSIVE);

    assert_ptr_equal(strchr(names, ' '), names + strlen(names) - 1);
    return text(f, "job/%.*s", (int)strlen(names) - 1, names);
}

static void
each_task_has_its_last_write_or_none(fixture *f)
{
    static const size_t sizes[] = {100, 0, BLOCK_SIZE + 1, 1};
    ckpt_tasks *tasks = start_manager(f, f->storage);

    assert_none(f, tasks, TASK);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        write_task(tasks, TASK, pattern(f, i, sizes[i]));
        assert_last(f, tasks, TASK, pattern(f, i, sizes[i]));
    }
    assert_none(f, tasks, OTHER_TASK);
    assert_none(f, start_manager(f, open_worker(f, "job2", NULL)), TASK);
}

static void
read_and_answer(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, open_worker(f, "job", NULL));

    assert_last(f, tasks, TASK, pattern(f, 1, 100));
    write_task(tasks, TASK, pattern(f, 2, 100));
}

static void
a_write_is_there_for_another_process_on_return(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);

    write_task(tasks, TASK, pattern(f, 1, 100));
    run_elsewhere(f, read_and_answer);
    assert_last(f, tasks, TASK, pattern(f, 2, 100));
}

static void
repeated_writes_take_one_request_each_and_no_more_room(fixture *f)
{
    enum { WRITES = 20 };
    ckpt_tasks *tasks = start_manager(f, f->storage);

    write_task(tasks, TASK, pattern(f, 0, 100));
    const char *key = only_key(f);
    ckpt_counters before = counters_of(f->storage);
    for (size_t i = 1; i <= WRITES; i++)
        write_task(tasks, TASK, pattern(f, i, 100));
    ckpt_counters after = counters_of(f->storage);
    assert_int_equal(after.requests - after.retries - (before.requests - before.retries), WRITES);
    assert_string_equal(only_key(f), key);
}

static void
a_manager_needs_a_checkpoint_url_and_opens_without_a_request(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", NULL);
    ckpt_config config = job_config(f, "job", NULL);
    ckpt_tasks *tasks = UNSET;

    start_manager(f, storage);
    assert_int_equal(counters_of(storage).requests, 0);

    config.checkpoint_url = NULL;
    FAILS(CKPT_INVALID, ckpt->tasks->open, open_storage(f, config), &tasks);
    assert_null(tasks);
}

static void
an_unregistered_task_is_refused(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);

    assert_contains(FAILS(CKPT_INVALID, write_one, tasks, checkpoint_of("late", 1, (bytes){0})),
                    "'late'");
    assert_read_refused(f, tasks, "late", CKPT_INVALID);
    assert_read_refused(f, tasks, NULL, CKPT_INVALID);

    SUCCEEDS(ckpt->tasks->register_task, tasks, "late");
    assert_none(f, tasks, "late");
    write_task(tasks, "late", pattern(f, 1, 10));
    SUCCEEDS(ckpt->tasks->register_task, tasks, "late");
    assert_last(f, tasks, "late", pattern(f, 1, 10));
}

static void
a_refused_write_stores_none_of_its_checkpoints(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);
    const ckpt_task_checkpoint good = checkpoint_of(TASK, 1, pattern(f, 1, 10));
    const ckpt_task_checkpoint bad[] = {
        good,
        checkpoint_of("unregistered", 1, (bytes){0}),
        checkpoint_of(NULL, 1, (bytes){0}),
        checkpoint_of(OTHER_TASK, 1, (bytes){NULL, 1}),
        {.task = OTHER_TASK},
    };

    for (size_t i = 0; i <= COUNT(bad); i++) {
        const ckpt_task_checkpoint *both[] = {&good, i < COUNT(bad) ? &bad[i] : NULL};
        FAILS(CKPT_INVALID, ckpt->tasks->write, tasks, both, 2, NULL);
    }
    ckpt_call cancelled = cancelled_call(f);
    FAILS(CKPT_CANCELLED, ckpt->tasks->write, tasks, &(const ckpt_task_checkpoint *){&good}, 1,
          &cancelled);
    assert_none(f, tasks, TASK);
}

static void
any_name_works(fixture *f)
{
    const char *const names[] = {
        "",
        ".",
        "..",
        "a/b",
        "a%2Fb",
        "a/../b",
        "A/B",
        "a\n\1",
        "\xff",
        "\xc3\xa9",
        "_metadata",
        "SystemStreamPartition [kafka, a/b, 0]",
        text(f, "%0*d", (int)LONGEST_NAME, 1),
        text(f, "%0*d", (int)LONGEST_NAME, 2),
    };
    ckpt_tasks *tasks = start_manager(f, f->storage);

    for (size_t i = 0; i < COUNT(names); i++) {
        SUCCEEDS(ckpt->tasks->register_task, tasks, names[i]);
        write_task(tasks, names[i], pattern(f, i, 20));
    }
    for (size_t i = 0; i < COUNT(names); i++)
        assert_last(f, tasks, names[i], pattern(f, i, 20));
}

static void
the_limits_are_exact_and_named(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);
    const char *too_long = text(f, "%0*d", (int)LONGEST_NAME + 1, 0);
    bytes too_much = pattern(f, 1, LARGEST_DATA + 1);

    assert_contains(FAILS(CKPT_TOO_LARGE, ckpt->tasks->register_task, tasks, too_long), "64 KiB");
    assert_contains(FAILS(CKPT_TOO_LARGE, write_one, tasks, checkpoint_of(TASK, 1, too_much)),
                    "16 MiB");
    SUCCEEDS(ckpt->tasks->register_task, tasks, too_long + 1);
    write_task(tasks, too_long + 1, slice(too_much, 0, LARGEST_DATA));
    assert_last(f, tasks, too_long + 1, slice(too_much, 0, LARGEST_DATA));
}

static void
versions_are_apart(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);
    const ckpt_task_checkpoint first = checkpoint_of(TASK, 0, pattern(f, 1, 10));
    const ckpt_task_checkpoint second = checkpoint_of(TASK, UINT64_MAX, pattern(f, 2, 10));
    const ckpt_task_checkpoint *both[] = {&first, &second};

    SUCCEEDS(ckpt->tasks->write, tasks, both, COUNT(both), NULL);
    assert_none(f, tasks, TASK);
    write_task(tasks, TASK, pattern(f, 3, 10));
    for (size_t i = 0; i < COUNT(both); i++) {
        ckpt_task_checkpoint found = read_task(f, tasks, TASK, both[i]->version);
        assert_same_bytes(data_of(found), data_of(*both[i]));
        assert_int_equal(found.version, both[i]->version);
    }
}

static void
the_write_time_is_now_or_the_hosts_and_orders_nothing(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);
    ckpt_task_checkpoint rewound = checkpoint_of(TASK, 1, pattern(f, 2, 10));
    int64_t before_s = time(NULL);

    write_task(tasks, TASK, pattern(f, 1, 10));
    assert_in_range(read_task(f, tasks, TASK, 1).time_ms / 1000, before_s, time(NULL) + 1);

    rewound.time_ms = 12345;
    SUCCEEDS(write_one, tasks, rewound);
    assert_int_equal(read_task(f, tasks, TASK, 1).time_ms, 12345);
}

static void
only_a_started_manager_works_and_stop_keeps_all(fixture *f)
{
    ckpt_tasks *tasks = open_manager(f, f->storage);

    SUCCEEDS(ckpt->tasks->register_task, tasks, TASK);
    for (size_t round = 0; round < 2; round++) {
        FAILS(CKPT_INVALID, write_one, tasks, checkpoint_of(TASK, 1, (bytes){0}));
        assert_read_refused(f, tasks, TASK, CKPT_INVALID);
        SUCCEEDS(ckpt->tasks->start, tasks);
        if (round == 0)
            write_task(tasks, TASK, pattern(f, 1, 10));
        assert_last(f, tasks, TASK, pattern(f, 1, 10));
        ckpt->tasks->stop(tasks);
    }
    release(f, tasks);
    assert_last(f, start_manager(f, f->storage), TASK, pattern(f, 1, 10));
}

static void
create_and_clear_need_no_start_and_touch_nothing_else(fixture *f)
{
    ckpt_tasks *idle = open_manager(f, open_worker(f, "job", NULL));
    ckpt_tasks *tasks = start_manager(f, f->storage);
    ckpt_tasks *neighbour = start_manager(f, open_worker(f, "job2", NULL));

    SUCCEEDS(ckpt->tasks->clear, idle, NULL);
    SUCCEEDS(ckpt->tasks->create_resources, idle, NULL);
    assert_string_equal(list_names(f, "job", CKPT_OBJECT_RECURSIVE), "");

    save(f, f->storage, 1, small_state(f, 1));
    const char *checkpoint_alone = list_names(f, "job", CKPT_OBJECT_RECURSIVE);
    write_task(tasks, TASK, pattern(f, 1, 10));
    SUCCEEDS(write_one, tasks, checkpoint_of(OTHER_TASK, 2, pattern(f, 2, 10)));
    write_task(neighbour, TASK, pattern(f, 3, 10));
    SUCCEEDS(ckpt->tasks->create_resources, idle, NULL);
    assert_last(f, tasks, TASK, pattern(f, 1, 10));
    assert_restores(f, latest(f, NULL), small_state(f, 1));

    SUCCEEDS(ckpt->tasks->clear, idle, NULL);
    assert_string_equal(list_names(f, "job", CKPT_OBJECT_RECURSIVE), checkpoint_alone);
    assert_last(f, neighbour, TASK, pattern(f, 3, 10));

    /* `tasks` does not know that another manager has cleared the job. */
    write_task(tasks, TASK, pattern(f, 4, 10));
    assert_last(f, tasks, TASK, pattern(f, 4, 10));
    assert_null(read_task(f, tasks, OTHER_TASK, 2).task);
}

static void
take_turns(fixture *f, const char *const *options)
{
    ckpt_tasks *managers[] = {start_manager(f, open_worker(f, "job", options)),
                              start_manager(f, open_worker(f, "job", options))};

    SUCCEEDS(ckpt->tasks->create_resources, managers[0], NULL);
    for (size_t turn = 0; turn < 6; turn++) {
        write_task(managers[turn % 2], TASK, pattern(f, turn, 10));
        assert_last(f, start_manager(f, f->storage), TASK, pattern(f, turn, 10));
    }
    assert_last(f, managers[0], TASK, pattern(f, 5, 10));
    SUCCEEDS(ckpt->tasks->clear, managers[0], NULL);
    assert_none(f, managers[1], TASK);
}

static void
two_managers_take_turns(fixture *f)
{
    take_turns(f, NULL);
}

static void
a_declared_single_writer_may_change_too(fixture *f)
{
    take_turns(f, OPTIONS("single_writer", "true"));
}

typedef struct crowd {
    ckpt_tasks *tasks;
    const char *names[RACERS];
    bytes data[RACERS];
    ckpt_status statuses[RACERS];
} crowd;

static void
write_own_and_common(void *context, size_t index)
{
    crowd *c = context;
    ckpt_status status = ckpt->tasks->register_task(c->tasks, c->names[index], NULL);

    if (status == CKPT_OK)
        status = write_one(c->tasks, checkpoint_of(c->names[index], 1, c->data[index]), NULL);
    if (status == CKPT_OK)
        status = write_one(c->tasks, checkpoint_of(TASK, 1, c->data[index]), NULL);
    c->statuses[index] = status;
}

static void
threads_share_a_manager_and_even_a_task(fixture *f)
{
    crowd c = {.tasks = start_manager(f, f->storage)};

    for (size_t i = 0; i < RACERS; i++) {
        c.names[i] = text(f, "Task-%zu", i);
        c.data[i] = pattern(f, i, i);
    }
    race(write_own_and_common, &c);
    for (size_t i = 0; i < RACERS; i++) {
        assert_int_equal(c.statuses[i], CKPT_OK);
        assert_last(f, c.tasks, c.names[i], c.data[i]);
    }
    bytes last = data_of(read_task(f, c.tasks, TASK, 1));
    assert_in_range(last.size, 0, RACERS - 1);
    assert_same_bytes(last, c.data[last.size]);
}

typedef struct fleet {
    size_t count;
    const char *names[MANY_TASKS];
    const ckpt_task_checkpoint *checkpoints[MANY_TASKS];
} fleet;

static const fleet *
register_fleet(fixture *f, ckpt_tasks *tasks, size_t count, size_t size)
{
    fleet *all = allocate(f, sizeof *all);
    ckpt_task_checkpoint *each = allocate(f, count * sizeof *each);

    for (; all->count < count; all->count++, each++) {
        *each = checkpoint_of(text(f, "Task-%zu", all->count), 1, pattern(f, all->count, size));
        all->names[all->count] = each->task;
        all->checkpoints[all->count] = each;
        SUCCEEDS(ckpt->tasks->register_task, tasks, each->task);
    }
    return all;
}

static void
assert_fleet_reads(ckpt_tasks *tasks, const fleet *all, reading *r)
{
    SUCCEEDS(ckpt->tasks->read_last, tasks, all->names, all->count, 1, keep, r, &bounded_call);
    assert_int_equal(r->visits, all->count);
    assert_false(r->out_of_order);
    for (size_t i = 0; i < all->count; i++)
        assert_same_bytes(data_of(r->found[i]), data_of(*all->checkpoints[i]));
}

/* On S3 the proxy holds requests until AT_ONCE are waiting, so a manager that sent them one at a
 * time would time out. */
static void
a_thousand_tasks_are_written_and_read_in_parallel(fixture *f)
{
    bool is_proxied = f->store == STORE_S3;
    test_proxy between = is_proxied ? start_proxy(f) : (test_proxy){0};
    const char *const *options = OPTIONS("endpoint", between.url, "max_connections", "64");
    ckpt_tasks *tasks = start_manager(f, open_worker(f, "job", is_proxied ? options : NULL));
    const fleet *all = register_fleet(f, tasks, MANY_TASKS, 50);

    /* A task's first write waits for a check of the epoch, which goes out alone. */
    SUCCEEDS(ckpt->tasks->write, tasks, all->checkpoints, all->count, &bounded_call);
    if (is_proxied)
        proxy_gather(&between, AT_ONCE);
    SUCCEEDS(ckpt->tasks->write, tasks, all->checkpoints, all->count, &bounded_call);
    if (is_proxied)
        proxy_gather(&between, AT_ONCE);
    assert_fleet_reads(tasks, all, new_reading(f));

    SUCCEEDS(ckpt->tasks->clear, tasks, NULL);
    assert_string_equal(list_names(f, "job", CKPT_OBJECT_RECURSIVE), "");
}

static void
large_checkpoints_are_read_within_the_memory_budget(fixture *f)
{
    reading *r = new_reading(f);

    r->watched = open_worker(f, "job", OPTIONS("memory_budget", "1MiB"));
    ckpt_tasks *tasks = start_manager(f, r->watched);
    const fleet *all = register_fleet(f, tasks, 20, 200 * KIB);
    SUCCEEDS(ckpt->tasks->write, tasks, all->checkpoints, all->count, NULL);
    assert_fleet_reads(tasks, all, r);
    assert_in_range(r->received_at_first_visit, 200 * KIB, MIB);
}

static void
damage_is_never_none_and_a_write_mends_it(fixture *f)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);

    write_task(tasks, TASK, pattern(f, 1, 100));
    const char *key = only_key(f);
    bytes whole = get_object(f, key);
    bytes flipped = get_object(f, key);
    flipped.data[whole.size / 2] ^= 1;

    /* An undamaged record, but one that belongs to another task. */
    SUCCEEDS(ckpt->tasks->clear, tasks, NULL);
    write_task(tasks, OTHER_TASK, pattern(f, 2, 100));
    const char *other = only_key(f);

    const bytes damaged[] = {flipped, slice(whole, 0, whole.size - 1), slice(whole, 0, 3),
                             slice(whole, 0, 0), get_object(f, other)};
    for (size_t i = 0; i < COUNT(damaged); i++) {
        put_object(f, key, damaged[i]);
        assert_read_refused(f, tasks, TASK, CKPT_DAMAGED);
        write_task(tasks, TASK, pattern(f, i, 10));
        assert_last(f, tasks, TASK, pattern(f, i, 10));
    }
}

static void
a_store_that_fails_is_never_none(fixture *f)
{
    const failing_store *stores = failing_stores(f);

    for (size_t i = 0; i < FAILING_STORES; i++) {
        ckpt_tasks *tasks = start_manager(f, stores[i].storage);

        assert_read_refused(f, tasks, TASK, stores[i].status);
        FAILS(stores[i].status, ckpt->tasks->create_resources, tasks, NULL);
        FAILS(stores[i].status, write_one, tasks, checkpoint_of(TASK, 1, (bytes){0}));
        FAILS(stores[i].status, ckpt->tasks->clear, tasks, NULL);
    }
}

static void
a_late_duplicate_never_replaces_a_newer_write(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    enum { PRECONDITION_FAILED = 412 };
    test_proxy between = start_proxy(f);
    ckpt_tasks *tasks = start_manager(
        f, open_worker(f, "job", OPTIONS("endpoint", between.url, "single_writer", "false")));
    ckpt_task_checkpoint same = checkpoint_of(TASK, 1, pattern(f, 1, 10));
    bytes requests[4];

    SUCCEEDS(ckpt->tasks->create_resources, tasks, NULL);

    /* An old request's condition must stay false, even when the same data and time are written
     * again. */
    same.time_ms = 1;
    for (size_t i = 0; i < COUNT(requests); i++) {
        if (i == 2)
            SUCCEEDS(ckpt->tasks->clear, tasks, NULL);
        proxy_take_requests(f, &between);
        SUCCEEDS(write_one, tasks, same);
        /* A creation follows a read of the epoch. */
        bytes sent = proxy_take_requests(f, &between);
        const char *put = strstr((const char *)sent.data, "PUT /");
        assert_non_null(put);
        size_t skipped = (size_t)(put - (const char *)sent.data);
        requests[i] = slice(sent, skipped, sent.size - skipped);
        for (size_t older = 0; older <= i; older++)
            assert_int_equal(proxy_replay(&between, requests[older]), PRECONDITION_FAILED);
    }
}

static void
an_unanswered_write_is_of_unknown_outcome(fixture *f)
{
    test_proxy between = start_proxy(f);
    ckpt_tasks *tasks = start_manager(f, open_worker(f, "job", OPTIONS("endpoint", between.url)));
    const ckpt_task_checkpoint older = checkpoint_of(TASK, 1, pattern(f, 2, 10));
    const ckpt_call brief = {.size = sizeof brief, .timeout_ms = 500};

    write_task(tasks, TASK, pattern(f, 1, 10));
    proxy_hold(&between);
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->tasks->write, tasks, &(const ckpt_task_checkpoint *){&older},
          1, &brief);
    proxy_release(&between);
    write_task(tasks, TASK, pattern(f, 3, 10));
    assert_last(f, tasks, TASK, pattern(f, 3, 10));
}

const test_case tasks_tests[] = {
    ON_ALL_STORES(each_task_has_its_last_write_or_none),
    ON_ALL_STORES(a_write_is_there_for_another_process_on_return),
    PEER(read_and_answer),
    ON_ALL_STORES(repeated_writes_take_one_request_each_and_no_more_room),
    ON_ALL_STORES(a_manager_needs_a_checkpoint_url_and_opens_without_a_request),
    ON_ALL_STORES(an_unregistered_task_is_refused),
    ON_ALL_STORES(a_refused_write_stores_none_of_its_checkpoints),
    ON_ALL_STORES(any_name_works),
    ON_ALL_STORES(the_limits_are_exact_and_named),
    ON_ALL_STORES(versions_are_apart),
    ON_ALL_STORES(the_write_time_is_now_or_the_hosts_and_orders_nothing),
    ON_ALL_STORES(only_a_started_manager_works_and_stop_keeps_all),
    ON_ALL_STORES(create_and_clear_need_no_start_and_touch_nothing_else),
    ON_ALL_STORES(two_managers_take_turns),
    ON_ALL_STORES(a_declared_single_writer_may_change_too),
    ON_ALL_STORES(threads_share_a_manager_and_even_a_task),
    ON_ALL_STORES(a_thousand_tasks_are_written_and_read_in_parallel),
    ON_ALL_STORES(large_checkpoints_are_read_within_the_memory_budget),
    ON_ALL_STORES(damage_is_never_none_and_a_write_mends_it),
    ON_S3(a_store_that_fails_is_never_none),
    ON_S3(a_late_duplicate_never_replaces_a_newer_write),
    ON_S3(an_unanswered_write_is_of_unknown_outcome),
    END_OF_TESTS,
};
