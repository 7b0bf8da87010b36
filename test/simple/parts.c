/* Checkpoints that several workers save in parts. */
#include "simple.h"

/* Save a part as a worker does, with a job of its own. Gives the bytes that it sent. */
static unsigned long long
work(fixture *f, const struct ckpt_pending *pending, const char *part, uint64_t seed)
{
    struct ckpt_job *worker = new_job(f);
    const char *folder = state_folder(f, text(f, "worker-%p", (void *)worker), seed);

    OK(f, ckpt_job_save_part, worker, ckpt_pending_ticket(pending), part, folder, 0);
    return ckpt_job_counter(worker, "bytes_sent");
}

static void
all_parts_appear_with_the_commit(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    OK(f, ckpt_job_acquire, job);
    struct ckpt_pending *pending = begin_parts(f, job, LIST("a", "b"));
    work(f, pending, "b", 2);
    work(f, pending, "a", 9);
    work(f, pending, "a", 1); /* A worker that is started again replaces its part. */
    assert_null(ckpt_result_pointer(OK(f, ckpt_job_latest, new_job(f))));

    const struct ckpt_result *saved = OK(f, ckpt_pending_commit, pending, LIST("offset", "7"), 1);
    const struct ckpt_result *found =
        OK(f, ckpt_job_restore, new_job(f), local(f, "target"), NULL, NULL, 0);
    assert_string_equal(ckpt_result_pointer(found), ckpt_result_pointer(saved));
    assert_string_equal(ckpt_result_meta(found, "offset"), "7");
    assert_folder_has(f, "target/a", 1);
    assert_folder_has(f, "target/b", 2);
    GIVES(f, CKPT_INVALID, ckpt_pending_commit, pending, NULL, 1);
}

static void
a_missing_part_commits_none(fixture *f)
{
    struct ckpt_pending *pending = begin_parts(f, new_job(f), LIST("a", "late"));

    work(f, pending, "a", 1);
    assert_contains(
        ckpt_result_message(GIVES(f, CKPT_INVALID, ckpt_pending_commit, pending, NULL, 1)),
        "'late'");
    assert_int_equal(count_objects(f), 0);
}

static void
a_stray_part_commits_none(fixture *f)
{
    struct ckpt_pending *pending = begin_parts(f, new_job(f), LIST("a"));

    work(f, pending, "a", 1);
    work(f, pending, "stray", 2);
    GIVES(f, CKPT_INVALID, ckpt_pending_commit, pending, NULL, 1);
    assert_int_equal(count_objects(f), 0);
}

static void
giving_up_removes_the_parts_and_ends_the_ticket(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *pending;

    OK(f, ckpt_job_begin, job, LIST("a", "b"), &pending);
    const char *ticket = text(f, "%s", ckpt_pending_ticket(pending));
    work(f, pending, "a", 1);
    assert_true(count_objects(f) > 0);
    ckpt_pending_close(pending);
    assert_int_equal(count_objects(f), 0);

    /* The next checkpoint may have the same id. */
    begin_parts(f, job, LIST("a", "b"));
    GIVES(f, CKPT_CONFLICT, ckpt_job_save_part, new_job(f), ticket, "b",
          state_folder(f, "source", 2), 0);
    assert_int_equal(count_objects(f), 0);
}

static void
a_ticket_cannot_change_a_committed_checkpoint_or_another_job(fixture *f)
{
    struct ckpt_pending *pending = begin_parts(f, new_job(f), LIST("a"));
    const char *ticket = ckpt_pending_ticket(pending);
    const char *source = state_folder(f, "source", 2);
    struct ckpt_job *other;

    OK(f, ckpt_job_open, url_of(f, "other"), NULL, 0, NULL, NULL, &other);
    GIVES(f, CKPT_CONFLICT, ckpt_job_save_part, own_job(f, other), ticket, "a", source, 0);
    assert_nothing_stored(f, "other/");

    work(f, pending, "a", 1);
    OK(f, ckpt_pending_commit, pending, NULL, 1);
    size_t objects = count_objects(f);
    GIVES(f, CKPT_CONFLICT, ckpt_job_save_part, new_job(f), ticket, "a", source, 0);
    assert_int_equal(count_objects(f), objects);
}

