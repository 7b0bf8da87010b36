/* The progress and cancel hooks. */
#include "simple.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct watcher {
    fixture *f;
    pthread_t caller;
    atomic_bool saw_another_thread;
    unsigned long long done, total;
    bool saw_too_much;
    bool saw_stall;
} watcher;

static void
note_thread(watcher *w)
{
    if (!pthread_equal(pthread_self(), w->caller))
        w->saw_another_thread = true;
}

static void
note_progress(void *context, unsigned long long done, unsigned long long total)
{
    watcher *w = context;

    note_thread(w);
    w->done = done;
    w->total = total;
    w->saw_too_much |= done > total;
    w->saw_stall |= has_struck(w->f);
}

static int
cancel_after_progress_in_a_stall(void *context)
{
    watcher *w = context;

    note_thread(w);
    return w->saw_stall;
}

static watcher *
watch(fixture *f, struct ckpt_job *job)
{
    watcher *w = allocate(f, sizeof *w);

    w->f = f;
    w->caller = pthread_self();
    ckpt_job_set_hooks(job, note_progress, cancel_after_progress_in_a_stall, w);
    return w;
}

static void
assert_watched(const watcher *w)
{
    assert_int_equal(w->total, STATE_SIZE);
    assert_false(w->saw_too_much);
    assert_false(w->saw_another_thread);
}

static void
progress_ends_at_the_total(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    const watcher *saving = watch(f, job);

    save_seed(f, job, 1, 1);
    assert_watched(saving);
    assert_int_equal(saving->done, STATE_SIZE);

    const watcher *restoring = watch(f, job);
    OK(f, ckpt_job_restore, job, local(f, "target"), NULL, NULL, 0);
    assert_watched(restoring);
    assert_int_equal(restoring->done, STATE_SIZE);
}

static void
a_cancelled_save_leaves_nothing(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    const watcher *w = watch(f, job);

    inject(f, "stall_upload");
    GIVES(f, CKPT_CANCELLED, ckpt_job_save, job, state_folder(f, "source", 1), NULL, 1, 0);
    assert_watched(w);
    assert_int_equal(count_objects(f), 0);
    assert_int_equal(unfinished_uploads(f, "job/"), 0);

    /* A cancel ends one call, not the job. */
    inject(f, "");
    watch(f, job);
    save_seed(f, job, 2, 1);
    assert_latest_has(f, 2);
}

static void
a_cancelled_restore_leaves_the_folder_as_it_was(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    save_seed(f, job, 2, 1);
    const watcher *w = watch(f, job);
    inject(f, "stall_download");
    GIVES(f, CKPT_CANCELLED, ckpt_job_restore, job, state_folder(f, "target", 1), NULL, NULL, 0);
    assert_watched(w);
    assert_true(w->done < STATE_SIZE);
    assert_folder_has(f, "target", 1);
}

static int
cancel_once_struck(void *f)
{
    return has_struck(f);
}

static void
a_cancel_of_an_unanswered_commit_keeps_its_state(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    ckpt_job_set_hooks(job, NULL, cancel_once_struck, f);
    inject(f, "stall_commit");
    GIVES(f, CKPT_OUTCOME_UNKNOWN, ckpt_job_save, job, state_folder(f, "source", 1), NULL, 1, 0);
    assert_int_equal(stored_keys(f, "job/shared/").count, 1);
    assert_int_equal(ckpt_job_counter(job, "failed_commits"), 1);
}

static void
a_cancel_that_comes_too_late_reports_the_commit(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    ckpt_job_set_hooks(job, NULL, cancel_once_struck, f);
    inject(f, "stall_commit_reply");
    assert_int_equal(ckpt_result_id(save_seed(f, job, 1, 1)), 1);
    assert_true(has_struck(f));
    assert_latest_has(f, 1);
}

static int
always(void *unused)
{
    (void)unused;
    return 1;
}

static void
a_call_that_is_cancelled_beforehand_stores_nothing(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    ckpt_job_set_hooks(job, NULL, always, NULL);
    GIVES(f, CKPT_CANCELLED, ckpt_job_acquire, job);
    GIVES(f, CKPT_CANCELLED, ckpt_job_save_blob, job, "1", 1, NULL, 1, 0);
    GIVES(f, CKPT_CANCELLED, ckpt_job_latest, job);
    assert_nothing_stored(f, "job/");
}

static void
a_cancel_does_not_stop_giving_up(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    const char *source = state_folder(f, "source", 1);
    struct ckpt_pending *pending;

    OK(f, ckpt_job_begin, job, LIST("a"), &pending);
    OK(f, ckpt_job_save_part, job, ckpt_pending_ticket(pending), "a", source, 0);
    ckpt_job_set_hooks(job, NULL, always, NULL);
    ckpt_pending_close(pending);
    assert_int_equal(count_objects(f), 0);
}

const test_case hook_tests[] = {
    ON_S3(progress_ends_at_the_total),
    ON_S3(a_cancelled_save_leaves_nothing),
    ON_S3(a_cancelled_restore_leaves_the_folder_as_it_was),
    ON_S3(a_cancel_of_an_unanswered_commit_keeps_its_state),
    ON_S3(a_cancel_that_comes_too_late_reports_the_commit),
    ON_S3(a_call_that_is_cancelled_beforehand_stores_nothing),
    ON_S3(a_cancel_does_not_stop_giving_up),
    END_OF_TESTS,
};
