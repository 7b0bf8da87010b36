/* Writing plain objects: create, write, sync, finish and close. */
#include "conformance.h"

#include <string.h>

static const size_t small_and_large[] = {100, PART_SIZE + 1};

static void
an_object_shows_at_finish_and_not_before(fixture *f)
{
    static const size_t sizes[] = {0, 1, BLOCK_SIZE, PART_SIZE, 2 * PART_SIZE + 1};

    for (size_t i = 0; i < COUNT(sizes); i++) {
        const char *key = text(f, "%zu", i);
        bytes content = pattern(f, i, sizes[i]);
        ckpt_output *output = create_object(f, key, i % 2 ? CKPT_OBJECT_EXCLUSIVE : 0);

        append_output(output, content);
        assert_int_equal(ckpt->objects->position(output), content.size);
        assert_no_object(f, key);
        SUCCEEDS(ckpt->objects->finish, output, NULL);
        FAILS(CKPT_INVALID, ckpt->objects->write, output, "x", 1, NULL);
        release(f, output);
        assert_same_bytes(get_object(f, key), content);
        if (f->store != STORE_MEM) {
            assert_same_bytes(stored_get(f, key), content);
            assert_int_equal(stored_keys(f, "").count, i + 1);
        }
    }
}

static void
only_an_exclusive_output_spares_what_is_there(fixture *f)
{
    static const size_t sizes[] = {0, 100, PART_SIZE + 1};

    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        ckpt_status (*publish)(ckpt_output *, const ckpt_call *, ckpt_error **) =
            i % 2 ? ckpt->objects->sync : ckpt->objects->finish;
        ckpt_output *exclusive = create_object(f, "a", CKPT_OBJECT_EXCLUSIVE);
        ckpt_output *replacing = create_object(f, "a", 0);
        bytes content = pattern(f, i, sizes[i / 2]);

        put_object(f, "a", pattern(f, 99, 10));
        append_output(exclusive, content);
        FAILS(CKPT_CONFLICT, publish, exclusive, NULL);
        FAILS(CKPT_CONFLICT, publish, exclusive, NULL);
        release(f, exclusive);
        assert_same_bytes(get_object(f, "a"), pattern(f, 99, 10));

        append_output(replacing, content);
        SUCCEEDS(publish, replacing, NULL);
        assert_same_bytes(get_object(f, "a"), content);
    }
}

typedef struct contest {
    ckpt_output *outputs[RACERS];
    ckpt_status statuses[RACERS];
} contest;

static void
sync_output(void *context, size_t index)
{
    contest *c = context;

    c->statuses[index] = ckpt->objects->sync(c->outputs[index], NULL, NULL);
}

/* Gives the number of racers that succeeded. The stored object must be the content of one of
 * them. */
static size_t
race_to_sync(fixture *f, uint32_t flags)
{
    contest c;
    size_t winners = 0;

    for (size_t i = 0; i < RACERS; i++) {
        c.outputs[i] = create_object(f, "a", flags);
        append_output(c.outputs[i], pattern(f, i, i + 1));
    }
    race(sync_output, &c);
    for (size_t i = 0; i < RACERS; i++) {
        assert_true(c.statuses[i] == CKPT_OK || c.statuses[i] == CKPT_CONFLICT);
        winners += c.statuses[i] == CKPT_OK;
    }

    bytes stored = get_object(f, "a");
    assert_in_range(stored.size, 1, RACERS);
    assert_int_equal(c.statuses[stored.size - 1], CKPT_OK);
    assert_same_bytes(stored, pattern(f, stored.size - 1, stored.size));
    return winners;
}

static void
of_racing_exclusive_outputs_one_wins(fixture *f)
{
    require(f, CONDITIONAL_WRITES);
    assert_int_equal(race_to_sync(f, CKPT_OBJECT_EXCLUSIVE), 1);
}

static void
racing_outputs_that_may_replace_leave_one_whole_object(fixture *f)
{
    assert_true(race_to_sync(f, 0) >= 1);
}

static void
ranges_of_files_mix_with_writes_and_syncs(fixture *f)
{
    static const size_t steps[] = {10, 0, PART_SIZE + 1, 7, PART_SIZE + 3, 5};
    bytes whole = pattern(f, 1, 3 * PART_SIZE);
    int fd = temporary_file(f, whole);
    ckpt_output *output = create_object(f, "a", 0);
    size_t at = 0;

    for (size_t i = 0; i < COUNT(steps); i++) {
        SUCCEEDS(ckpt->objects->write_file, output, fd, at, steps[i], NULL);
        at += steps[i];
        append_output(output, slice(whole, at, i % 2));
        at += i % 2;
        if (i % 2 == 0)
            SUCCEEDS(ckpt->objects->sync, output, NULL);
    }
    SUCCEEDS(ckpt->objects->finish, output, NULL);
    assert_same_bytes(get_object(f, "a"), slice(whole, 0, at));

    output = create_object(f, "b", 0);
    FAILS(CKPT_IO, ckpt->objects->write_file, output, fd, 1, whole.size, NULL);
    FAILS(CKPT_IO, ckpt->objects->finish, output, NULL);
    assert_no_object(f, "b");
}

