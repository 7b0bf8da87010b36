/* State that is written with the option checksum_block, and read by a storage that has none. */
#include "conformance.h"

#include <unistd.h>

#include "support/findings.h"

#define SMALL_BLOCK (16 * KIB)
#define PAGE (4 * KIB)

static ckpt_storage *
open_writer(fixture *f, const char *block)
{
    return open_job(f, "job", OPTIONS("checksum_block", block));
}

/* A checkpoint as a later process finds it. */
static ckpt_completed *
save_and_find(fixture *f, ckpt_storage *writer, int64_t id, bytes state)
{
    return resolve(f, pointer_of(save(f, writer, id, state)));
}

static ckpt_reader *
reader_of(fixture *f, const ckpt_completed *completed)
{
    return open_reader(f, saved_handle(f, completed), AT_CHECKPOINT(completed));
}

static ckpt_completed *
find_with(fixture *f, ckpt_storage *storage, const ckpt_completed *saved)
{
    ckpt_completed *found;

    SUCCEEDS(ckpt->storage->resolve, storage, pointer_of(saved), NULL, &found);
    return own(f, found);
}

/* These give the number of bytes that the fixture's storage fetched for the read. */
static uint64_t
fetched_by_seek(fixture *f, ckpt_reader *reader, bytes state, size_t position, size_t size)
{
    uint64_t before = counters_of(f->storage).bytes_received;

    SUCCEEDS(ckpt->reader->seek, reader, position);
    assert_reads(f, reader, slice(state, position, size));
    return counters_of(f->storage).bytes_received - before;
}

static uint64_t
fetched_by_read_at(fixture *f, ckpt_reader *reader, bytes state, size_t position, size_t size)
{
    uint64_t before = counters_of(f->storage).bytes_received;
    bytes found = {allocate(f, size), 0};

    SUCCEEDS(ckpt->reader->read_at, reader, position, found.data, size, NULL, &found.size);
    assert_same_bytes(found, slice(state, position, size));
    release(f, found.data);
    return counters_of(f->storage).bytes_received - before;
}

/* The handle's bytes open against `origin`, have blocks of `block` bytes, and hold `state`. */
static void
assert_blocks(fixture *f, ckpt_handle *written, const ckpt_origin *origin, bytes state,
              size_t block)
{
    bytes stored = handle_to_bytes(f, written);
    ckpt_handle *handle = handle_from_bytes(f, stored);
    ckpt_reader *reader = open_reader(f, handle, origin);

    assert_same_bytes(handle_to_bytes(f, handle), stored);
    assert_int_equal(fetched_by_read_at(f, reader, state, 1, 1), block);
    assert_int_equal(fetched_by_seek(f, reader, state, state.size - 1, 1),
                     (state.size - 1) % block + 1);
    release(f, reader);
    assert_state(f, handle, origin, state);
    SUCCEEDS(ckpt->handle->read_into, &handle, 1, origin, &checking_sink, NULL);
}

/* The manifest's own CRCs are right, which is all that retention, copies and `verify` use. */
static void
assert_manifest_passes(fixture *f, const ckpt_completed *completed, size_t count)
{
    assert_int_equal(ckpt->completed->handle_count(completed), count);
    for (size_t i = 0; i < count; i++) {
        ckpt_handle *handle;

        SUCCEEDS(ckpt->completed->handle_at, completed, i, &handle);
        own(f, handle);
        SUCCEEDS(ckpt->handle->read_into, &handle, 1, AT_CHECKPOINT(completed), &checking_sink,
                 NULL);
    }
}

static void
random_reads_fetch_only_the_blocks_that_they_touch(fixture *f)
{
    bytes state = pattern(f, 1, PART_SIZE + MIB);
    ckpt_reader *reader = reader_of(f, save_and_find(f, open_writer(f, "16KiB"), 1, state));

    for (size_t i = 1; i <= 40; i++) {
        size_t position = i * 1234567 % (state.size - PAGE);
        size_t blocks = (position + PAGE - 1) / SMALL_BLOCK - position / SMALL_BLOCK + 1;

        assert_int_equal(
            (i <= 20 ? fetched_by_seek : fetched_by_read_at)(f, reader, state, position, PAGE),
            blocks * SMALL_BLOCK);
    }
    assert_int_equal(fetched_by_seek(f, reader, state, 0, PAGE), SMALL_BLOCK);
    assert_int_equal(fetched_by_seek(f, reader, state, PART_SIZE - 1, 2), 2 * SMALL_BLOCK);
    assert_int_equal(fetched_by_read_at(f, reader, state, MIB - 1, 2 * MIB), 2 * MIB + SMALL_BLOCK);
}

