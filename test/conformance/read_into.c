/* read_into(): many handles at once, into the host's files. */
#include "conformance.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

enum { MAX_HANDLES = 200, MAX_OPEN = 128 };

/* A sink that lays all handles out in one file, and records what the plugin does with it. */
typedef struct recorder {
    ckpt_sink sink;
    ckpt_location *location;
    ckpt_handle *handles[MAX_HANDLES];
    size_t count;
    bytes expected;
    size_t offsets[MAX_HANDLES + 1];
    int fd;
    int open_result;
    int close_result;

    pthread_t caller;
    bool rule_broken;
    unsigned opens[MAX_HANDLES];
    unsigned closes[MAX_HANDLES];
    ckpt_status statuses[MAX_HANDLES];
    size_t open_now;
} recorder;

static int
record_open(void *context, size_t index, int *fd, uint64_t *offset)
{
    recorder *r = context;

    if (r->open_result != 0 && index == r->count - 1)
        return r->open_result;
    r->opens[index]++;
    r->open_now++;
    r->rule_broken |=
        *offset != 0 || r->open_now > MAX_OPEN || !pthread_equal(pthread_self(), r->caller);
    *fd = r->fd;
    *offset = r->offsets[index];
    return 0;
}

static int
record_close(void *context, size_t index, int fd, ckpt_status status)
{
    recorder *r = context;

    r->closes[index]++;
    r->statuses[index] = status;
    r->open_now--;
    r->rule_broken |= fd != r->fd || !pthread_equal(pthread_self(), r->caller);
    return r->close_result;
}

/* Write `count` states, taking their sizes from `sizes` in a cycle. */
static recorder *
prepare(fixture *f, const size_t *sizes, size_t size_count, size_t count)
{
    recorder *r = allocate(f, sizeof *r);

    r->sink = (ckpt_sink){sizeof r->sink, r, record_open, record_close};
    r->location = claim(f, f->storage, 1);
    r->count = count;
    r->caller = pthread_self();
    r->fd = temporary_file(f, pattern(f, 0, 0));
    for (size_t i = 0; i < count; i++)
        r->offsets[i + 1] = r->offsets[i] + sizes[i % size_count];
    r->expected = pattern(f, 1, r->offsets[count]);
    for (size_t i = 0; i < count; i++) {
        ckpt_stream *stream = open_stream(f, r->location, CKPT_STATE_EXCLUSIVE);
        append(stream, slice(r->expected, r->offsets[i], sizes[i % size_count]));
        r->handles[i] = finish(f, stream, CKPT_NO_WAIT);
    }
    return r;
}

static recorder *
prepare_a_few(fixture *f)
{
    static const size_t sizes[] = {10, INLINE_LIMIT + 1, BLOCK_SIZE + 1};

    return prepare(f, sizes, COUNT(sizes), COUNT(sizes));
}

static const char *
run(recorder *r, ckpt_status status)
{
    const char *message = FAILS(status, ckpt->handle->read_into, r->handles, r->count,
                                AT_LOCATION(r->location), &r->sink, NULL);

    assert_false(r->rule_broken);
    for (size_t i = 0; i < r->count; i++) {
        assert_in_range(r->opens[i], status == CKPT_OK ? 1 : 0, 1);
        assert_int_equal(r->closes[i], r->opens[i]);
        assert_true(status != CKPT_OK || r->statuses[i] == CKPT_OK);
    }
    return message;
}

static void
handles_of_all_sizes_land_at_their_offsets(fixture *f)
{
    static const size_t sizes[] = {1, 3 * PART_SIZE + 1, INLINE_LIMIT, BLOCK_SIZE, BLOCK_SIZE + 1};
    recorder *r = prepare(f, sizes, COUNT(sizes), COUNT(sizes));

    run(r, CKPT_OK);
    assert_same_bytes(file_content(f, r->fd), r->expected);
}

static void
no_more_than_128_handles_are_open_at_a_time(fixture *f)
{
    recorder *r = prepare(f, &(size_t){INLINE_LIMIT + 1}, 1, MAX_HANDLES);

    run(r, CKPT_OK);
    assert_same_bytes(file_content(f, r->fd), r->expected);
}

static void
no_handles_is_success(fixture *f)
{
    run(prepare(f, NULL, 0, 0), CKPT_OK);
}

static void
without_a_descriptor_the_bytes_are_fetched_and_dropped(fixture *f)
{
    recorder *r = prepare_a_few(f);

    r->fd = -1;
    run(r, CKPT_OK);
    assert_true(counters_of(f->storage).bytes_received > BLOCK_SIZE + INLINE_LIMIT);
}

static void
a_failed_open_ends_the_call_with_its_cause(fixture *f)
{
    recorder *r = prepare_a_few(f);

    r->open_result = EMFILE;
    assert_contains(run(r, CKPT_IO), "Too many open files");
}

static void
a_failed_close_ends_the_call_with_its_cause(fixture *f)
{
    recorder *r = prepare_a_few(f);

    r->close_result = EDQUOT;
    assert_contains(run(r, CKPT_IO), "quota");
}

static void
a_full_disk_is_named_and_loses_nothing(fixture *f)
{
    static const size_t sizes[] = {BLOCK_SIZE + 1};
    recorder *r = prepare(f, sizes, 1, 1);

    r->fd = own_descriptor(f, open("/dev/full", O_WRONLY | O_CLOEXEC));
    assert_contains(run(r, CKPT_IO), "No space left");
    assert_int_equal(r->statuses[0], CKPT_IO);
    assert_state(f, r->handles[0], AT_LOCATION(r->location), r->expected);
}

static void
only_whole_files_are_closed_with_success(fixture *f)
{
    recorder *r = prepare_a_few(f);
    ckpt_handle *copy = handle_from_bytes(f, handle_to_bytes(f, r->handles[1]));

    SUCCEEDS(ckpt->handle->discard, copy, AT_LOCATION(r->location), NULL);
    run(r, CKPT_DAMAGED);

    bytes written = file_content(f, r->fd);
    assert_int_equal(r->statuses[1], CKPT_DAMAGED);
    for (size_t i = 0; i < r->count; i++) {
        size_t size = r->offsets[i + 1] - r->offsets[i];
        if (r->closes[i] == 1 && r->statuses[i] == CKPT_OK)
            assert_same_bytes(slice(written, r->offsets[i], size),
                              slice(r->expected, r->offsets[i], size));
    }
}

const test_case read_into_tests[] = {
    ON_ALL_STORES(handles_of_all_sizes_land_at_their_offsets),
    ON_ALL_STORES(no_more_than_128_handles_are_open_at_a_time),
    ON_ALL_STORES(no_handles_is_success),
    ON_ALL_STORES(without_a_descriptor_the_bytes_are_fetched_and_dropped),
    ON_ALL_STORES(a_failed_open_ends_the_call_with_its_cause),
    ON_ALL_STORES(a_failed_close_ends_the_call_with_its_cause),
    ON_ALL_STORES(a_full_disk_is_named_and_loses_nothing),
    ON_ALL_STORES(only_whole_files_are_closed_with_success),
    END_OF_TESTS,
};
