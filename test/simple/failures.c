/* Damage, rivals, refused requests, lost replies and crashes. */
#include "simple.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { LOG_SIZE = 4096 };

static void
remember_line(void *line, int level, const char *message)
{
    if (level == CKPT_LOG_WARNING)
        (void)snprintf(line, LOG_SIZE, "%s", message);
}

static void
a_damaged_checkpoint_is_passed_over_with_a_warning(fixture *f)
{
    const char *damaged = url_of(f, "job/chk-2");
    char *logged = allocate(f, LOG_SIZE);
    struct ckpt_job *job;

    OK(f, ckpt_job_open, url_of(f, "job"), NULL, CKPT_LOG_WARNING, remember_line, logged, &job);
    own_job(f, job);
    save_seed(f, new_job(f), 1, 0);
    const char *first_state = state_key(f, "job/shared/");
    save_seed(f, new_job(f), 2, 0);
    key_list shared = stored_keys(f, "job/shared/");
    assert_int_equal(shared.count, 2);
    stored_delete(f, shared.keys[strcmp(shared.keys[0], first_state) == 0]);

    const struct ckpt_result *found = OK(f, ckpt_job_latest, job);
    assert_int_equal(ckpt_result_id(found), 1);
    assert_contains(ckpt_result_message(found), damaged);
    assert_contains(logged, damaged);

    found = OK(f, ckpt_job_restore, job, local(f, "target"), NULL, NULL, 0);
    assert_contains(ckpt_result_message(found), damaged);
    assert_folder_has(f, "target", 1);

    /* No other checkpoint will do for a pointer, and damage must not look like a new job. */
    GIVES(f, CKPT_DAMAGED, ckpt_job_restore, job, local(f, "other"), damaged, NULL, 0);
    stored_delete(f, first_state);
    GIVES(f, CKPT_DAMAGED, ckpt_job_latest, job);
    GIVES(f, CKPT_DAMAGED, ckpt_job_restore, job, local(f, "other"), NULL, NULL, 0);
    assert_false(exists(f, "other"));
}

static void
acquire_fences_the_earlier_owner(fixture *f)
{
    struct ckpt_job *earlier = new_job(f);
    struct ckpt_job *later = new_job(f);
    const char *stale = state_folder(f, "stale", 9);
    struct ckpt_pending *pending;

    OK(f, ckpt_job_acquire, earlier);
    save_seed(f, earlier, 1, 1);
    OK(f, ckpt_job_acquire, later);
    GIVES(f, CKPT_CONFLICT, ckpt_job_save, earlier, stale, NULL, 1, 0);
    GIVES(f, CKPT_CONFLICT, ckpt_job_save_blob, earlier, "9", 1, NULL, 1, 0);
    GIVES(f, CKPT_CONFLICT, ckpt_job_begin, earlier, LIST("a"), &pending);
    GIVES(f, CKPT_CONFLICT, ckpt_job_save, new_job(f), stale, NULL, 1, 0);
    assert_latest_has(f, 1);

    save_seed(f, later, 2, 1);
    assert_latest_has(f, 2);
}

static void
a_lost_reply_to_the_commit_is_settled(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    inject(f, "lose_commit_reply");
    assert_int_equal(ckpt_result_id(save_seed(f, job, 1, 1)), 1);
    assert_true(has_struck(f));
    assert_int_equal(ckpt_job_counter(job, "commits"), 1);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 0);
    assert_latest_has(f, 1);
}

static void
a_failed_save_leaves_nothing(fixture *f)
{
    static const char *const faults[] = {"deny_upload", "deny_commit"};
    struct ckpt_job *job = new_job(f);

    save_seed(f, job, 1, 1);
    size_t objects = count_objects(f);
    for (size_t i = 0; i < COUNT(faults); i++) {
        inject(f, faults[i]);
        GIVES(f, CKPT_DENIED, ckpt_job_save, job, state_folder(f, "source", 2), NULL, 1, 0);
        assert_int_equal(count_objects(f), objects);
    }
    assert_latest_has(f, 1);

    inject(f, "");
    save_seed(f, job, 3, 1);
    assert_latest_has(f, 3);
}

static int
die_once_struck(void *f)
{
    return has_struck(f) ? raise(SIGKILL) : 0;
}

static void
save_until_killed(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    ckpt_job_set_hooks(job, NULL, die_once_struck, f);
    save_seed(f, job, 1, 0);
}

static void
a_later_save_collects_what_a_killed_one_left(fixture *f)
{
    inject(f, "stall_commit");
    int status = run_peer(f, save_until_killed);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const char *debris = state_key(f, "job/shared/");

    inject(f, "");
    assert_null(ckpt_result_pointer(OK(f, ckpt_job_latest, new_job(f))));
    save_seed(f, new_job(f), 2, 0);
    assert_false(is_stored(f, debris));
    assert_nothing_stored(f, "job/chk-1/");
    assert_latest_has(f, 2);
}

const test_case failure_tests[] = {
    ON_S3(a_damaged_checkpoint_is_passed_over_with_a_warning),
    ON_S3(acquire_fences_the_earlier_owner),
    ON_S3(a_lost_reply_to_the_commit_is_settled),
    ON_S3(a_failed_save_leaves_nothing),
    ON_S3(a_later_save_collects_what_a_killed_one_left),
    PEER(save_until_killed),
    END_OF_TESTS,
};
