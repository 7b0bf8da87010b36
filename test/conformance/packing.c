/* Small streams that share an object. */
#include "conformance.h"

#include <string.h>

#include "support/findings.h"

enum { MANY = 100 };

static ckpt_handle *
pack(fixture *f, ckpt_location *location, uint32_t scope, bytes content)
{
    ckpt_stream *stream = open_stream(f, location, scope | CKPT_STATE_PACKED);

    append(stream, content);
    return finish(f, stream, CKPT_NO_WAIT);
}

static const ckpt_place *
place_of(fixture *f, const ckpt_handle *handle, const ckpt_origin *origin)
{
    ckpt_place *place = allocate(f, sizeof *place);

    place->size = sizeof *place;
    SUCCEEDS(ckpt->handle->locate, handle, origin, place);
    return place;
}

static ckpt_completed *
commit_all(fixture *f, ckpt_location *location, ckpt_handle **handles, size_t count)
{
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, handles, count);
    return resolve(f, pointer_of(finalize(f, metadata)));
}

static bytes
nth_state(fixture *f, size_t index)
{
    return pattern(f, index, INLINE_LIMIT + 1 + 997 * index);
}

static ckpt_completed *
save_many(fixture *f, ckpt_location *location, uint32_t scope, ckpt_handle **handles, size_t count)
{
    for (size_t i = 0; i < count; i++)
        handles[i] = pack(f, location, scope, nth_state(f, i));
    return commit_all(f, location, handles, count);
}

typedef struct targets {
    int fds[MANY];
    ckpt_status statuses[MANY];
} targets;

static int
open_target(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)offset;
    *fd = ((targets *)context)->fds[index];
    return 0;
}

static int
close_target(void *context, size_t index, int fd, ckpt_status status)
{
    (void)fd;
    ((targets *)context)->statuses[index] = status;
    return 0;
}

static const targets *
read_all(fixture *f, ckpt_handle **handles, size_t count, const ckpt_origin *origin,
         ckpt_status expected)
{
    targets *files = allocate(f, sizeof *files);
    ckpt_sink sink = {sizeof sink, files, open_target, close_target};

    for (size_t i = 0; i < count; i++) {
        files->fds[i] = temporary_file(f, pattern(f, 0, 0));
        files->statuses[i] = CKPT_CANCELLED;
    }
    FAILS(expected, ckpt->handle->read_into, handles, count, origin, &sink, NULL);
    return files;
}

static void
many_streams_take_few_requests_each_way(fixture *f)
{
    /* Not f->storage, which does the reading below. */
    ckpt_storage *storage = open_job(f, "job", NULL);
    ckpt_location *location = claim(f, storage, 1);
    ckpt_handle *handles[MANY];
    uint64_t before = counters_of(storage).requests;

    /* The streams add up to 6.7 MiB, which makes four packs. */
    ckpt_completed *completed = save_many(f, location, 0, handles, MANY);
    assert_int_equal(count_objects(f, "job/chk-1"), 4 + 2);
    /* With single_writer, each of the two conditional writes takes an extra request to check
     * first. */
    assert_in_range(counters_of(storage).requests - before, 4,
                    4 + 4 + (store_has(f, CONDITIONAL_WRITES) ? 0 : 2));

    before = counters_of(storage).requests;
    const targets *files = read_all(f, handles, MANY, AT_LOCATION(location), CKPT_OK);
    assert_int_equal(counters_of(storage).requests - before, 4);
    for (size_t i = 0; i < MANY; i++) {
        assert_int_equal(files->statuses[i], CKPT_OK);
        assert_same_bytes(file_content(f, files->fds[i]), nth_state(f, i));
    }
    assert_int_equal(ckpt->completed->handle_count(completed), MANY);
    assert_state(f, handle_from_bytes(f, handle_to_bytes(f, handles[57])), AT_CHECKPOINT(completed),
                 nth_state(f, 57));
}

static void
any_choice_of_handles_reads_in_any_order(fixture *f)
{
    static const size_t chosen[] = {29, 3, 4, 3, 0, 28};
    ckpt_handle *handles[30];
    ckpt_handle *some[COUNT(chosen)];
    ckpt_completed *completed = save_many(f, claim(f, f->storage, 1), 0, handles, COUNT(handles));

    for (size_t i = 0; i < COUNT(chosen); i++)
        some[i] = handles[chosen[i]];

    const targets *files = read_all(f, some, COUNT(some), AT_CHECKPOINT(completed), CKPT_OK);
    for (size_t i = 0; i < COUNT(chosen); i++)
        assert_same_bytes(file_content(f, files->fds[i]), nth_state(f, chosen[i]));
}