static uint64_t
requests_to_read_on(fixture *f, const ckpt_completed *completed, bytes state, size_t start,
                    size_t skip)
{
    ckpt_reader *reader = reader_of(f, completed);
    uint64_t before = counters_of(f->storage).requests;
    uint8_t page[PAGE];

    for (size_t at = start, count; at + PAGE <= state.size; at += PAGE + skip) {
        SUCCEEDS(ckpt->reader->seek, reader, at);
        SUCCEEDS(ckpt->reader->read, reader, page, PAGE, NULL, &count);
        assert_same_bytes((bytes){page, count}, slice(state, at, PAGE));
    }
    release(f, reader);
    return counters_of(f->storage).requests - before;
}

static void
a_sequential_read_takes_no_more_requests(fixture *f)
{
    ckpt_storage *reading = open_job(f, "job", OPTIONS("hedge", "false"));
    bytes state = pattern(f, 1, 9 * MIB);
    ckpt_completed *usual = find_with(f, reading, save(f, f->storage, 1, state));
    ckpt_completed *small = find_with(f, reading, save(f, open_writer(f, "4KiB"), 2, state));

    f->storage = reading;
    assert_int_equal(requests_to_read_on(f, usual, state, 0, 0), 9);
    assert_int_equal(requests_to_read_on(f, small, state, 0, 0), 9);
    assert_int_equal(requests_to_read_on(f, small, state, 0, 1000), 9);
    assert_in_range(requests_to_read_on(f, small, state, MIB + PAGE, 0), 1,
                    requests_to_read_on(f, usual, state, MIB + PAGE, 0));
}

static void
a_flipped_bit_fails_the_reads_of_its_block_alone(fixture *f)
{
    bytes state = pattern(f, 1, 2 * MIB + 100);
    ckpt_completed *completed = save_and_find(f, open_writer(f, "16KiB"), 1, state);
    const char *key = state_key(f, "job/chk-1/");
    size_t block = MIB + 3 * SMALL_BLOCK;
    size_t start = block + PAGE;
    const size_t flips[] = {block, start - 1, start + 9, start + PAGE, block + SMALL_BLOCK - 1};
    ckpt_handle *listed;

    SUCCEEDS(ckpt->completed->handle_at, completed, 0, &listed);
    own(f, listed);
    for (size_t i = 0; i < COUNT(flips); i++) {
        ckpt_reader *reader = reader_of(f, completed);
        ckpt_handle *handles[] = {saved_handle(f, completed), listed};
        uint8_t page[PAGE] = {0};
        size_t count;

        state.data[flips[i]] ^= 1;
        stored_put(f, key, state);
        state.data[flips[i]] ^= 1;

        FAILS(CKPT_DAMAGED, ckpt->reader->read_at, reader, start, page, PAGE, NULL, &count);
        SUCCEEDS(ckpt->reader->seek, reader, start);
        FAILS(CKPT_DAMAGED, ckpt->reader->read, reader, page, PAGE, NULL, &count);
        assert_memory_equal(page, (uint8_t[PAGE]){0}, PAGE);
        assert_int_equal(fetched_by_seek(f, reader, state, block - PAGE, PAGE), SMALL_BLOCK);
        assert_int_equal(fetched_by_read_at(f, reader, state, block + SMALL_BLOCK, PAGE),
                         SMALL_BLOCK);
        for (size_t j = 0; j < COUNT(handles); j++)
            FAILS(CKPT_DAMAGED, ckpt->handle->read_into, &handles[j], 1, AT_CHECKPOINT(completed),
                  &checking_sink, NULL);
        release(f, reader);
    }
}

