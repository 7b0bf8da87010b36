/* Metadata of many parts, and streams that come near the limit on parts. */
#include "conformance.h"

/* With max_parts at 4, the parts are 1, 1, 2 and 4 times part_size. */
#define FOUR_PARTS (8 * PART_SIZE)

static void
metadata_of_200_mib_appears_at_once_within_the_budget(fixture *f)
{
    enum { PIECES = 25 };
    ckpt_storage *storage = open_job(f, "job", OPTIONS("memory_budget", "16MiB"));
    ckpt_metadata *metadata = open_metadata(f, claim(f, storage, 1));
    bytes source = pattern(f, 1, 8 * MIB + PIECES);
    ckpt_handle *handle = NULL;

    for (size_t i = 0; i < PIECES; i++)
        append_metadata(metadata, slice(source, i, 8 * MIB));
    SUCCEEDS(ckpt->metadata->sync, metadata, NULL);
    assert_false(is_stored(f, "job/chk-1/_metadata"));
    finalize(f, metadata);
    assert_in_range(counters_of(storage).peak_buffer_bytes, 1, 16 * MIB);
    assert_int_equal(stored_keys(f, "job/chk-1/").count, 2);
    assert_int_equal(unfinished_uploads(f, ""), 0);

    ckpt_completed *completed = latest(f, NULL);
    SUCCEEDS(ckpt->completed->metadata, completed, &handle);
    ckpt_reader *reader = open_reader(f, own(f, handle), AT_CHECKPOINT(completed));
    assert_int_equal(ckpt->reader->length(reader), 200 * MIB);
    for (size_t i = 0; i < PIECES; i++)
        assert_reads(f, reader, slice(source, i, 8 * MIB));
}

static void
closing_large_metadata_aborts_its_upload_and_spares_the_next(fixture *f)
{
    require(f, COMPLETE_IF_NONE_MATCH);

    /* Metadata of up to half the budget may go in one request. */
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("memory_budget", "10MiB")), 1);
    ckpt_metadata *metadata = open_metadata(f, location);

    append_metadata(metadata, pattern(f, 1, 2 * PART_SIZE + 1));
    SUCCEEDS(ckpt->metadata->sync, metadata, NULL);
    assert_int_equal(unfinished_uploads(f, "job/chk-1/"), 1);
    release(f, metadata);

    metadata = open_metadata(f, location);
    append_metadata(metadata, pattern(f, 2, PART_SIZE + 1));
    finalize(f, metadata);
    assert_same_bytes(read_metadata(f, latest(f, NULL)), pattern(f, 2, PART_SIZE + 1));
    assert_eventually(unfinished_uploads(f, "") == 0 && stored_keys(f, "job/chk-1/").count == 2);
}

enum { WRITERS = 4 };

typedef struct finalize_race {
    ckpt_metadata *metadata[WRITERS];
    ckpt_status statuses[WRITERS];
} finalize_race;

static void
finalize_own(void *context, size_t index)
{
    finalize_race *work = context;

    if (index < WRITERS)
        work->statuses[index] = ckpt->metadata->finalize(work->metadata[index], NULL, NULL, NULL);
}

/* Each writer believes that it holds the location, since the claim before its own was lost. */
static void
of_racing_writers_of_large_metadata_one_wins_whole(fixture *f)
{
    require(f, CONDITIONAL_WRITES);

    finalize_race work;

    for (size_t i = 0; i < WRITERS; i++) {
        if (i > 0)
            stored_delete(f, "job/_claims/1");
        work.metadata[i] = open_metadata(f, claim(f, open_job(f, "job", NULL), 1));
        append_metadata(work.metadata[i], pattern(f, i, PART_SIZE + 1));
        SUCCEEDS(ckpt->metadata->sync, work.metadata[i], NULL);
    }
    race(finalize_own, &work);

    for (size_t i = 0; i < WRITERS; i++) {
        assert_int_equal(work.statuses[i], i == WRITERS - 1 ? CKPT_OK : CKPT_CONFLICT);
        release(f, work.metadata[i]);
    }
    assert_eventually(unfinished_uploads(f, "") == 0);
    assert_same_bytes(read_metadata(f, latest(f, NULL)), pattern(f, WRITERS - 1, PART_SIZE + 1));
}

static ckpt_storage *
open_with_four_parts(fixture *f)
{
    return open_job(f, "job", OPTIONS("max_parts", "4", "memory_budget", "8MiB"));
}

static ckpt_stream *
write_in_pieces(fixture *f, ckpt_location *location, bytes state)
{
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

    for (size_t at = 0; at < state.size; at += MIB)
        append(stream, slice(state, at, MIB));
    return stream;
}

static void
parts_grow_so_that_a_stream_of_unknown_length_fits(fixture *f)
{
    ckpt_storage *storage = open_with_four_parts(f);
    ckpt_location *location = claim(f, storage, 1);
    bytes state = pattern(f, 1, FOUR_PARTS);
    ckpt_handle *handle = finish(f, write_in_pieces(f, location, state), 0);

    assert_in_range(counters_of(storage).peak_buffer_bytes, 1, 8 * MIB);
    assert_state(f, handle, AT_LOCATION(location), state);
}

static void
one_byte_past_the_last_part_fails_the_write_and_aborts_the_upload(fixture *f)
{
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("max_parts", "2")), 1);
    ckpt_stream *stream = write_in_pieces(f, location, pattern(f, 1, 3 * PART_SIZE));

    SUCCEEDS(ckpt->stream->sync, stream, NULL);
    assert_contains(FAILS(CKPT_TOO_LARGE, ckpt->stream->write, stream, "x", 1, NULL), "max_parts");
    if (f->store != STORE_MEM)
        assert_eventually(unfinished_uploads(f, "") + stored_keys(f, "job/chk-1/").count == 0);
}

static void
what_cannot_fit_is_refused_before_any_of_it_is_sent(fixture *f)
{
    ckpt_storage *storage = open_with_four_parts(f);
    ckpt_location *location = claim(f, storage, 1);
    ckpt_stream *written = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
    ckpt_stream *from_file = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
    ckpt_metadata *metadata = open_metadata(f, location);
    bytes state = {allocate(f, FOUR_PARTS + 1), FOUR_PARTS + 1};
    uint64_t requests = counters_of(storage).requests;

    append(written, slice(state, 0, 1));
    FAILS(CKPT_TOO_LARGE, ckpt->stream->write, written, state.data, FOUR_PARTS, NULL);
    FAILS(CKPT_TOO_LARGE, ckpt->stream->write_file, from_file, temporary_file(f, state), 0,
          state.size, NULL);
    FAILS(CKPT_TOO_LARGE, ckpt->metadata->write, metadata, state.data, state.size, NULL);
    FAILS(CKPT_TOO_LARGE, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_int_equal(counters_of(storage).requests, requests);
}

const test_case large_tests[] = {
    ON_VISIBLE_STORES(metadata_of_200_mib_appears_at_once_within_the_budget),
    ON_VISIBLE_STORES(closing_large_metadata_aborts_its_upload_and_spares_the_next),
    ON_VISIBLE_STORES(of_racing_writers_of_large_metadata_one_wins_whole),
    ON_ALL_STORES(parts_grow_so_that_a_stream_of_unknown_length_fits),
    ON_ALL_STORES(one_byte_past_the_last_part_fails_the_write_and_aborts_the_upload),
    ON_ALL_STORES(what_cannot_fit_is_refused_before_any_of_it_is_sent),
    END_OF_TESTS,
};