static void
only_streams_between_the_two_limits_are_packed(fixture *f)
{
    static const size_t sizes[] = {INLINE_LIMIT, INLINE_LIMIT + 1, MIB, MIB + 1, PART_SIZE + 1};
    ckpt_location *location = claim(f, f->storage, 1);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        bytes state = pattern(f, i, sizes[i]);
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_PACKED);

        SUCCEEDS(ckpt->stream->write_file, stream, temporary_file(f, state), 0, state.size, NULL);
        ckpt_handle *handle = finish(f, stream, 0);
        const ckpt_place *place = place_of(f, handle, AT_LOCATION(location));
        assert_int_equal(place->is_packed, sizes[i] > INLINE_LIMIT && sizes[i] <= MIB);
        assert_int_equal(place->url[0] == '\0', sizes[i] <= INLINE_LIMIT);
        assert_state(f, handle, AT_LOCATION(location), state);
    }
}

static void
the_option_and_inline_only_mode_turn_it_off(fixture *f)
{
    static const char *const options[][3] = {{"pack_size", "0"}, {"inline_only", "true"}};

    for (size_t i = 0; i < COUNT(options); i++) {
        ckpt_location *location = claim_next(f, open_job(f, "job", options[i]));
        ckpt_handle *handle = pack(f, location, 0, nth_state(f, 1));

        assert_false(place_of(f, handle, AT_LOCATION(location))->is_packed);
        assert_state(f, handle, AT_LOCATION(location), nth_state(f, 1));
    }
}

static void
a_pack_goes_when_it_is_waited_for_or_its_location_is_freed(fixture *f)
{
    ckpt_location *worker = join_location(f, f->storage, 1);
    ckpt_handle *first = pack(f, worker, 0, nth_state(f, 1));

    pack(f, worker, 0, nth_state(f, 2));
    pack(f, worker, CKPT_STATE_SHARED, nth_state(f, 3));
    assert_int_equal(count_objects(f, "job"), 0);
    SUCCEEDS(ckpt->handle->wait, first, NULL);
    assert_int_equal(count_objects(f, "job"), 1);

    ckpt_handle *later = pack(f, worker, 0, nth_state(f, 4));
    release(f, worker);
    assert_eventually(count_objects(f, "job") == 3);
    assert_state(f, later, AT_LOCATION(join_location(f, f->storage, 1)), nth_state(f, 4));
}

static void
discarding_one_leaves_its_neighbours(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handles[] = {pack(f, location, 0, nth_state(f, 0)),
                              pack(f, location, 0, nth_state(f, 1))};

    SUCCEEDS(ckpt->handle->discard, handles[0], AT_LOCATION(location), NULL);
    ckpt_completed *completed = commit_all(f, location, &handles[1], 1);
    SUCCEEDS(ckpt->handle->discard, handles[0], AT_CHECKPOINT(completed), NULL);
    assert_state(f, handles[1], AT_CHECKPOINT(completed), nth_state(f, 1));
}

static void
a_dispose_aborts_the_open_pack(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handle = pack(f, location, 0, nth_state(f, 1));

    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    FAILS(CKPT_CANCELLED, ckpt->handle->wait, handle, NULL);
    release(f, location);
    assert_nothing_stored(f, "job/chk-1/");
}

static void
a_shared_pack_stays_while_any_of_it_is_referenced(fixture *f)
{
    ckpt_handle *handles[3];

    save_many(f, claim(f, f->storage, 1), CKPT_STATE_SHARED, handles, COUNT(handles));
    let_time_pass(f, 0);
    ckpt_completed *second = commit_all(f, claim(f, f->storage, 2), handles, 1);
    SUCCEEDS(ckpt->completed->retain, second, 1, NULL, NULL);
    assert_state(f, handles[0], AT_CHECKPOINT(second), nth_state(f, 0));

    SUCCEEDS(ckpt->completed->retain, commit_all(f, claim(f, f->storage, 3), NULL, 0), 1, NULL,
             NULL);
    assert_int_equal(count_objects(f, "job/shared"), 0);
}