static void
grow_by_syncs(fixture *f, uint32_t flags)
{
    /* To extend an object below S3's minimum part size, the plugin reads it back. A larger one is
     * copied on the server. */
    static const size_t ends[] = {
        0, 1, 100, PART_SIZE - 1, PART_SIZE, PART_SIZE + 1, 2 * PART_SIZE + 2};
    bytes whole = pattern(f, 1, ends[COUNT(ends) - 1]);
    ckpt_output *output = create_object(f, "a", flags);

    for (size_t i = 0, at = 0; i < COUNT(ends); at = ends[i++]) {
        append_output(output, slice(whole, at, ends[i] - at));
        assert_int_equal(ckpt->objects->position(output), ends[i]);
        if (i > 0)
            assert_int_equal(ckpt->reader->length(open_object(f, "a")), at);
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        assert_same_bytes(get_object(f, "a"), slice(whole, 0, ends[i]));
    }
    release(f, output);
    if (f->store != STORE_MEM)
        assert_int_equal(stored_keys(f, "").count + unfinished_uploads(f, ""), 1);
}

static void
each_sync_publishes_all_so_far(fixture *f)
{
    grow_by_syncs(f, CKPT_OBJECT_EXCLUSIVE);
}

static void
a_declared_single_writer_syncs_too(fixture *f)
{
    f->storage = open_job(f, "job", OPTIONS("single_writer", "true"));
    grow_by_syncs(f, 0);
}

static void
with_nothing_new_sync_finish_and_close_cost_nothing(fixture *f)
{
    for (size_t i = 0; i < COUNT(small_and_large); i++) {
        ckpt_output *output = create_object(f, "a", 0);
        bytes content = pattern(f, i, small_and_large[i]);

        append_output(output, content);
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        uint64_t requests = counters_of(f->storage).requests;
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        append_output(output, (bytes){0});
        SUCCEEDS(ckpt->objects->write_file, output, temporary_file(f, pattern(f, 0, 0)), 0, 0,
                 NULL);
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        SUCCEEDS(ckpt->objects->finish, output, NULL);
        release(f, output);
        assert_int_equal(counters_of(f->storage).requests, requests);
        assert_same_bytes(get_object(f, "a"), content);
    }
}

static void
a_large_object_grows_without_its_bytes_travelling_again(fixture *f)
{
    require(f, PART_COPY);
    require(f, COMPLETE_IF_MATCH);

    ckpt_output *output = create_object(f, "a", 0);

    append_output(output, pattern(f, 1, PART_SIZE));
    SUCCEEDS(ckpt->objects->sync, output, NULL);
    ckpt_counters before = counters_of(f->storage);
    append_output(output, pattern(f, 2, 10));
    SUCCEEDS(ckpt->objects->sync, output, NULL);
    ckpt_counters after = counters_of(f->storage);
    assert_in_range(after.bytes_sent - before.bytes_sent, 10, 16 * KIB);
    assert_in_range(after.bytes_received - before.bytes_received, 0, 16 * KIB);
}

static void
close_drops_only_what_was_not_published(fixture *f)
{
    for (size_t i = 0; i < COUNT(small_and_large); i++) {
        bytes content = pattern(f, i, small_and_large[i]);
        ckpt_output *unpublished = create_object(f, "never", 0);
        ckpt_output *synced = create_object(f, "once", 0);

        append_output(unpublished, content);
        append_output(synced, content);
        SUCCEEDS(ckpt->objects->sync, synced, NULL);
        append_output(synced, content);
        release(f, unpublished);
        release(f, synced);
        assert_eventually(f->store == STORE_MEM ||
                          stored_keys(f, "").count + unfinished_uploads(f, "") == 1);
        assert_no_object(f, "never");
        assert_same_bytes(get_object(f, "once"), content);
    }
}

static void
an_output_whose_object_was_replaced_or_deleted_is_in_conflict(fixture *f)
{
    for (size_t i = 0; i < 2 * COUNT(small_and_large); i++) {
        bool deleted = i % 2;
        bytes content = pattern(f, i, small_and_large[i / 2]);
        ckpt_output *output = create_object(f, "a", 0);

        append_output(output, content);
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        if (deleted)
            SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "a"), NULL);
        else
            put_object(f, "a", pattern(f, 99, content.size));

        /* This write may or may not notice the conflict. The sync must. */
        ckpt->objects->write(output, "x", 1, NULL, NULL);
        FAILS(CKPT_CONFLICT, ckpt->objects->sync, output, NULL);
        assert_true(ckpt->objects->position(output) >= content.size);
        if (deleted)
            assert_no_object(f, "a");
        else
            assert_same_bytes(get_object(f, "a"), pattern(f, 99, content.size));
    }
}

