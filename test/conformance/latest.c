/* Which checkpoint latest() chooses, within a job and across jobs. */
#include "conformance.h"

static void
save_small(fixture *f, ckpt_storage *storage, int64_t id)
{
    save(f, storage, id, pattern(f, 1, 10));
}

static void
assert_latest(fixture *f, const char *url, const char *key)
{
    assert_string_equal(pointer_of(latest(f, url)), url_of(f, key));
}

static void
assert_no_latest(fixture *f, const char *url)
{
    ckpt_completed *completed = NULL;

    FAILS(CKPT_NOT_FOUND, ckpt->storage->latest, f->storage, url, NULL, &completed);
}

static int64_t
commit_time_ms(fixture *f, const char *key)
{
    return ckpt->completed->info(resolve(f, url_of(f, key)))->time_ms;
}

/* A store's clock may count whole seconds, so this repeats the commit until its time is later. */
static bool
save_later_than(fixture *f, const char *job, int64_t id, const char *earlier)
{
    ckpt_storage *storage = open_job(f, job, NULL);

    SUCCEEDS(ckpt->storage->dispose_id, storage, id, NULL, NULL);
    save_small(f, storage, id);
    release(f, storage);
    return commit_time_ms(f, text(f, "%s/chk-%jd", job, (intmax_t)id)) > commit_time_ms(f, earlier);
}

static void
an_empty_job_or_folder_has_none(fixture *f)
{
    assert_no_latest(f, NULL);
    assert_no_latest(f, f->root);
    assert_no_latest(f, url_of(f, "never/used"));
}

static void
within_a_job_the_highest_id_wins_by_number_not_by_time(fixture *f)
{
    save_small(f, f->storage, 10);
    assert_eventually(save_later_than(f, "job", 9, "job/chk-10"));
    save_small(f, f->storage, 2);

    assert_latest(f, NULL, "job/chk-10");
    assert_latest(f, url_of(f, "job"), "job/chk-10");
    assert_latest(f, url_of(f, "job/"), "job/chk-10");
}

static void
across_jobs_the_one_that_committed_last_wins(fixture *f)
{
    save_small(f, open_job(f, "a-old", NULL), 500);
    save_small(f, open_job(f, "z-old", NULL), 500);
    save_small(f, f->storage, 9);
    assert_eventually(save_later_than(f, "job", 10, "z-old/chk-500"));

    assert_latest(f, f->root, "job/chk-10");
    assert_latest(f, url_of(f, "a-old"), "a-old/chk-500");
}

static void
incomplete_checkpoints_are_passed_over(fixture *f)
{
    save_small(f, f->storage, 10);
    write_state(f, claim(f, f->storage, 11), small_state(f, 1));
    claim(f, f->storage, 12);

    assert_latest(f, NULL, "job/chk-10");
    assert_latest(f, f->root, "job/chk-10");
}

static void
a_new_job_has_none_and_across_jobs_the_old_one_is_named(fixture *f)
{
    save_small(f, open_job(f, "job-old", NULL), 3);
    write_state(f, claim(f, f->storage, 4), small_state(f, 1));

    assert_no_latest(f, NULL);
    assert_no_latest(f, url_of(f, "job"));
    assert_latest(f, f->root, "job-old/chk-3");
    assert_string_equal(ckpt->completed->info(latest(f, f->root))->job_url, url_of(f, "job-old"));
}

static void
disposing_the_latest_uncovers_the_one_before(fixture *f)
{
    save_small(f, f->storage, 1);
    save_small(f, f->storage, 2);

    dispose_id(f, 2);
    assert_latest(f, NULL, "job/chk-1");
    dispose_id(f, 1);
    assert_no_latest(f, NULL);
}

static void
folders_that_only_resemble_checkpoints_are_passed_over(fixture *f)
{
    static const char *const folders[] = {"chk-",      "chk-9x",    "chk--9",
                                          "chk-9.bak", "old-chk-9", "chk-99999999999999999999"};

    save_small(f, f->storage, 1);
    for (size_t i = 0; i < COUNT(folders); i++)
        stored_put(f, text(f, "job/%s/_metadata", folders[i]), pattern(f, 1, 10));

    assert_latest(f, NULL, "job/chk-1");
    assert_int_equal(ckpt->location->id(claim_next(f, f->storage)), 2);
}

static void
metadata_that_has_lost_its_manifest_is_passed_over(fixture *f)
{
    save_small(f, f->storage, 1);
    save_small(f, f->storage, 2);
    stored_delete(f, "job/chk-2/_manifest");

    assert_latest(f, NULL, "job/chk-1");
}

const test_case latest_tests[] = {
    ON_ALL_STORES(an_empty_job_or_folder_has_none),
    ON_ALL_STORES(within_a_job_the_highest_id_wins_by_number_not_by_time),
    ON_ALL_STORES(across_jobs_the_one_that_committed_last_wins),
    ON_ALL_STORES(incomplete_checkpoints_are_passed_over),
    ON_ALL_STORES(a_new_job_has_none_and_across_jobs_the_old_one_is_named),
    ON_ALL_STORES(disposing_the_latest_uncovers_the_one_before),
    ON_VISIBLE_STORES(folders_that_only_resemble_checkpoints_are_passed_over),
    ON_VISIBLE_STORES(metadata_that_has_lost_its_manifest_is_passed_over),
    END_OF_TESTS,
};
