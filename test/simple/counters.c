/* The counters that a host exports for monitoring. */
#include "simple.h"

#include <time.h>

static unsigned long long
unix_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (unsigned long long)now.tv_sec * 1000 + (unsigned long long)now.tv_nsec / 1000000;
}

static void
every_counter_of_the_plugin_has_a_name(fixture *f)
{
    const unsigned count = (sizeof(ckpt_counters) - sizeof(size_t)) / sizeof(uint64_t);
    struct ckpt_job *job = new_job(f);

    assert_null(ckpt_job_counter_name(count));
    for (unsigned i = 0; i < count; i++) {
        assert_non_null(ckpt_job_counter_name(i));
        assert_int_equal(ckpt_job_counter(job, ckpt_job_counter_name(i)), 0);
        for (unsigned earlier = 0; earlier < i; earlier++)
            assert_string_not_equal(ckpt_job_counter_name(i), ckpt_job_counter_name(earlier));
    }
}

static void
each_call_sets_its_own_times(fixture *f)
{
    struct ckpt_job *saver = new_job(f);
    struct ckpt_job *restorer = new_job(f);
    unsigned long long before_ms = unix_ms();

    save_seed(f, saver, 1, 1);
    assert_in_range(ckpt_job_counter(saver, "last_commit_ms"), before_ms, unix_ms());
    assert_true(ckpt_job_counter(saver, "last_save_us") > 0);
    assert_int_equal(ckpt_job_counter(saver, "last_restore_us"), 0);

    OK(f, ckpt_job_latest, restorer);
    assert_int_equal(ckpt_job_counter(restorer, "last_restore_us"), 0);
    OK(f, ckpt_job_restore, restorer, local(f, "target"), NULL, NULL, 0);
    assert_true(ckpt_job_counter(restorer, "last_restore_us") > 0);
    assert_int_equal(ckpt_job_counter(restorer, "last_save_us"), 0);
    assert_int_equal(ckpt_job_counter(restorer, "last_commit_ms"), 0);
}

static void
each_failure_counts_once_and_sets_no_time(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *pending;

    GIVES(f, CKPT_INVALID, ckpt_job_save, job, local(f, "absent"), NULL, 1, 0);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 1);

    inject(f, "deny_commit");
    GIVES(f, CKPT_DENIED, ckpt_job_save_blob, job, "1", 1, NULL, 1, 0);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 2);

    OK(f, ckpt_job_begin, job, LIST("a"), &pending);
    ckpt_pending_close(pending);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 3);

    OK(f, ckpt_job_begin, job, LIST("a"), &pending);
    GIVES(f, CKPT_INVALID, ckpt_pending_commit, pending, NULL, 1);
    ckpt_pending_close(pending);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 4);

    assert_int_equal(ckpt_job_counter(job, "last_commit_ms"), 0);
    assert_int_equal(ckpt_job_counter(job, "last_save_us"), 0);
}

static void
held_back_bytes_are_those_of_the_last_retention(fixture *f)
{
    struct ckpt_job *coordinator = new_job(f);
    struct ckpt_job *job = new_job(f);
    const char *source = state_folder(f, "source", 1);
    struct ckpt_pending *pending;

    /* No checkpoint references this part, but its coordinator may yet commit it. */
    OK(f, ckpt_job_begin, coordinator, LIST("a"), &pending);
    OK(f, ckpt_job_save_part, coordinator, ckpt_pending_ticket(pending), "a", source, 0);
    OK(f, ckpt_job_save_blob, job, "1", 1, NULL, 1, 0);
    assert_true(ckpt_job_counter(job, "held_back_bytes") >= STATE_SIZE);

    ckpt_pending_close(pending);
    OK(f, ckpt_job_save_blob, job, "2", 1, NULL, 1, 0);
    assert_true(ckpt_job_counter(job, "held_back_bytes") < STATE_SIZE);
}

const test_case counter_tests[] = {
    ON_S3(every_counter_of_the_plugin_has_a_name),
    ON_S3(each_call_sets_its_own_times),
    ON_S3(each_failure_counts_once_and_sets_no_time),
    ON_S3(held_back_bytes_are_those_of_the_last_retention),
    END_OF_TESTS,
};