static void
duplicates_from_one_pack_share_one_copy(fixture *f)
{
    ckpt_handle *handles[5];
    ckpt_completed *first = save_many(f, claim(f, f->storage, 1), 0, handles, COUNT(handles));
    ckpt_location *location = claim(f, f->storage, 2);

    for (size_t i = 0; i < COUNT(handles); i++) {
        SUCCEEDS(ckpt->location->duplicate, location, handles[i], AT_CHECKPOINT(first),
                 i % 2 ? 0 : CKPT_NO_WAIT, NULL, &handles[i]);
        own(f, handles[i]);
    }
    ckpt_completed *second = commit_all(f, location, handles, COUNT(handles));
    dispose_id(f, 1);
    assert_int_equal(count_objects(f, "job/chk-2"), 1 + 2);
    for (size_t i = 0; i < COUNT(handles); i++)
        assert_state(f, handles[i], AT_CHECKPOINT(second), nth_state(f, i));
}

static void
damage_is_laid_at_the_right_handle(fixture *f)
{
    ckpt_handle *handles[4];
    ckpt_completed *completed = save_many(f, claim(f, f->storage, 1), 0, handles, COUNT(handles));
    const ckpt_origin *origin = AT_CHECKPOINT(completed);
    const char *key = state_key(f, "job/chk-1/");
    bytes stored = stored_get(f, key);

    stored.data[place_of(f, handles[2], origin)->offset] ^= 1;
    stored_put(f, key, stored);
    const targets *files = read_all(f, handles, COUNT(handles), origin, CKPT_DAMAGED);
    for (size_t i = 0; i < COUNT(handles); i++)
        assert_int_equal(files->statuses[i], i == 2 ? CKPT_DAMAGED : CKPT_OK);
    assert_unreadable(f, handles[2], origin, CKPT_DAMAGED);

    stored_put(f, key, slice(stored, 0, nth_state(f, 0).size + 1));
    assert_int_equal(read_all(f, handles, 2, origin, CKPT_DAMAGED)->statuses[1], CKPT_DAMAGED);
    stored_delete(f, key);
    read_all(f, handles, COUNT(handles), origin, CKPT_DAMAGED);
    dispose_id(f, 1);
    read_all(f, handles, COUNT(handles), origin, CKPT_NOT_FOUND);
}

typedef struct crowd {
    ckpt_location *location;
    bytes states[RACERS];
    ckpt_handle *handles[RACERS];
} crowd;

static void
pack_in_a_crowd(void *context, size_t index)
{
    crowd *all = context;
    ckpt_stream *stream = NULL;

    ckpt->location->state_stream(all->location, CKPT_STATE_PACKED, &stream, NULL);
    ckpt->stream->write(stream, all->states[index].data, all->states[index].size, NULL, NULL);
    ckpt->stream->finish(stream, index % 4 ? CKPT_NO_WAIT : 0, NULL, &all->handles[index], NULL);
    ckpt->stream->close(stream);
}

static void
threads_pack_side_by_side_within_a_small_budget(fixture *f)
{
    ckpt_storage *storage = open_job(f, "job", OPTIONS("memory_budget", "1MiB"));
    crowd all = {.location = claim(f, storage, 1)};

    for (size_t i = 0; i < RACERS; i++)
        all.states[i] = pattern(f, i, 300 * KIB + i);
    race(pack_in_a_crowd, &all);
    for (size_t i = 0; i < RACERS; i++)
        assert_non_null(own(f, all.handles[i]));

    const targets *files = read_all(f, all.handles, RACERS, AT_LOCATION(all.location), CKPT_OK);
    for (size_t i = 0; i < RACERS; i++)
        assert_same_bytes(file_content(f, files->fds[i]), all.states[i]);
    assert_true(counters_of(storage).peak_buffer_bytes <= MIB);
}

const test_case packing_tests[] = {
    ON_ALL_STORES(many_streams_take_few_requests_each_way),
    ON_ALL_STORES(any_choice_of_handles_reads_in_any_order),
    ON_ALL_STORES(only_streams_between_the_two_limits_are_packed),
    ON_ALL_STORES(the_option_and_inline_only_mode_turn_it_off),
    ON_ALL_STORES(a_pack_goes_when_it_is_waited_for_or_its_location_is_freed),
    ON_ALL_STORES(discarding_one_leaves_its_neighbours),
    ON_ALL_STORES(a_dispose_aborts_the_open_pack),
    ON_ALL_STORES(a_shared_pack_stays_while_any_of_it_is_referenced),
    ON_ALL_STORES(duplicates_from_one_pack_share_one_copy),
    ON_VISIBLE_STORES(damage_is_laid_at_the_right_handle),
    ON_ALL_STORES(threads_pack_side_by_side_within_a_small_budget),
    END_OF_TESTS,
};
