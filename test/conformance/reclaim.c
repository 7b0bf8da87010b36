/* Retention keeps a job's storage near what its kept checkpoints need, or says why not. */
#include "conformance.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/findings.h"

static void
assert_frees_all_but(fixture *f, uint64_t count)
{
    retain_reporting(f, f->storage, count, CKPT_OK);
    assert_int_equal(count_objects(f, "job/shared"), count);
    assert_int_equal(counters_of(f->storage).held_back_bytes, 0);
}

static void
save_several(fixture *f, uint64_t count)
{
    for (uint64_t seed = 1; seed <= count; seed++)
        save_next_shared(f, f->storage, seed);
}

static void
claiming_the_next_before_retaining_holds_nothing_back(fixture *f)
{
    ckpt_location *next = claim_next(f, f->storage);

    for (uint64_t i = 1; i <= 6; i++) {
        ckpt_location *current = next;

        next = claim_next(f, f->storage);
        commit(f, current, NULL, write_shared(f, current, small_state(f, i)));
        assert_frees_all_but(f, 1);
    }
}

static void
another_storage_of_this_process_keeps_its_base(fixture *f)
{
    save_several(f, 1);
    ckpt_location *second = claim_next(f, f->storage);
    ckpt_location *slow = claim_next(f, open_job(f, "job", NULL));
    ckpt_completed *base = latest(f, NULL);
    ckpt_handle *reused = saved_handle(f, base);

    claim_next(f, f->storage);
    commit(f, second, NULL, write_shared(f, second, small_state(f, 2)));
    const findings *found = retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_true(finding_of(found, CKPT_FOUND_DISPOSED, "job/chk-1")->is_garbage);
    assert_restores(f, commit(f, slow, base, reused), small_state(f, 1));
}

static void
what_a_live_saver_has_written_stays_and_is_reported(fixture *f)
{
    enum { COMMIT_LAG_MS = 2000 };

    save_several(f, 4);
    let_time_pass(f, COMMIT_LAG_MS);
    ckpt_location *next = claim_next(f, open_job(f, "job", NULL));
    ckpt_handle *fresh = write_shared(f, next, small_state(f, 5));

    let_time_pass(f, 0);
    save_next_shared(f, f->storage, 6);
    const findings *found = retain_reporting(f, f->storage, 2, CKPT_OK);
    assert_true(finding_of(found, CKPT_FOUND_DISPOSED, "job/chk-3")->is_garbage);
    assert_int_equal(count_objects(f, "job/shared"), 3);
    assert_int_equal(counters_of(f->storage).held_back_bytes, small_state(f, 5).size);
    assert_restores(f, commit(f, next, NULL, fresh), small_state(f, 5));
}

static void
a_saver_can_use_a_base_that_was_committed_after_its_claim(fixture *f)
{
    ckpt_location *slow = claim_next(f, open_job(f, "job", NULL));

    let_time_pass(f, 0);
    ckpt_completed *base = save_next_shared(f, f->storage, 2);
    ckpt_handle *reused = saved_handle(f, base);

    save_next_shared(f, f->storage, 3);
    retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_restores(f, commit(f, slow, base, reused), small_state(f, 2));
}

static void
an_overtaken_saver_keeps_its_base_and_nothing_much_newer(fixture *f)
{
    enum { TENTH_OF_LEASE_MS = 1000 };

    save_several(f, 1);
    ckpt_location *slow = claim_next(f, open_job(f, "job", OPTIONS("claim_lease", "10s")));
    ckpt_completed *base = latest(f, NULL);
    ckpt_handle *reused = saved_handle(f, base);

    let_time_pass(f, TENTH_OF_LEASE_MS);
    for (uint64_t seed = 3; seed <= 5; seed++) {
        save_next_shared(f, f->storage, seed);
        finding_of(retain_reporting(f, f->storage, 1, CKPT_OK), CKPT_FOUND_OBJECT, "job/shared/");
        assert_int_equal(counters_of(f->storage).held_back_bytes, small_state(f, 1).size);
        assert_int_equal(count_objects(f, "job/shared"), 2);
    }
    assert_restores(f, commit(f, slow, base, reused), small_state(f, 1));
}

