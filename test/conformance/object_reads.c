/* What reading and extending plain objects costs. test/faults has the checks of damaged reads. */
#include "conformance.h"

static ckpt_reader *
open_at(fixture *f, const char *key, uint64_t position, size_t size)
{
    ckpt_reader *reader;

    SUCCEEDS(ckpt->objects->open_at, f->storage, url_of(f, key), position, size, NULL, &reader);
    return own(f, reader);
}

static void
assert_reads_at(fixture *f, ckpt_reader *reader, bytes content, size_t position, size_t size)
{
    bytes found = {allocate(f, size), 0};
    size_t left = position < content.size ? content.size - position : 0;

    SUCCEEDS(ckpt->reader->read_at, reader, position, found.data, size, NULL, &found.size);
    assert_same_bytes(found, slice(content, content.size - left, size < left ? size : left));
}

static void
a_reader_starts_anywhere(fixture *f)
{
    static const size_t starts[] = {0, 1, 300 * KIB, PART_SIZE - 1, PART_SIZE + 1, 2 * PART_SIZE};
    bytes content = pattern(f, 1, 2 * PART_SIZE + 100);

    put_object(f, "a", content);
    for (size_t i = 0; i < 2 * COUNT(starts); i++) {
        size_t start = starts[i / 2];
        ckpt_reader *reader = open_at(f, "a", start, i % 2 * 10);

        assert_int_equal(ckpt->reader->length(reader), content.size);
        assert_reads(f, reader, slice(content, start, content.size - start));
        release(f, reader);
    }
    assert_int_equal(ckpt->reader->position(open_at(f, "a", UINT64_MAX, 0)), content.size);
}

static void
random_reads_fetch_little_more_than_they_ask_for(fixture *f)
{
    enum { READS = 50, SIZE = 4096 };
    bytes content = pattern(f, 1, 2 * PART_SIZE + 100);

    put_object(f, "a", content);

    ckpt_counters before = counters_of(f->storage);
    ckpt_reader *reader = open_at(f, "a", 7, SIZE);
    for (size_t i = 0; i < READS; i++)
        assert_reads_at(f, reader, content, (7 + i * 1000003) % content.size, SIZE);
    assert_in_range(counters_of(f->storage).bytes_received - before.bytes_received, 1,
                    READS * 40 * KIB);
    assert_in_range(counters_of(f->storage).requests - before.requests, 1, READS + 2);
    assert_int_equal(ckpt->reader->position(reader), 7);
    assert_reads_at(f, reader, content, content.size - 1, SIZE);
    assert_reads_at(f, reader, content, content.size + 1, SIZE);
}

static void
idle_readers_give_their_memory_up(fixture *f)
{
    enum { READERS = 40 };
    bytes content = pattern(f, 1, PART_SIZE + MIB);
    ckpt_reader *readers[READERS];

    put_object(f, "a", content);
    f->storage = open_job(f, "job", OPTIONS("memory_budget", "16MiB"));
    for (size_t i = 0; i < READERS; i++) {
        readers[i] = open_at(f, "a", i % 2 * PART_SIZE, 0);
        assert_reads(f, readers[i], slice(content, i % 2 * PART_SIZE, 10));
    }
    for (size_t i = 0; i < READERS; i++)
        assert_reads(f, readers[i], slice(content, i % 2 * PART_SIZE + 10, 10));
    assert_in_range(counters_of(f->storage).peak_buffer_bytes, 1, 8 * MIB);
    assert_int_equal(counters_of(f->storage).spilled_bytes, 0);
}

static void
a_write_after_a_sync_downloads_nothing(fixture *f)
{
    bytes content = pattern(f, 1, 8 * MIB);
    ckpt_output *output = create_object(f, "a", CKPT_OBJECT_UNIQUE);

    require(f, COMPLETE_IF_MATCH);
    require(f, PART_COPY);
    for (size_t at = 0; at < content.size; at += MIB) {
        append_output(output, slice(content, at, MIB));
        SUCCEEDS(ckpt->objects->sync, output, NULL);
    }
    assert_int_equal(counters_of(f->storage).bytes_received, 0);
    assert_same_bytes(get_object(f, "a"), content);
    if (f->store == STORE_S3)
        assert_int_equal(counters_of(f->storage).unchecked_bytes, 0);
}

static void
a_reader_goes_on_while_its_object_grows(fixture *f)
{
    bytes content = pattern(f, 1, 4 * MIB);
    ckpt_output *output = create_object(f, "a", 0);

    append_output(output, slice(content, 0, 3 * MIB + 5));
    SUCCEEDS(ckpt->objects->sync, output, NULL);

    ckpt_reader *reader = open_object(f, "a");
    append_output(output, slice(content, 3 * MIB + 5, MIB - 5));
    SUCCEEDS(ckpt->objects->sync, output, NULL);
    assert_reads(f, reader, slice(content, 0, 3 * MIB + 5));
    assert_int_equal(ckpt->reader->length(reader), 3 * MIB + 5);
    assert_int_equal(counters_of(f->storage).unchecked_bytes, 0);
}

static void
another_clients_object_counts_as_unchecked(fixture *f)
{
    bytes content = pattern(f, 1, 3 * MIB);

    stored_put(f, "a", content);
    assert_same_bytes(get_object(f, "a"), content);
    assert_int_equal(counters_of(f->storage).unchecked_bytes, content.size);
}

const test_case object_reads_tests[] = {
    ON_ALL_STORES(a_reader_starts_anywhere),
    ON_S3(random_reads_fetch_little_more_than_they_ask_for),
    ON_ALL_STORES(idle_readers_give_their_memory_up),
    ON_ALL_STORES(a_write_after_a_sync_downloads_nothing),
    ON_S3(a_reader_goes_on_while_its_object_grows),
    ON_VISIBLE_STORES(another_clients_object_counts_as_unchecked),
    END_OF_TESTS,
};
