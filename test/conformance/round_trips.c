/* State comes back as it was written, at each size where the plugin changes its method. */
#include "conformance.h"

#include <unistd.h>

static const size_t boundary_sizes[] = {
    // clang-format off
    1,
    INLINE_LIMIT - 1,  INLINE_LIMIT,  INLINE_LIMIT + 1,
    BLOCK_SIZE - 1,    BLOCK_SIZE,    BLOCK_SIZE + 1,
    PART_SIZE - 1,     PART_SIZE,     PART_SIZE + 1,
    2 * PART_SIZE - 1, 2 * PART_SIZE, 2 * PART_SIZE + 1,
    3 * PART_SIZE + 12345,
    // clang-format on
};

/* An odd offset, so that file ranges are not aligned with blocks or pages. */
enum { FILE_OFFSET = 777 };

/* Write each size, commit them all, and read them back through another storage. */
static void
round_trip_boundaries(fixture *f, bool from_file, uint32_t finish_flags)
{
    bytes source = pattern(f, 1, 4 * PART_SIZE);
    int fd = temporary_file(f, source);
    ckpt_location *location = claim(f, open_job(f, "job", NULL), 1);
    ckpt_handle *handles[COUNT(boundary_sizes)];

    for (size_t i = 0; i < COUNT(handles); i++) {
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
        size_t size = boundary_sizes[i];

        if (from_file)
            SUCCEEDS(ckpt->stream->write_file, stream, fd, FILE_OFFSET + i, size, NULL);
        else
            append(stream, slice(source, FILE_OFFSET + i, size));
        assert_int_equal(ckpt->stream->position(stream), size);
        handles[i] = finish(f, stream, finish_flags);
        assert_int_equal(ckpt->handle->length(handles[i]), size);
    }
    ckpt_metadata *metadata = open_metadata(f, location);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, handles, COUNT(handles));
    finalize(f, metadata);

    ckpt_completed *completed = latest(f, NULL);
    for (size_t i = 0; i < COUNT(handles); i++)
        assert_state(f, handle_from_bytes(f, handle_to_bytes(f, handles[i])),
                     AT_CHECKPOINT(completed), slice(source, FILE_OFFSET + i, boundary_sizes[i]));
}

static void
writes_round_trip_at_every_boundary(fixture *f)
{
    round_trip_boundaries(f, false, 0);
}

static void
file_ranges_round_trip_at_every_boundary(fixture *f)
{
    round_trip_boundaries(f, true, 0);
}

static void
background_writes_round_trip_at_every_boundary(fixture *f)
{
    round_trip_boundaries(f, false, CKPT_NO_WAIT);
}

static void
background_file_ranges_round_trip_at_every_boundary(fixture *f)
{
    round_trip_boundaries(f, true, CKPT_NO_WAIT);
}

static void
writes_and_file_ranges_mix_in_one_stream(fixture *f)
{
    /* The pieces of each stream come from memory and from the file in turn. */
    static const size_t mixes[][5] = {
        {3, 4, 5},
        {INLINE_LIMIT - 1, 1},
        {INLINE_LIMIT, 1},
        {0, INLINE_LIMIT, 1},
        {BLOCK_SIZE - 1, 2, BLOCK_SIZE - 1, BLOCK_SIZE},
        {PART_SIZE - 1, 1, 1},
        {0, PART_SIZE, 1},
        {1, 2 * PART_SIZE, 1},
        {PART_SIZE + 7, 9, MIB, PART_SIZE, 100},
    };
    bytes source = pattern(f, 1, 3 * PART_SIZE);
    int fd = temporary_file(f, source);
    ckpt_location *location = claim(f, f->storage, 1);

    for (size_t mix = 0; mix < COUNT(mixes); mix++) {
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
        size_t written = 0;

        for (size_t piece = 0; piece < COUNT(mixes[mix]); piece++) {
            size_t size = mixes[mix][piece];
            if (piece % 2 == 0)
                append(stream, slice(source, written, size));
            else
                SUCCEEDS(ckpt->stream->write_file, stream, fd, written, size, NULL);
            written += size;
            assert_int_equal(ckpt->stream->position(stream), written);
        }
        assert_state(f, finish(f, stream, 0), AT_LOCATION(location), slice(source, 0, written));
    }
}

static void
many_small_writes_with_flushes_round_trip(fixture *f)
{
    enum { RECORD = 4099, RECORDS = 1500 };
    bytes state = pattern(f, 1, (size_t)RECORD * RECORDS);
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_SHARED);

    for (size_t i = 0; i < RECORDS; i++) {
        append(stream, slice(state, i * RECORD, RECORD));
        SUCCEEDS(ckpt->stream->flush, stream);
        if (i % 100 == 0)
            SUCCEEDS(ckpt->stream->sync, stream, NULL);
    }
    assert_state(f, finish(f, stream, 0), AT_LOCATION(location), state);
}

static void
a_file_may_be_closed_at_once_and_keeps_its_position(fixture *f)
{
    bytes state = pattern(f, 1, 2 * PART_SIZE + 1);
    int fd = temporary_file(f, state);
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

    assert_int_equal(lseek(fd, FILE_OFFSET, SEEK_SET), FILE_OFFSET);
    int borrowed = dup(fd);
    SUCCEEDS(ckpt->stream->write_file, stream, borrowed, 0, state.size, NULL);
    assert_int_equal(close(borrowed), 0);

    assert_state(f, finish(f, stream, CKPT_NO_WAIT), AT_LOCATION(location), state);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), FILE_OFFSET);
}

static void
every_upload_checksum_round_trips(fixture *f)
{
    static const char *const checksums[] = {"crc32c", "md5", "none"};
    bytes state = pattern(f, 1, PART_SIZE + 1);

    for (size_t i = 0; i < COUNT(checksums); i++) {
        ckpt_storage *storage = open_job(f, checksums[i], OPTIONS("upload_checksum", checksums[i]));
        assert_restores(f, save(f, storage, 1, state), state);
    }
}

static void
one_connection_is_enough(fixture *f)
{
    bytes state = pattern(f, 1, 2 * PART_SIZE + 1);

    assert_restores(f, save(f, open_job(f, "job", OPTIONS("max_connections", "1")), 1, state),
                    state);
}

const test_case round_trips_tests[] = {
    ON_ALL_STORES(writes_round_trip_at_every_boundary),
    ON_ALL_STORES(file_ranges_round_trip_at_every_boundary),
    ON_ALL_STORES(background_writes_round_trip_at_every_boundary),
    ON_ALL_STORES(background_file_ranges_round_trip_at_every_boundary),
    ON_ALL_STORES(writes_and_file_ranges_mix_in_one_stream),
    ON_ALL_STORES(many_small_writes_with_flushes_round_trip),
    ON_ALL_STORES(a_file_may_be_closed_at_once_and_keeps_its_position),
    ON_S3(every_upload_checksum_round_trips),
    ON_S3(one_connection_is_enough),
    END_OF_TESTS,
};
