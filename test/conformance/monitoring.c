/* Counters and the log callback. */
#include "conformance.h"

#include <stdatomic.h>
#include <string.h>

static void
counters_start_at_zero_for_each_storage(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    ckpt_counters counters = counters_of(open_worker(f, "job", NULL));

    assert_memory_equal(&counters, &(ckpt_counters){.size = sizeof counters}, sizeof counters);
}

static void
counters_follow_a_save_and_a_restore(fixture *f)
{
    /* Room for the bytes of the claim, the manifest and listings. */
    const size_t overhead = 64 * KIB;
    bytes state = pattern(f, 1, 2 * PART_SIZE + 1);
    ckpt_completed *completed = save(f, f->storage, 1, state);
    ckpt_counters saved = counters_of(f->storage);

    assert_true(saved.requests >= 5); /* Three parts, the manifest and the metadata, at least. */
    assert_in_range(saved.bytes_sent, state.size,
                    state.size + overhead + (saved.retries + saved.hedges) * PART_SIZE);
    assert_true(saved.bytes_received < overhead);
    assert_int_equal(saved.commits, 1);
    assert_true(saved.commit_time_us > 0);

    assert_restores(f, completed, state);
    ckpt_counters restored = counters_of(f->storage);
    assert_true(restored.requests > saved.requests);
    assert_true(restored.bytes_received >= saved.bytes_received + state.size);
    assert_int_equal(restored.bytes_sent, saved.bytes_sent);
    assert_int_equal(restored.commit_time_us, saved.commit_time_us);
}

static void
a_failed_finalize_is_not_counted_as_a_commit(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_int_equal(counters_of(f->storage).commits, 0);
    assert_int_equal(counters_of(f->storage).commit_time_us, 0);
}

static void
counters_fill_only_the_size_that_the_host_gave(fixture *f)
{
    ckpt_counters older = {.size = offsetof(ckpt_counters, bytes_sent), .bytes_sent = 12345};

    save(f, f->storage, 1, small_state(f, 1));
    ckpt->storage->counters(f->storage, &older);

    assert_int_equal(older.size, offsetof(ckpt_counters, bytes_sent));
    assert_true(older.requests > 0);
    assert_int_equal(older.bytes_sent, 12345);
    assert_int_equal(older.commits, 0);
}

typedef struct log_record {
    const char *secret;
    atomic_uint lines[CKPT_LOG_TRACE + 1];
    atomic_uint commit_lines;
    atomic_uint bad_lines;
} log_record;

static void
record_line(void *context, int32_t level, const char *message)
{
    log_record *log = context;

    if (level < CKPT_LOG_WARNING || level > CKPT_LOG_TRACE || strchr(message, '\n') != NULL ||
        strstr(message, "Signature=") != NULL ||
        (log->secret != NULL && strstr(message, log->secret) != NULL))
        log->bad_lines++;
    else
        log->lines[level]++;
    if (strstr(message, "job/chk-1/_metadata") != NULL)
        log->commit_lines++;
}

static ckpt_storage *
open_logged(fixture *f, log_record *log, int64_t level, const char *const *options)
{
    ckpt_config config = job_config(f, "job", options);

    log->secret = f->store == STORE_S3 ? s3_setting("AWS_SECRET_ACCESS_KEY") : NULL;
    config.log = record_line;
    config.log_context = log;
    config.log_level = level;
    return open_storage(f, config);
}

/* Gives the number of requests. The storage is closed on return, so `log` is complete. */
static uint64_t
log_a_save(fixture *f, log_record *log, int64_t level, int64_t id)
{
    ckpt_storage *storage = open_logged(f, log, level, NULL);

    SUCCEEDS(ckpt->storage->initialize, storage, NULL);
    release(f, save(f, storage, id, small_state(f, 1)));
    uint64_t requests = counters_of(storage).requests;
    release(f, storage);
    assert_int_equal(log->bad_lines, 0);
    return requests;
}

static void
the_trace_shows_every_request_and_no_secret(fixture *f)
{
    log_record *log = allocate(f, sizeof *log);
    uint64_t requests = log_a_save(f, log, CKPT_LOG_TRACE, 1);

    assert_true(log->lines[CKPT_LOG_TRACE] >= requests);
    assert_true(log->commit_lines > 0);
}

static void
the_log_is_no_more_detailed_than_was_asked(fixture *f)
{
    log_record *log = allocate(f, sizeof *log);

    log_a_save(f, log, 0, 1);
    assert_int_equal(log->lines[CKPT_LOG_INFO], 0);
    log_a_save(f, log, CKPT_LOG_INFO, 2);
    assert_int_equal(log->lines[CKPT_LOG_TRACE], 0);
}

static void
retries_are_counted_and_logged(fixture *f)
{
    log_record *log = allocate(f, sizeof *log);
    ckpt_storage *storage =
        open_logged(f, log, CKPT_LOG_INFO, OPTIONS("endpoint", closed_endpoint(f).url));

    FAILS(CKPT_UNREACHABLE, ckpt->storage->initialize, storage, NULL);
    ckpt_counters counters = counters_of(storage);
    assert_in_range(counters.retries, 1, counters.requests - 1);
    assert_int_equal(counters.throttles, 0);
    assert_true(log->lines[CKPT_LOG_WARNING] + log->lines[CKPT_LOG_INFO] > 0);
}

const test_case monitoring_tests[] = {
    ON_ALL_STORES(counters_start_at_zero_for_each_storage),
    ON_ALL_STORES(counters_follow_a_save_and_a_restore),
    ON_ALL_STORES(a_failed_finalize_is_not_counted_as_a_commit),
    ON_ALL_STORES(counters_fill_only_the_size_that_the_host_gave),
    ON_ALL_STORES(the_trace_shows_every_request_and_no_secret),
    ON_ALL_STORES(the_log_is_no_more_detailed_than_was_asked),
    ON_S3(retries_are_counted_and_logged),
    END_OF_TESTS,
};