static void
each_size_holds_for_writes_and_files_in_one_stream(fixture *f)
{
    static const size_t sizes[] = {4 * KIB, 64 * KIB, 512 * KIB, MIB};
    bytes state = pattern(f, 1, 2 * PART_SIZE + 70001);
    int fd = temporary_file(f, state);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ckpt_location *location = claim_next(f, open_writer(f, text(f, "%zu", sizes[i])));
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
        size_t head = i % 2 ? 0 : 5001;
        size_t tail = i < 2 ? 0 : 77;
        const void *early;
        size_t early_size;

        append(stream, slice(state, 0, head));
        SUCCEEDS(ckpt->stream->write_file, stream, fd, head, state.size - head - tail, NULL);
        append(stream, slice(state, state.size - tail, tail));

        ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
        SUCCEEDS(ckpt->handle->to_bytes, handle, CKPT_BYTES_EARLY, NULL, &early, &early_size);

        ckpt_handle *decoded = handle_from_bytes(f, copy_bytes(f, early, early_size));
        ckpt_completed *found = resolve(f, pointer_of(commit(f, location, NULL, handle)));
        assert_blocks(f, decoded, AT_CHECKPOINT(found), state, sizes[i]);
        assert_manifest_passes(f, found, 1);
    }
}

static void
packed_streams_have_small_blocks(fixture *f)
{
    enum { STREAMS = 3 };
    static const size_t sizes[STREAMS] = {INLINE_LIMIT + 1, 100001, MIB};
    ckpt_location *location = claim(f, open_writer(f, "16KiB"), 1);
    ckpt_metadata *metadata = open_metadata(f, location);
    ckpt_handle *handles[STREAMS];

    for (size_t i = 0; i < STREAMS; i++) {
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE | CKPT_STATE_PACKED);

        append(stream, pattern(f, i, sizes[i]));
        handles[i] = finish(f, stream, CKPT_NO_WAIT);
    }
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, handles, STREAMS);

    ckpt_completed *found = resolve(f, pointer_of(finalize(f, metadata)));
    ckpt_counters before = counters_of(f->storage);
    SUCCEEDS(ckpt->handle->read_into, handles, STREAMS, AT_CHECKPOINT(found), &checking_sink, NULL);
    assert_int_equal(counters_of(f->storage).bytes_received - before.bytes_received,
                     sizes[0] + sizes[1] + sizes[2]);
    assert_manifest_passes(f, found, STREAMS);

    ckpt_location *next = claim(f, f->storage, 2);
    for (size_t i = 0; i < STREAMS; i++) {
        bytes state = pattern(f, i, sizes[i]);
        ckpt_handle *copy;

        assert_blocks(f, handles[i], AT_CHECKPOINT(found), state, SMALL_BLOCK);
        SUCCEEDS(ckpt->location->duplicate, next, handles[i], AT_CHECKPOINT(found), 0, NULL, &copy);
        assert_blocks(f, own(f, copy), AT_LOCATION(next), state, SMALL_BLOCK);
    }
}

static void
a_file_is_compared_with_every_small_block(fixture *f)
{
    bytes state = pattern(f, 1, 2 * MIB + 70001);
    ckpt_handle *handle = saved_handle(f, save(f, open_writer(f, "16KiB"), 1, state));
    const size_t flips[] = {SMALL_BLOCK, MIB + 5 * SMALL_BLOCK, state.size - 1};
    int is_equal;

    SUCCEEDS(ckpt->handle->compare, handle, temporary_file(f, state), 0, NULL, &is_equal);
    assert_true(is_equal);
    for (size_t i = 0; i < COUNT(flips); i++) {
        state.data[flips[i]] ^= 1;
        SUCCEEDS(ckpt->handle->compare, handle, temporary_file(f, state), 0, NULL, &is_equal);
        assert_false(is_equal);
        state.data[flips[i]] ^= 1;
    }
}

static void
task_owned_state_has_small_blocks(fixture *f)
{
    bytes state = pattern(f, 1, 100001);
    ckpt_stream *stream = open_task_owned(f, open_writer(f, "16KiB"));

    append(stream, state);
    assert_blocks(f, finish(f, stream, 0), AT_JOB(f->storage), state, SMALL_BLOCK);
}