/* The second commit has its date, but does not show yet, when a saver claims and opens its base. */
static void
a_saver_keeps_a_base_whose_successor_showed_late(fixture *f)
{
    const char *job = text(f, "%s/job", f->root + strlen("file://"));
    struct stat claim_facts;

    save_several(f, 1);
    ckpt_location *second = claim_next(f, f->storage);
    ckpt_handle *state = write_shared(f, second, small_state(f, 2));

    let_time_pass(f, 0);
    ckpt_location *slow = claim_next(f, open_job(f, "job", NULL));
    ckpt_completed *base = latest(f, NULL);
    ckpt_handle *reused = saved_handle(f, base);

    commit(f, second, NULL, state);
    assert_int_equal(stat(text(f, "%s/_claims/3", job), &claim_facts), 0);
    const struct timespec dates[] = {claim_facts.st_mtim, claim_facts.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, text(f, "%s/chk-2/_metadata", job), dates, 0), 0);

    const findings *found = retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_true(finding_of(found, CKPT_FOUND_DISPOSED, "job/chk-1")->is_garbage);
    assert_restores(f, commit(f, slow, base, reused), small_state(f, 1));
}

static void
a_sibling_in_mid_checkpoint_holds_nothing_back(fixture *f)
{
    save_several(f, 3);
    write_shared(f, claim_next(f, open_job(f, "sibling", NULL)), small_state(f, 9));
    save_several(f, 2);
    assert_frees_all_but(f, 1);
    assert_int_equal(count_objects(f, "sibling/shared"), 1);
}

static void
a_damaged_or_foreign_sibling_holds_nothing_back(fixture *f)
{
    save_next_shared(f, open_job(f, "damaged", NULL), 1);
    put_text(f, "damaged/chk-1/_manifest", "{}");
    put_text(f, "foreign/chk-1/_metadata", "who knows");
    save_several(f, 3);
    assert_frees_all_but(f, 1);
}

static void
a_saver_of_release_1_0_0_holds_everything_back(fixture *f)
{
    save_several(f, 2);
    put_text(f, "sibling/_claims/1",
             "{\"format\":\"1\",\"token\":\"c9ee131c7c2969b7127f101c12e65dba-1\",\"lease_ms\":"
             "\"300000\"}\n");
    assert_left(retain_reporting(f, f->storage, 1, CKPT_OK), CKPT_FOUND_OBJECT, "job/shared/",
                "being written");
    assert_int_equal(count_objects(f, "job/shared"), 2);
}

static void
a_borrower_outside_the_url_keeps_what_it_uses(fixture *f)
{
    ckpt_storage *lender = open_job_at(f, url_of(f, "a"), "lender");
    ckpt_completed *base = save_next_shared(f, lender, 1);
    ckpt_location *heir = claim(f, open_job_at(f, url_of(f, "b"), "heir"), 1);
    ckpt_completed *borrowed = commit(f, heir, base, saved_handle(f, base));

    save_next_shared(f, lender, 2);
    let_time_pass(f, 0);
    save_next_shared(f, lender, 3);
    retain_reporting(f, lender, 1, CKPT_OK);
    assert_int_equal(count_objects(f, "a/lender/shared"), 2);
    assert_int_equal(counters_of(lender).held_back_bytes, 0);
    assert_int_equal(collect(f, "a", CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE, CKPT_OK)->garbage,
                     0);
    assert_restores(f, borrowed, small_state(f, 1));

    SUCCEEDS(ckpt->completed->dispose, borrowed, NULL);
    retain_reporting(f, lender, 1, CKPT_OK);
    assert_int_equal(count_objects(f, "a/lender/shared"), 1);
}

