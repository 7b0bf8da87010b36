/* Many callers at once: one winner for an id, and objects that are safe to share. */
#include "conformance.h"

typedef struct contender {
    ckpt_storage *storage;
    bytes state;
    int64_t id;
    ckpt_status status;
} contender;

/* Every two contenders share a storage, so that they race both within one and between several. */
static contender *
line_up(fixture *f)
{
    contender *contenders = allocate(f, RACERS * sizeof *contenders);

    for (size_t i = 0; i < RACERS; i++) {
        contenders[i].storage = i % 2 == 0 ? open_job(f, "job", NULL) : contenders[i - 1].storage;
        contenders[i].state = small_state(f, i);
    }
    return contenders;
}

/* After a failure, calls dispose_on_failure() as a host would: on the location or, if the claim
 * failed, on a worker's view of it. */
static void
save_id(void *context, size_t index)
{
    contender *c = (contender *)context + index;
    ckpt_location *location = NULL;

    c->status = ckpt->storage->checkpoint_location(c->storage, c->id, NULL, &location, NULL);
    if (c->status == CKPT_OK)
        c->status = try_save(location, c->state);
    else
        ckpt->storage->location_from_reference(c->storage, c->id, NULL, 0, &location, NULL);
    if (c->status != CKPT_OK)
        ckpt->location->dispose_on_failure(location, NULL, NULL);
    ckpt->location->free(location);
}

static void
assert_one_winner(fixture *f, contender *contenders, int64_t id)
{
    size_t winners = 0;

    for (size_t i = 0; i < RACERS; i++)
        contenders[i].id = id;
    race(save_id, contenders);

    for (size_t i = 0; i < RACERS; i++) {
        if (contenders[i].status == CKPT_OK) {
            winners++;
            assert_restores(f, latest(f, NULL), contenders[i].state);
        } else {
            assert_int_equal(contenders[i].status, CKPT_CONFLICT);
        }
    }
    assert_int_equal(winners, 1);
}

static void
of_16_racers_for_one_id_one_wins_and_stays_intact(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    contender *contenders = line_up(f);

    for (int64_t id = 1; id <= 3; id++)
        assert_one_winner(f, contenders, id);
}

static void
of_16_racers_for_a_disposed_id_one_wins(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    contender *contenders = line_up(f);

    save(f, f->storage, 1, small_state(f, RACERS));
    for (int round = 0; round < 3; round++) {
        dispose_id(f, 1);
        assert_one_winner(f, contenders, 1);
    }
}

static void
save_next(void *context, size_t index)
{
    contender *c = (contender *)context + index;
    ckpt_location *location = NULL;

    c->status = ckpt->storage->next_location(c->storage, NULL, &location, NULL);
    if (c->status == CKPT_OK) {
        c->id = ckpt->location->id(location);
        c->status = try_save(location, c->state);
    }
    ckpt->location->free(location);
}

static void
all_16_racers_for_the_next_id_succeed(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    contender *contenders = line_up(f);

    race(save_next, contenders);

    for (size_t i = 0; i < RACERS; i++) {
        assert_int_equal(contenders[i].status, CKPT_OK);
        const char *pointer = text(f, "%s/job/chk-%jd", f->root, (intmax_t)contenders[i].id);
        assert_restores(f, resolve(f, pointer), contenders[i].state);
    }
    assert_int_equal(list_checkpoints(f, NULL)->count, RACERS);
}

typedef struct shared_work {
    ckpt_location *location;
    bytes states[RACERS];
    ckpt_handle *handles[RACERS];
    ckpt_metadata *metadata[RACERS];
    ckpt_status statuses[RACERS];
} shared_work;

static void
write_own_state(void *context, size_t index)
{
    shared_work *work = context;
    bytes state = work->states[index];
    ckpt_stream *stream = NULL;

    ckpt_status status = ckpt->location->state_stream(work->location, 0, &stream, NULL);
    if (status == CKPT_OK)
        status = ckpt->stream->write(stream, state.data, state.size, NULL, NULL);
    if (status == CKPT_OK)
        status = ckpt->stream->finish(stream, CKPT_NO_WAIT, NULL, &work->handles[index], NULL);
    ckpt->stream->close(stream);
    work->statuses[index] = status;
}

static void
threads_share_one_location_and_a_small_budget(fixture *f)
{
    ckpt_storage *storage = open_job(f, "job", OPTIONS("memory_budget", "6MiB"));
    shared_work work = {.location = claim(f, storage, 1)};

    for (size_t i = 0; i < RACERS; i++)
        work.states[i] = pattern(f, i, i % 8 == 0 ? PART_SIZE + 1 : i * 100 * KIB);
    race(write_own_state, &work);

    for (size_t i = 0; i < RACERS; i++) {
        assert_int_equal(work.statuses[i], CKPT_OK);
        assert_state(f, own(f, work.handles[i]), AT_LOCATION(work.location), work.states[i]);
    }
    assert_in_range(counters_of(storage).peak_buffer_bytes, 1, 6 * MIB);
}

static void
check_first_handle(void *context, size_t index)
{
    shared_work *work = context;

    work->statuses[index] = ckpt->handle->read_into(work->handles, 1, AT_LOCATION(work->location),
                                                    &checking_sink, NULL, NULL);
}

static void
threads_share_one_handle_that_is_still_uploading(fixture *f)
{
    shared_work work = {.location = claim(f, f->storage, 1), .states = {pattern(f, 1, 2 * MIB)}};

    write_own_state(&work, 0);
    assert_non_null(own(f, work.handles[0]));
    race(check_first_handle, &work);
    for (size_t i = 0; i < RACERS; i++)
        assert_int_equal(work.statuses[i], CKPT_OK);
}

static void
start_metadata(void *context, size_t index)
{
    shared_work *work = context;

    work->statuses[index] =
        ckpt->location->metadata_stream(work->location, &work->metadata[index], NULL);
}

static void
of_16_racers_for_the_metadata_stream_one_wins(fixture *f)
{
    shared_work work = {.location = claim(f, f->storage, 1)};
    size_t winners = 0;

    race(start_metadata, &work);
    for (size_t i = 0; i < RACERS; i++) {
        bool won = own(f, work.metadata[i]) != NULL;

        assert_int_equal(work.statuses[i], won ? CKPT_OK : CKPT_CONFLICT);
        winners += won;
    }
    assert_int_equal(winners, 1);
}

const test_case races_tests[] = {
    ON_ALL_STORES(of_16_racers_for_one_id_one_wins_and_stays_intact),
    ON_ALL_STORES(of_16_racers_for_a_disposed_id_one_wins),
    ON_ALL_STORES(all_16_racers_for_the_next_id_succeed),
    ON_ALL_STORES(threads_share_one_location_and_a_small_budget),
    ON_ALL_STORES(threads_share_one_handle_that_is_still_uploading),
    ON_ALL_STORES(of_16_racers_for_the_metadata_stream_one_wins),
    END_OF_TESTS,
};