static void
duplicates_and_copies_keep_the_block_size_of_their_source(fixture *f)
{
    bytes state = pattern(f, 1, 2 * MIB + 100);
    ckpt_completed *saved = save(f, open_writer(f, "16KiB"), 1, state);
    ckpt_storage *other = open_writer(f, "64KiB");
    ckpt_completed *sources[] = {saved, find_with(f, other, saved)};
    ckpt_location *location = claim(f, other, 2);
    ckpt_handle *twin;

    SUCCEEDS(ckpt->location->duplicate, location, saved_handle(f, saved), AT_CHECKPOINT(saved), 0,
             NULL, &twin);

    ckpt_completed *found = resolve(f, pointer_of(commit(f, location, NULL, own(f, twin))));
    assert_blocks(f, saved_handle(f, found), AT_CHECKPOINT(found), state, SMALL_BLOCK);
    assert_manifest_passes(f, found, 1);

    /* The second call finds the first one's copy, and must know it for the same checkpoint. */
    for (size_t i = 0; i < COUNT(sources); i++) {
        ckpt_completed *copy;

        SUCCEEDS(ckpt->completed->copy, sources[i], url_of(f, "copy"), 0, NULL, &copy);
        found = resolve(f, pointer_of(own(f, copy)));
        assert_blocks(f, saved_handle(f, found), AT_CHECKPOINT(found), state, SMALL_BLOCK);
    }
}

/* Storing an object again makes it newer than its commit, so that retention reads it. */
static void
retention_judges_rewritten_state_by_its_bytes(fixture *f)
{
    ckpt_storage *writer = open_writer(f, "4KiB");
    bytes state = pattern(f, 1, MIB + 5000);
    const ckpt_retention keep_one = {.size = sizeof keep_one, .count = 1};

    for (int64_t id = 1; id <= 3; id++)
        save(f, writer, id, state);

    /* Some stores date in whole seconds, and only a later date shows a rewrite. */
    let_time_pass(f, 0);
    stored_put(f, state_key(f, "job/chk-2/"), state);
    state.data[MIB + 1] ^= 1;
    stored_put(f, state_key(f, "job/chk-3/"), state);

    SUCCEEDS(ckpt->storage->retain, f->storage, &keep_one, NULL);
    assert_ids(f, "2 3");
}

static void
only_powers_of_two_from_4_kib_to_1_mib_are_taken(fixture *f)
{
    static const char *const wrong[] = {"0", "2KiB", "4095", "24KiB", "2MiB", "small", ""};

    for (size_t i = 0; i < COUNT(wrong); i++) {
        ckpt_config config = job_config(f, "job", OPTIONS("checksum_block", wrong[i]));
        ckpt_storage *storage;

        assert_contains(FAILS(CKPT_INVALID, ckpt->storage->open, &config, &storage),
                        "must be a power of two from 4KiB to 1MiB");
    }
    assert_int_equal(ckpt->storage->checksum_block(f->storage), MIB);
    for (size_t size = 4 * KIB; size <= MIB; size *= 2)
        assert_int_equal(ckpt->storage->checksum_block(open_writer(f, text(f, "%zu", size))), size);
}

static void
state_with_too_many_blocks_is_refused_before_it_is_sent(fixture *f)
{
    const uint64_t length = UINT64_C(250000000) * PAGE;
    ckpt_storage *writer = open_writer(f, "4KiB");
    ckpt_stream *stream = open_stream(f, claim(f, writer, 1), CKPT_STATE_EXCLUSIVE);
    int fd = temporary_file(f, pattern(f, 1, 1));
    uint64_t sent = counters_of(writer).bytes_sent;

    assert_int_equal(ftruncate(fd, (off_t)length), 0);
    append(stream, pattern(f, 1, 1));
    assert_contains(FAILS(CKPT_TOO_LARGE, ckpt->stream->write_file, stream, fd, 0, length, NULL),
                    "raise checksum_block");
    assert_int_equal(counters_of(writer).bytes_sent, sent);
}

const test_case small_blocks_tests[] = {
    ON_ALL_STORES(random_reads_fetch_only_the_blocks_that_they_touch),
    ON_S3(a_sequential_read_takes_no_more_requests),
    ON_VISIBLE_STORES(a_flipped_bit_fails_the_reads_of_its_block_alone),
    ON_ALL_STORES(each_size_holds_for_writes_and_files_in_one_stream),
    ON_ALL_STORES(packed_streams_have_small_blocks),
    ON_ALL_STORES(a_file_is_compared_with_every_small_block),
    ON_ALL_STORES(task_owned_state_has_small_blocks),
    ON_ALL_STORES(duplicates_and_copies_keep_the_block_size_of_their_source),
    ON_VISIBLE_STORES(retention_judges_rewritten_state_by_its_bytes),
    ON_ALL_STORES(only_powers_of_two_from_4_kib_to_1_mib_are_taken),
    ON_ALL_STORES(state_with_too_many_blocks_is_refused_before_it_is_sent),
    END_OF_TESTS,
};
