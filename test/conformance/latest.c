/* Which checkpoint latest() chooses, within a job and across jobs. */
#include "conformance.h"

#include "support/findings.h"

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
a_lost_manifest_is_damage_with_or_without_the_claims(fixture *f)
{
    ckpt_completed *completed = NULL;

    save_small(f, f->storage, 1);
    save_small(f, f->storage, 2);
    stored_delete(f, "job/chk-2/_manifest");
    for (int id = 1; id <= 2; id++) {
        FAILS(CKPT_DAMAGED, ckpt->storage->latest, f->storage, NULL, NULL, &completed);
        assert_true(list_checkpoints(f, NULL)->entries[1].flags & CKPT_CHECKPOINT_DAMAGED);
        stored_delete(f, text(f, "job/_claims/%d", id));
    }
    assert_lookup_fails(f->storage, url_of(f, "job/chk-2"), CKPT_DAMAGED);
    dispose_id(f, 2);
    assert_latest(f, NULL, "job/chk-1");
}

static void
a_job_does_not_see_the_jobs_below_it(fixture *f)
{
    save_small(f, open_job_at(f, url_of(f, "job"), "pod-0"), 1);

    assert_no_latest(f, NULL);
    assert_no_latest(f, url_of(f, "job"));
    assert_latest(f, f->root, "job/pod-0/chk-1");
}

static void
copy_plainly(fixture *f, const char *folder)
{
    key_list keys = stored_keys(f, folder);

    for (size_t i = 0; i < keys.count; i++)
        stored_put(f, text(f, "copy/%s", keys.keys[i]), stored_get(f, keys.keys[i]));
}

static bool
is_uncertain(const ckpt_completed *completed)
{
    return (ckpt->completed->info(completed)->flags & CKPT_CHECKPOINT_UNCERTAIN) != 0;
}

static void
a_plain_copy_keeps_the_order_of_the_commits(fixture *f)
{
    save_small(f, open_job(f, "z-old", NULL), 1);
    save_small(f, open_job(f, "a-new", NULL), 1);
    copy_plainly(f, "a-new/");
    let_time_pass(f, 0);
    copy_plainly(f, "z-old/");

    assert_latest(f, url_of(f, "copy"), "copy/a-new/chk-1");
    assert_false(is_uncertain(latest(f, url_of(f, "copy"))));
}

static bool
rivals_written_together_are_uncertain(fixture *f)
{
    stored_put(f, "flink/a/chk-1/_metadata", pattern(f, 1, 10));
    stored_put(f, "flink/b/chk-1/_metadata", pattern(f, 2, 10));
    return is_uncertain(latest(f, url_of(f, "flink")));
}

static void
without_recorded_times_a_close_answer_is_uncertain(fixture *f)
{
    assert_eventually(rivals_written_together_are_uncertain(f));
    assert_false(is_uncertain(latest(f, url_of(f, "flink/a"))));
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    findings *found = context;

    found->entries[found->count] = *finding;
    found->entries[found->count++].url = text(found->f, "%s", finding->url);
}

/* Asserts the status, and gives the pointer or NULL. */
static const char *
find_latest(findings *found, ckpt_query query, ckpt_status expected)
{
    fixture *f = found->f;
    ckpt_completed *completed = NULL;

    query.size = sizeof query;
    query.context = found;
    query.report = note_finding;
    found->count = 0;
    FAILS(expected, ckpt->storage->find_latest, f->storage, &query, NULL, &completed);

    const char *pointer = completed ? text(f, "%s", pointer_of(completed)) : NULL;
    ckpt->completed->free(completed);
    return pointer;
}

static void
a_query_counts_savepoints_or_reports_the_newer_one(fixture *f)
{
    const char *roots[] = {url_of(f, "saved"), url_of(f, "job")};
    ckpt_query query = {.roots = roots, .root_count = COUNT(roots)};
    findings found = {.f = f};

    find_latest(&found, query, CKPT_NOT_FOUND);
    save_small(f, f->storage, 1);
    let_time_pass(f, 0);

    ckpt_location *location = begin_savepoint(f, f->storage, 2, roots[0]);
    const char *savepoint =
        pointer_of(commit(f, location, NULL, write_shared(f, location, small_state(f, 1))));
    begin_savepoint(f, f->storage, 3, roots[0]);

    assert_string_equal(find_latest(&found, query, CKPT_OK), url_of(f, "job/chk-1"));
    assert_int_equal(found.count, 1);
    assert_int_equal(found.entries[0].kind, CKPT_FOUND_SAVEPOINT);
    assert_string_equal(found.entries[0].url, savepoint);

    query.flags = CKPT_QUERY_SAVEPOINTS | CKPT_QUERY_SOUND;
    assert_string_equal(find_latest(&found, query, CKPT_OK), savepoint);
    assert_int_equal(found.count, 0);

    save_small(f, f->storage, 4);
    assert_string_equal(find_latest(&found, query, CKPT_OK), url_of(f, "job/chk-4"));
}

static void
a_query_without_roots_is_of_the_storages_own_job(fixture *f)
{
    findings found = {.f = f};

    save_small(f, open_job_at(f, url_of(f, "job"), "pod-0"), 1);
    find_latest(&found, (ckpt_query){0}, CKPT_NOT_FOUND);
    save_small(f, f->storage, 1);
    assert_string_equal(find_latest(&found, (ckpt_query){0}, CKPT_OK), url_of(f, "job/chk-1"));

    put_text(f, "job/chk-2/_metadata", "the host's own");
    find_latest(&found, (ckpt_query){.flags = CKPT_QUERY_SOUND}, CKPT_UNSUPPORTED);
    find_latest(&found, (ckpt_query){.flags = UNKNOWN_FLAG}, CKPT_INVALID);
    find_latest(&found, (ckpt_query){.root_count = 1}, CKPT_INVALID);
    find_latest(&found, (ckpt_query){.roots = &(const char *){NULL}, .root_count = 1},
                CKPT_INVALID);
}

const test_case latest_tests[] = {
    ON_ALL_STORES(an_empty_job_or_folder_has_none),
    ON_ALL_STORES(within_a_job_the_highest_id_wins_by_number_not_by_time),
    ON_ALL_STORES(across_jobs_the_one_that_committed_last_wins),
    ON_ALL_STORES(incomplete_checkpoints_are_passed_over),
    ON_ALL_STORES(a_new_job_has_none_and_across_jobs_the_old_one_is_named),
    ON_ALL_STORES(disposing_the_latest_uncovers_the_one_before),
    ON_VISIBLE_STORES(folders_that_only_resemble_checkpoints_are_passed_over),
    ON_VISIBLE_STORES(a_lost_manifest_is_damage_with_or_without_the_claims),
    ON_ALL_STORES(a_job_does_not_see_the_jobs_below_it),
    ON_VISIBLE_STORES(a_plain_copy_keeps_the_order_of_the_commits),
    ON_VISIBLE_STORES(without_recorded_times_a_close_answer_is_uncertain),
    ON_ALL_STORES(a_query_counts_savepoints_or_reports_the_newer_one),
    ON_ALL_STORES(a_query_without_roots_is_of_the_storages_own_job),
    END_OF_TESTS,
};
