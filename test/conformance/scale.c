/* How the numbers of requests and bytes grow with size. ci/scale measures time and memory. */
#include "conformance.h"

static void
a_thousand_open_streams_stay_within_the_budget(fixture *f)
{
    enum { STREAMS = 1000, CHECKED_EVERY = 111 };
    ckpt_storage *storage = open_job(f, "job", OPTIONS("memory_budget", "8MiB"));
    ckpt_location *location = claim(f, storage, 1);
    ckpt_stream *streams[STREAMS];

    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
        append(streams[i], small_state(f, i));
    }
    for (size_t i = 0; i < STREAMS; i += CHECKED_EVERY)
        assert_state(f, finish(f, streams[i], 0), AT_LOCATION(location), small_state(f, i));
    assert_in_range(counters_of(storage).peak_buffer_bytes, 1, 8 * MIB);
}

static int
go_on(void *context, const ckpt_checkpoint_info *info)
{
    (void)context, (void)info;
    return 0;
}

enum { LATEST, LIST, COLLECT, NEXT_LOCATION, OPERATIONS };

static void
count_requests(fixture *f, uint64_t requests[OPERATIONS])
{
    const ckpt_collection dry_run = {.size = sizeof dry_run};

    for (int operation = 0; operation < OPERATIONS; operation++) {
        uint64_t before = counters_of(f->storage).requests;

        if (operation == LATEST)
            latest(f, url_of(f, "job"));
        else if (operation == LIST)
            SUCCEEDS(ckpt->storage->list, f->storage, NULL, go_on, NULL, NULL);
        else if (operation == COLLECT)
            SUCCEEDS(ckpt->storage->collect, f->storage, url_of(f, "job"), &dry_run, NULL);
        else
            claim_next(f, f->storage);
        requests[operation] = counters_of(f->storage).requests - before;
    }
}

static void
requests_grow_no_faster_than_the_number_of_checkpoints(fixture *f)
{
    enum { ADDED = 40 };
    uint64_t few[OPERATIONS];
    uint64_t many[OPERATIONS];

    save(f, f->storage, 1, small_state(f, 1));
    count_requests(f, few); /* This claims id 2, so the ids below start at 3. */
    for (int64_t id = 3; id < 3 + ADDED; id++)
        save(f, f->storage, id, small_state(f, 1));
    count_requests(f, many);

    assert_int_equal(many[LATEST], few[LATEST]);
    assert_int_equal(many[NEXT_LOCATION], few[NEXT_LOCATION]);
    assert_in_range(many[LIST] - few[LIST], 0, 2 * (ADDED + 1));
    assert_in_range(many[COLLECT] - few[COLLECT], 0, 4 * (ADDED + 1));
}

static int
stop_at_once(void *context, const ckpt_checkpoint_info *info)
{
    (void)context, (void)info;
    return 1;
}

static void
large_manifests_are_loaded_one_at_a_time(fixture *f)
{
    enum { READS_OF_A_DAMAGED_ONE = 3 };
    bytes manifest = pattern(f, 1, 3 * MIB);

    stored_put(f, "job/chk-1/_manifest", manifest);
    stored_put(f, "job/chk-2/_manifest", manifest);
    SUCCEEDS(ckpt->storage->list, f->storage, NULL, stop_at_once, NULL, NULL);
    assert_in_range(counters_of(f->storage).bytes_received, manifest.size,
                    READS_OF_A_DAMAGED_ONE * manifest.size);
}

static void
a_host_that_queues_copies_is_held_back(fixture *f)
{
    enum { MAX_COPIES = 1024 };
    ckpt_handle *written = write_state(f, claim(f, f->storage, 1), small_state(f, 1));
    ckpt_handle *original = handle_from_bytes(f, handle_to_bytes(f, written));
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", silent_endpoint(f).url));
    ckpt_location *location = join_location(f, storage, 1);
    const ckpt_call brief = {.size = sizeof brief, .timeout_ms = 20};
    ckpt_handle *copy = NULL;

    for (size_t i = 0; i < MAX_COPIES; i++) {
        SUCCEEDS(ckpt->location->duplicate, location, original, AT_LOCATION(location), CKPT_NO_WAIT,
                 NULL, &copy);
        own(f, copy);
    }
    FAILS(CKPT_TIMED_OUT, ckpt->location->duplicate, location, original, AT_LOCATION(location),
          CKPT_NO_WAIT, &brief, &copy);
}

const test_case scale_tests[] = {
    ON_ALL_STORES(a_thousand_open_streams_stay_within_the_budget),
    ON_BUCKET_STORES(requests_grow_no_faster_than_the_number_of_checkpoints),
    ON_VISIBLE_STORES(large_manifests_are_loaded_one_at_a_time),
    ON_S3(a_host_that_queues_copies_is_held_back),
    END_OF_TESTS,
};
