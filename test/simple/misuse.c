/* Wrong arguments are refused, and change nothing. */
#include "simple.h"

#include <limits.h>

#define REFUSED(f, function, ...) GIVES(f, CKPT_INVALID, function, __VA_ARGS__)

static const char *const bad_parts[] = {"", ".", "..", "a/b", "/a"};

static void
open_refuses_wrong_arguments(fixture *f)
{
    const char *url = url_of(f, "job");
    const char *const urls[] = {NULL, "", "s3://", "gopher://bucket/job"};
    const char *const *const options[] = {LIST("no_such_option", "1"), LIST("part_size", "big"),
                                          LIST("part_size")};
    struct ckpt_job *job;

    for (size_t i = 0; i < COUNT(urls); i++) {
        job = UNSET;
        REFUSED(f, ckpt_job_open, urls[i], NULL, 0, NULL, NULL, &job);
        assert_null(job);
    }
    for (size_t i = 0; i < COUNT(options); i++)
        REFUSED(f, ckpt_job_open, url, options[i], 0, NULL, NULL, &job);
    REFUSED(f, ckpt_job_open, url, NULL, -1, NULL, NULL, &job);
    REFUSED(f, ckpt_job_open, url, NULL, 0, NULL, NULL, NULL);
}

static void
a_null_job_is_refused(fixture *f)
{
    const char *source = state_folder(f, "source", 1);
    struct ckpt_pending *pending = UNSET;

    REFUSED(f, ckpt_job_set_immutable, NULL, LIST("*.sst"));
    REFUSED(f, ckpt_job_acquire, NULL);
    REFUSED(f, ckpt_job_save, NULL, source, NULL, 0, 0);
    REFUSED(f, ckpt_job_save_blob, NULL, "1", 1, NULL, 0, 0);
    REFUSED(f, ckpt_job_latest, NULL);
    REFUSED(f, ckpt_job_restore, NULL, source, NULL, NULL, 0);
    REFUSED(f, ckpt_job_restore_blob, NULL, NULL);
    REFUSED(f, ckpt_job_begin, NULL, LIST("a"), &pending);
    assert_null(pending);
    REFUSED(f, ckpt_job_save_part, NULL, "ticket", "a", source, 0);
    REFUSED(f, ckpt_pending_commit, NULL, NULL, 0);
}

static void
the_other_functions_accept_null(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    unsigned long long size = 1;

    ckpt_job_set_hooks(NULL, NULL, NULL, NULL);
    ckpt_job_close(NULL);
    ckpt_pending_close(NULL);
    ckpt_result_free(NULL);
    assert_null(ckpt_pending_ticket(NULL));
    assert_string_equal(ckpt_result_status(NULL), "invalid");
    assert_string_equal(ckpt_result_message(NULL), "");
    assert_null(ckpt_result_pointer(NULL));
    assert_true(ckpt_result_id(NULL) == -1);
    assert_null(ckpt_result_meta(NULL, "a"));
    assert_null(ckpt_result_meta_name(NULL, 0));
    assert_null(ckpt_result_blob(NULL, &size));
    assert_int_equal(size, 0);

    OK(f, ckpt_job_set_immutable, job, NULL);
    assert_int_equal(ckpt_job_save_blob(job, "1", 1, LIST("a", "b"), 0, 0, NULL), CKPT_OK);
    assert_int_equal(ckpt_job_acquire(NULL, NULL), CKPT_INVALID);
    const struct ckpt_result *result = OK(f, ckpt_job_restore_blob, job, NULL);
    assert_null(ckpt_result_meta(result, NULL));
    assert_null(ckpt_result_meta_name(result, UINT_MAX));
    assert_non_null(ckpt_result_blob(result, NULL));

    assert_int_equal(ckpt_job_counter(NULL, "requests"), 0);
    assert_int_equal(ckpt_job_counter(job, NULL), 0);
    assert_int_equal(ckpt_job_counter(job, "size"), 0);
    assert_null(ckpt_job_counter_name(UINT_MAX));
}