static void
other_programs_files_in_shared_stay(fixture *f)
{
    static const char *const keys[] = {"job/shared/report.docx", "job/shared/2026/prices.csv",
                                       "job/shared/cache/0123456789abcdef0123456789abcdef",
                                       "job/chk-0/notes.txt"};

    for (size_t i = 0; i < COUNT(keys); i++)
        put_text(f, keys[i], "precious");
    let_time_pass(f, 0);
    save_several(f, 2);
    retain_reporting(f, f->storage, 1, CKPT_OK);
    assert_int_equal(collect(f, "", CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE, CKPT_OK)->garbage,
                     0);
    for (size_t i = 0; i < COUNT(keys); i++)
        assert_int_equal(get_object(f, keys[i]).size, strlen("precious"));
}

static void
failed_saves_go_before_the_job_has_a_checkpoint(fixture *f)
{
    ckpt_location *failed = claim_next(f, f->storage);

    write_shared(f, failed, small_state(f, 1));
    SUCCEEDS(ckpt->location->dispose_on_failure, failed, NULL);
    assert_frees_all_but(f, 0);
}

static void
die_while_saving(fixture *f)
{
    ckpt_location *location = claim_next(f, f->storage);
    ckpt_stream *upload = open_stream(f, location, CKPT_STATE_SHARED);

    write_state(f, location, small_state(f, 1));
    write_shared(f, location, small_state(f, 2));
    append(upload, pattern(f, 3, PART_SIZE + 1));
    SUCCEEDS(ckpt->stream->sync, upload, NULL);
    kill(getpid(), SIGKILL);
}

static void
killed_saves_go_without_waiting_for_their_leases(fixture *f)
{
    save_several(f, 1);
    run_peer(f, die_while_saving);
    run_peer(f, die_while_saving);
    assert_int_equal(unfinished_uploads(f, "job/"), 2);

    assert_frees_all_but(f, 1);
    assert_ids(f, "1");
    assert_int_equal(unfinished_uploads(f, "job/"), 0);
}

static void
a_linked_shared_folder_is_freed_of_this_jobs_state_only(fixture *f)
{
    const char *root = f->root + strlen("file://");
    ckpt_storage *neighbour = open_job_at(f, url_of(f, "far"), "job");

    put_text(f, "big/keep", "x");
    save(f, f->storage, 1, small_state(f, 1));
    save(f, neighbour, 1, small_state(f, 1));
    assert_int_equal(symlink("../big", text(f, "%s/job/shared", root)), 0);
    assert_int_equal(symlink("../../big", text(f, "%s/far/job/shared", root)), 0);
    ckpt_completed *theirs = save_next_shared(f, neighbour, 7);
    let_time_pass(f, 0);
    save_several(f, 3);

    retain_reporting(f, open_job_at(f, url_of(f, "job"), NULL), 1, CKPT_OK);
    assert_int_equal(count_objects(f, "big"), 3);
    assert_restores(f, latest(f, NULL), small_state(f, 3));
    assert_restores(f, theirs, small_state(f, 7));
}

const test_case reclaim_tests[] = {
    ON_ALL_STORES(claiming_the_next_before_retaining_holds_nothing_back),
    ON_ALL_STORES(another_storage_of_this_process_keeps_its_base),
    ON_ALL_STORES(what_a_live_saver_has_written_stays_and_is_reported),
    ON_ALL_STORES(a_saver_can_use_a_base_that_was_committed_after_its_claim),
    ON_ALL_STORES(an_overtaken_saver_keeps_its_base_and_nothing_much_newer),
    ON_FILE(a_saver_keeps_a_base_whose_successor_showed_late),
    ON_ALL_STORES(a_sibling_in_mid_checkpoint_holds_nothing_back),
    ON_ALL_STORES(a_damaged_or_foreign_sibling_holds_nothing_back),
    ON_ALL_STORES(a_saver_of_release_1_0_0_holds_everything_back),
    ON_ALL_STORES(a_borrower_outside_the_url_keeps_what_it_uses),
    ON_ALL_STORES(other_programs_files_in_shared_stay),
    ON_ALL_STORES(failed_saves_go_before_the_job_has_a_checkpoint),
    PEER(die_while_saving),
    ON_VISIBLE_STORES(killed_saves_go_without_waiting_for_their_leases),
    ON_FILE(a_linked_shared_folder_is_freed_of_this_jobs_state_only),
    END_OF_TESTS,
};