static void
a_new_owner_ends_a_pending_checkpoint(fixture *f)
{
    struct ckpt_job *earlier = new_job(f);

    OK(f, ckpt_job_acquire, earlier);
    struct ckpt_pending *pending = begin_parts(f, earlier, LIST("a"));
    work(f, pending, "a", 1);
    OK(f, ckpt_job_acquire, new_job(f));
    GIVES(f, CKPT_CONFLICT, ckpt_job_save_part, new_job(f), ckpt_pending_ticket(pending), "a",
          state_folder(f, "source", 2), 0);
    GIVES(f, CKPT_CONFLICT, ckpt_pending_commit, pending, NULL, 1);
    assert_null(ckpt_result_pointer(OK(f, ckpt_job_latest, new_job(f))));
}

static void
any_subset_is_restored(fixture *f)
{
    const char *const *names = LIST("a", "b", "c");
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *pending = begin_parts(f, job, names);

    for (size_t i = 0; i < 3; i++)
        work(f, pending, names[i], i + 1);
    const char *pointer = ckpt_result_pointer(OK(f, ckpt_pending_commit, pending, NULL, 1));

    for (unsigned subset = 1; subset < 1U << 3; subset++) {
        const char *target = text(f, "target-%u", subset);
        const char *chosen[4] = {0};
        size_t count = 0;

        for (size_t i = 0; i < 3; i++) {
            if (subset & 1U << i)
                chosen[count++] = names[i];
        }
        OK(f, ckpt_job_restore, job, local(f, target), pointer, chosen, 0);
        for (size_t i = 0; i < 3; i++) {
            if (subset & 1U << i)
                assert_folder_has(f, text(f, "%s/%s", target, names[i]), i + 1);
            else
                assert_false(exists(f, text(f, "%s/%s", target, names[i])));
        }
    }

    /* What lies beside the parts stays, and one unknown part restores none. */
    const char *busy = state_folder(f, "busy", 9);
    GIVES(f, CKPT_INVALID, ckpt_job_restore, job, busy, pointer, LIST("a", "unknown"), 0);
    assert_false(exists(f, "busy/a"));
    OK(f, ckpt_job_restore, job, busy, pointer, LIST("a"), 0);
    assert_folder_has(f, "busy", 9);
}

static void
unchanged_files_are_reused_whoever_saves_the_part(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    struct ckpt_pending *first = begin_parts(f, job, LIST("a", "b"));

    assert_true(work(f, first, "a", 1) >= STATE_SIZE);
    work(f, first, "b", 2);
    OK(f, ckpt_pending_commit, first, NULL, 1);

    struct ckpt_pending *second = begin_parts(f, job, LIST("a", "b"));
    assert_true(work(f, second, "a", 1) < STATE_SIZE / 2);
    assert_true(work(f, second, "b", 3) >= STATE_SIZE);
    OK(f, ckpt_pending_commit, second, NULL, 1);

    assert_false(is_stored(f, "job/chk-1/_metadata"));
    OK(f, ckpt_job_restore, new_job(f), local(f, "target"), NULL, NULL, 0);
    assert_folder_has(f, "target/a", 1);
    assert_folder_has(f, "target/b", 3);
}

const test_case part_tests[] = {
    ON_S3(all_parts_appear_with_the_commit),
    ON_S3(a_missing_part_commits_none),
    ON_S3(a_stray_part_commits_none),
    ON_S3(giving_up_removes_the_parts_and_ends_the_ticket),
    ON_S3(a_ticket_cannot_change_a_committed_checkpoint_or_another_job),
    ON_S3(a_new_owner_ends_a_pending_checkpoint),
    ON_S3(any_subset_is_restored),
    ON_S3(unchanged_files_are_reused_whoever_saves_the_part),
    END_OF_TESTS,
};