static void
wrong_arguments_save_nothing(fixture *f)
{
    const char *const *const metas[] = {LIST("alone"), LIST("", "1"), LIST("a", "1", "a", "2"),
                                        LIST("a", "\xff")};
    const char *source = state_folder(f, "source", 1);
    struct ckpt_job *job = new_job(f);

    REFUSED(f, ckpt_job_save, job, NULL, NULL, 0, 0);
    REFUSED(f, ckpt_job_save, job, "", NULL, 0, 0);
    REFUSED(f, ckpt_job_save, job, source, NULL, 0, CKPT_JOB_SYNC);
    REFUSED(f, ckpt_job_save_blob, job, NULL, 1, NULL, 0, 0);
    REFUSED(f, ckpt_job_save_blob, job, "1", 1, NULL, 0, UINT_MAX);
    for (size_t i = 0; i < COUNT(metas); i++) {
        REFUSED(f, ckpt_job_save, job, source, metas[i], 0, 0);
        REFUSED(f, ckpt_job_save_blob, job, "1", 1, metas[i], 0, 0);
    }
    OK(f, ckpt_job_set_immutable, job, LIST("/absolute"));
    REFUSED(f, ckpt_job_save, job, source, NULL, 0, 0);
    assert_nothing_stored(f, "job/");
}

static void
wrong_arguments_restore_nothing(fixture *f)
{
    const char *target = local(f, "target");
    struct ckpt_job *job = new_job(f);

    save_seed(f, job, 1, 0);
    REFUSED(f, ckpt_job_restore, job, NULL, NULL, NULL, 0);
    REFUSED(f, ckpt_job_restore, job, "", NULL, NULL, 0);
    REFUSED(f, ckpt_job_restore, job, target, "", NULL, 0);
    REFUSED(f, ckpt_job_restore, job, target, "gopher://bucket/job/chk-1", NULL, 0);
    REFUSED(f, ckpt_job_restore, job, target, NULL, (const char *const[]){NULL}, 0);
    REFUSED(f, ckpt_job_restore, job, target, NULL, NULL, CKPT_JOB_FULL);
    for (size_t i = 0; i < COUNT(bad_parts); i++)
        REFUSED(f, ckpt_job_restore, job, target, NULL, LIST(bad_parts[i]), 0);
    assert_false(exists(f, "target"));

    REFUSED(f, ckpt_job_restore_blob, job, "");
    REFUSED(f, ckpt_job_restore_blob, job, NULL); /* It holds a folder. */
}

static void
wrong_arguments_begin_nothing(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *pending = UNSET;

    REFUSED(f, ckpt_job_begin, job, NULL, &pending);
    assert_null(pending);
    REFUSED(f, ckpt_job_begin, job, (const char *const[]){NULL}, &pending);
    REFUSED(f, ckpt_job_begin, job, LIST("a", "a"), &pending);
    REFUSED(f, ckpt_job_begin, job, LIST("a"), NULL);
    for (size_t i = 0; i < COUNT(bad_parts); i++)
        REFUSED(f, ckpt_job_begin, job, LIST(bad_parts[i]), &pending);
    assert_nothing_stored(f, "job/");
}

static void
wrong_arguments_save_no_part(fixture *f)
{
    const char *source = state_folder(f, "source", 1);
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *pending = begin_parts(f, job, LIST("a"));
    const char *ticket = ckpt_pending_ticket(pending);
    const char *const tickets[] = {NULL, "", "1-", text(f, "%s0", ticket), ticket + 1};

    for (size_t i = 0; i < COUNT(tickets); i++)
        REFUSED(f, ckpt_job_save_part, job, tickets[i], "a", source, 0);
    for (size_t i = 0; i < COUNT(bad_parts); i++)
        REFUSED(f, ckpt_job_save_part, job, ticket, bad_parts[i], source, 0);
    REFUSED(f, ckpt_job_save_part, job, ticket, NULL, source, 0);
    REFUSED(f, ckpt_job_save_part, job, ticket, "a", NULL, 0);
    REFUSED(f, ckpt_job_save_part, job, ticket, "a", "", 0);
    REFUSED(f, ckpt_job_save_part, job, ticket, "a", source, CKPT_JOB_SYNC);
    assert_int_equal(count_objects(f), 0);

    OK(f, ckpt_job_save_part, job, ticket, "a", source, 0);
    REFUSED(f, ckpt_pending_commit, pending, LIST("alone"), 0);
    assert_int_equal(count_objects(f), 0);
}

const test_case misuse_tests[] = {
    ON_S3(open_refuses_wrong_arguments),    ON_S3(a_null_job_is_refused),
    ON_S3(the_other_functions_accept_null), ON_S3(wrong_arguments_save_nothing),
    ON_S3(wrong_arguments_restore_nothing), ON_S3(wrong_arguments_begin_nothing),
    ON_S3(wrong_arguments_save_no_part),    END_OF_TESTS,
};