static void
a_declared_single_writer_notices_that_too(fixture *f)
{
    f->storage = open_job(f, "job", OPTIONS("single_writer", "true"));
    an_output_whose_object_was_replaced_or_deleted_is_in_conflict(f);
}

static void
a_cancelled_sync_blocks_writing_until_it_is_repeated(fixture *f)
{
    ckpt_call cancelled = cancelled_call(f);
    bytes whole = pattern(f, 1, 30);

    for (uint32_t flags = 0; flags <= CKPT_OBJECT_EXCLUSIVE; flags++) {
        const char *key = text(f, "%u", flags);
        ckpt_output *output = create_object(f, key, flags);

        for (size_t at = 0; at < whole.size; at += 10) {
            append_output(output, slice(whole, at, 10));
            FAILS(CKPT_CANCELLED, ckpt->objects->sync, output, &cancelled);
            FAILS(CKPT_INVALID, ckpt->objects->write, output, "x", 1, NULL);
            SUCCEEDS(ckpt->objects->sync, output, NULL);
            assert_same_bytes(get_object(f, key), slice(whole, 0, at + 10));
        }
    }
}

static void
an_unanswered_sync_is_settled_by_the_next(fixture *f)
{
    test_proxy between = start_proxy(f);
    const ckpt_call brief = {.size = sizeof brief, .timeout_ms = 500};
    bytes whole = pattern(f, 1, 20);

    f->storage = open_job(f, "job", OPTIONS("endpoint", between.url));
    ckpt_output *output = create_object(f, "a", 0);
    append_output(output, slice(whole, 0, 10));
    SUCCEEDS(ckpt->objects->sync, output, NULL);
    append_output(output, slice(whole, 10, 10));

    proxy_hold(&between);
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->sync, output, &brief);
    proxy_release(&between);
    SUCCEEDS(ckpt->objects->sync, output, NULL);
    assert_same_bytes(stored_get(f, "a"), whole);
}

static void
a_late_duplicate_of_a_sync_never_shortens_the_object(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    enum { PRECONDITION_FAILED = 412 };
    test_proxy between = start_proxy(f);
    bytes whole = pattern(f, 1, 30);
    bytes puts[3];

    f->storage = open_job(f, "job", OPTIONS("endpoint", between.url, "single_writer", "false"));
    ckpt_output *output = create_object(f, "a", 0);
    for (size_t i = 0; i < COUNT(puts); i++) {
        append_output(output, slice(whole, 10 * i, 10));
        SUCCEEDS(ckpt->objects->sync, output, NULL);
        bytes sent = proxy_take_requests(f, &between);
        const uint8_t *put = memmem(sent.data, sent.size, "PUT /", strlen("PUT /"));
        assert_non_null(put);
        puts[i] = slice(sent, (size_t)(put - sent.data), sent.size - (size_t)(put - sent.data));
    }
    for (size_t i = 0; i < COUNT(puts); i++)
        assert_int_equal(proxy_replay(&between, puts[i]), PRECONDITION_FAILED);
    assert_same_bytes(stored_get(f, "a"), whole);
}

const test_case outputs_tests[] = {
    ON_ALL_STORES(an_object_shows_at_finish_and_not_before),
    ON_ALL_STORES(only_an_exclusive_output_spares_what_is_there),
    ON_ALL_STORES(of_racing_exclusive_outputs_one_wins),
    ON_ALL_STORES(racing_outputs_that_may_replace_leave_one_whole_object),
    ON_ALL_STORES(ranges_of_files_mix_with_writes_and_syncs),
    ON_ALL_STORES(each_sync_publishes_all_so_far),
    ON_S3(a_declared_single_writer_syncs_too),
    ON_ALL_STORES(with_nothing_new_sync_finish_and_close_cost_nothing),
    ON_ALL_STORES(a_large_object_grows_without_its_bytes_travelling_again),
    ON_ALL_STORES(close_drops_only_what_was_not_published),
    ON_ALL_STORES(an_output_whose_object_was_replaced_or_deleted_is_in_conflict),
    ON_S3(a_declared_single_writer_notices_that_too),
    ON_ALL_STORES(a_cancelled_sync_blocks_writing_until_it_is_repeated),
    ON_S3(an_unanswered_sync_is_settled_by_the_next),
    ON_S3(a_late_duplicate_of_a_sync_never_shortens_the_object),
    END_OF_TESTS,
};
