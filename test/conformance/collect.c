/* Garbage collection: what it deletes and, above all, what it must keep. */
#include "conformance.h"

#include <signal.h>
#include <unistd.h>

#include "support/findings.h"

#define FLINK_NAME "0b5c3a1e-7d42-4f6a-9c18-2e8f5d7a6b30"
#define REPORT CKPT_COLLECT_NO_GRACE
#define DELETE (CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE)

/* After this long the collector sees a one-second lease as expired, even if the store's clock
 * counts whole seconds. */
enum { SHORT_LEASE_OVER_MS = 3000 };

/* Save checkpoint `id`, with one shared state that it references and an older one that is
 * garbage. */
static ckpt_completed *
save_with_garbage(fixture *f, ckpt_storage *storage, int64_t id)
{
    ckpt_location *location = claim(f, storage, id);

    write_shared(f, location, pattern(f, 99, INLINE_LIMIT + 99));
    ckpt_handle *live = write_shared(f, location, small_state(f, 1));
    let_time_pass(f, 0);
    return commit(f, location, NULL, live);
}

static void
only_what_is_unreferenced_and_older_than_the_newest_checkpoint_goes(fixture *f)
{
    ckpt_completed *completed = save_with_garbage(f, f->storage, 7);
    ckpt_location *worker = join_location(f, f->storage, 8);
    ckpt_handle *newer = write_shared(f, worker, small_state(f, 2));

    const findings *found = collect(f, "", DELETE, CKPT_OK);
    assert_int_equal(found->count, 2);
    assert_int_equal(found->garbage, 1);
    for (size_t i = 0; i < found->count; i++)
        assert_int_equal(found->entries[i].is_garbage,
                         found->entries[i].bytes == INLINE_LIMIT + 99);
    assert_int_equal(count_objects(f, "job/shared"), 2);
    assert_restores(f, completed, small_state(f, 1));
    assert_state(f, newer, AT_LOCATION(worker), small_state(f, 2));
}

static void
without_the_flag_garbage_is_only_reported(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    assert_true(
        finding_of(collect(f, "", REPORT, CKPT_OK), CKPT_FOUND_OBJECT, "job/shared/")->is_garbage);
    assert_int_equal(count_objects(f, "job/shared"), 2);
}

static void
nothing_goes_within_the_grace_period(fixture *f)
{
    ckpt_collection brief = {sizeof brief, CKPT_COLLECT_DELETE, .grace_ms = 1};

    save_with_garbage(f, f->storage, 1);
    assert_left(collect(f, "", CKPT_COLLECT_DELETE, CKPT_OK), CKPT_FOUND_OBJECT, "job/shared/",
                "grace period");
    assert_int_equal(count_objects(f, "job/shared"), 2);

    let_time_pass(f, f->store == STORE_S3 ? 1001 : 1);
    SUCCEEDS(ckpt->storage->collect, f->storage, NULL, &brief, NULL);
    assert_int_equal(count_objects(f, "job/shared"), 1);
}

static void
state_that_another_job_references_stays(fixture *f)
{
    ckpt_completed *base = save_with_garbage(f, f->storage, 1);
    ckpt_location *heir = claim(f, open_job(f, "heir", NULL), 1);

    commit(f, heir, base, saved_handle(f, base));
    save(f, f->storage, 2, small_state(f, 2));
    dispose_id(f, 1);
    assert_int_equal(collect(f, "", DELETE, CKPT_OK)->garbage, 1);
    assert_restores(f, resolve(f, url_of(f, "heir/chk-1")), small_state(f, 1));
}

static void
a_saver_at_work_can_still_use_its_base(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    ckpt_location *slow = claim(f, open_job(f, "other", NULL), 1);
    ckpt_completed *base = latest(f, NULL);
    ckpt_handle *reused = saved_handle(f, base);

    save(f, f->storage, 2, small_state(f, 2));
    dispose_id(f, 1);
    const findings *found = collect(f, "", DELETE, CKPT_OK);
    assert_left(found, CKPT_FOUND_OBJECT, "job/shared/", "being written");
    assert_left(found, CKPT_FOUND_LOCATION, "other/chk-1", "claim");
    assert_int_equal(found->garbage, 0);
    assert_restores(f, commit(f, slow, base, reused), small_state(f, 1));
    assert_int_equal(collect(f, "", DELETE, CKPT_OK)->garbage, 1);
}

static void
what_may_be_another_programs_is_reported_and_left(fixture *f)
{
    static const char *const cases[][2] = {
        {"job/taskowned/a", "task"},
        {"job/shared/op_Window_1/db/000012.sst", "ForSt"},
        {"job/notes.txt", "not part of the layout"},
        {"job/backup/b", "not part of the layout"},
        {"job/chk-1/stray", "stray"},
        {"readme", "not part of the layout"},
        {"retired/shared/" FLINK_NAME, "no complete checkpoint"},
        {"job/shared/report.docx", "neither ckpt nor Flink"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        put_text(f, cases[i][0], "x");
    let_time_pass(f, 0);
    save(f, f->storage, 1, small_state(f, 1));

    size_t before = count_objects(f, "");
    const findings *found = collect(f, "", DELETE, CKPT_OK);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_left(found, CKPT_FOUND_OBJECT, cases[i][0], cases[i][1]);
    assert_int_equal(found->count, COUNT(cases));
    assert_int_equal(count_objects(f, ""), before);
}

static void
a_job_named_shared_is_not_taken_for_state(fixture *f)
{
    ckpt_storage *inner = open_job_at(f, url_of(f, "job/shared"), "inner");

    put_text(f, "job/shared/inner/notes.txt", "x");
    ckpt_completed *completed = save(f, inner, 1, small_state(f, 1));
    let_time_pass(f, 0);
    save(f, f->storage, 1, small_state(f, 2));
    assert_int_equal(collect(f, "", DELETE, CKPT_OK)->garbage, 0);
    assert_restores(f, completed, small_state(f, 1));
}

static void
assert_obstructed(fixture *f, const char *obstacle, ckpt_status status)
{
    size_t before = count_objects(f, "");
    const findings *found = collect(f, "", DELETE, status);

    finding_of(found, CKPT_FOUND_OBSTACLE, obstacle);
    assert_left(found, CKPT_FOUND_OBJECT, "job/shared/", "obstacle");
    assert_int_equal(count_objects(f, ""), before);
}

static void
unknown_references_stop_all_deletion(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    finalize(f, open_metadata(f, claim(f, open_job(f, "silent", NULL), 1)));
    assert_obstructed(f, "silent/chk-1", CKPT_UNSUPPORTED);
}

static void
another_programs_metadata_stops_all_deletion(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    put_text(f, "foreign/chk-1/_metadata", "who knows");
    assert_obstructed(f, "foreign/chk-1", CKPT_UNSUPPORTED);
}

static void
an_unreadable_manifest_stops_all_deletion(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    save(f, open_job(f, "other", NULL), 1, small_state(f, 2));
    put_text(f, "other/chk-1/_manifest", "{}");
    assert_obstructed(f, "other/chk-1", CKPT_DAMAGED);
}

static void
a_missing_object_stops_all_deletion(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    ckpt_completed *other = save(f, open_job(f, "other", NULL), 1, small_state(f, 2));

    SUCCEEDS(ckpt->handle->discard, saved_handle(f, other), AT_CHECKPOINT(other), NULL);
    assert_obstructed(f, "other/chk-1", CKPT_DAMAGED);
}

static void
crash_with_uploads_open(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 5);
    ckpt_stream *shared = open_stream(f, location, CKPT_STATE_SHARED);

    write_state(f, location, small_state(f, 5));
    begin_upload(f, location);
    append(shared, pattern(f, 6, PART_SIZE + 1));
    SUCCEEDS(ckpt->stream->sync, shared, NULL);
    kill(getpid(), SIGKILL);
}

static void
what_a_crash_left_goes_once_its_process_has_ended(fixture *f)
{
    run_peer(f, crash_with_uploads_open);
    assert_int_equal(unfinished_uploads(f, "job/"), 2);
    assert_left(collect(f, "", CKPT_COLLECT_DELETE, CKPT_OK), CKPT_FOUND_LOCATION, "job/chk-5",
                "grace period");
    assert_int_equal(unfinished_uploads(f, "job/"), 2);

    const findings *found = collect(f, "", DELETE, CKPT_OK);
    assert_true(finding_of(found, CKPT_FOUND_LOCATION, "job/chk-5")->is_garbage);
    assert_true(finding_of(found, CKPT_FOUND_UPLOAD, "job/shared/")->is_garbage);
    assert_nothing_stored(f, "job/chk-5/");
    assert_nothing_stored(f, "job/shared/");
    assert_int_equal(collect(f, "", DELETE, CKPT_OK)->count, 0);
    claim(f, f->storage, 5);
}

static void
an_abandoned_location_goes_once_its_claim_has_expired(fixture *f)
{
    ckpt_location *location = claim(f, open_job(f, "job", OPTIONS("claim_lease", "1s")), 5);

    write_state(f, location, small_state(f, 5));
    release(f, location);
    let_time_pass(f, SHORT_LEASE_OVER_MS);
    assert_true(
        finding_of(collect(f, "", DELETE, CKPT_OK), CKPT_FOUND_LOCATION, "job/chk-5")->is_garbage);
    assert_nothing_stored(f, "job/chk-5/");
}

static void
a_claim_that_is_renewed_outlives_its_lease(fixture *f)
{
    ckpt_location *slow = claim(f, open_job(f, "job", OPTIONS("claim_lease", "2s")), 1);
    ckpt_handle *handle = write_state(f, slow, small_state(f, 1));

    let_time_pass(f, SHORT_LEASE_OVER_MS + 1000);
    save(f, f->storage, 2, small_state(f, 2));
    assert_left(collect(f, "", DELETE, CKPT_OK), CKPT_FOUND_LOCATION, "job/chk-1", "claim");
    assert_restores(f, commit(f, slow, NULL, handle), small_state(f, 1));
}

static void
a_folder_with_no_claim_goes_unless_it_may_be_pending(fixture *f)
{
    put_text(f, "job/chk-1/" FLINK_NAME, "x");
    put_text(f, "job/chk-10/" FLINK_NAME, "x");
    let_time_pass(f, 0);
    save(f, f->storage, 2, small_state(f, 1));

    const findings *found = collect(f, "", DELETE, CKPT_OK);
    assert_left(found, CKPT_FOUND_LOCATION, "job/chk-10", "pending");
    assert_int_equal(count_objects(f, "job/chk-1"), 0);
    assert_int_equal(count_objects(f, "job/chk-10"), 1);
}

static void
a_lost_manifest_stops_all_deletion(fixture *f)
{
    save_with_garbage(f, f->storage, 1);
    save(f, f->storage, 2, small_state(f, 2));
    SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "job/chk-2/_manifest"), NULL);
    assert_obstructed(f, "job/chk-2", CKPT_DAMAGED);
}

static void
an_unfinished_savepoint_stays(fixture *f)
{
    ckpt_location *savepoint = NULL;

    SUCCEEDS(ckpt->storage->savepoint_location, f->storage, 1, url_of(f, "job"), NULL, &savepoint);
    ckpt_handle *handle = write_state(f, own(f, savepoint), small_state(f, 1));
    let_time_pass(f, 0);
    save(f, f->storage, 2, small_state(f, 2));
    assert_left(collect(f, "", DELETE, CKPT_OK), CKPT_FOUND_LOCATION, "job/savepoint-",
                "savepoint");
    assert_restores(f, commit(f, savepoint, NULL, handle), small_state(f, 1));
}

static void
collecting_inside_a_job_deletes_nothing(fixture *f)
{
    ckpt_completed *completed = save_with_garbage(f, f->storage, 1);
    size_t before = count_objects(f, "");

    collect(f, "job/shared", DELETE, CKPT_OK);
    collect(f, "job/chk-1", DELETE, CKPT_OK);
    collect(f, "job/_claims", DELETE, CKPT_OK);
    assert_int_equal(count_objects(f, ""), before);
    assert_restores(f, completed, small_state(f, 1));
}

static void
unknown_flags_are_refused(fixture *f)
{
    collect(f, "", UNKNOWN_FLAG, CKPT_INVALID);
}

const test_case collect_tests[] = {
    ON_ALL_STORES(only_what_is_unreferenced_and_older_than_the_newest_checkpoint_goes),
    ON_ALL_STORES(without_the_flag_garbage_is_only_reported),
    ON_ALL_STORES(nothing_goes_within_the_grace_period),
    ON_ALL_STORES(state_that_another_job_references_stays),
    ON_ALL_STORES(a_saver_at_work_can_still_use_its_base),
    ON_ALL_STORES(what_may_be_another_programs_is_reported_and_left),
    ON_ALL_STORES(a_job_named_shared_is_not_taken_for_state),
    ON_ALL_STORES(unknown_references_stop_all_deletion),
    ON_ALL_STORES(another_programs_metadata_stops_all_deletion),
    ON_ALL_STORES(an_unreadable_manifest_stops_all_deletion),
    ON_ALL_STORES(a_missing_object_stops_all_deletion),
    PEER(crash_with_uploads_open),
    ON_VISIBLE_STORES(what_a_crash_left_goes_once_its_process_has_ended),
    ON_VISIBLE_STORES(an_abandoned_location_goes_once_its_claim_has_expired),
    ON_VISIBLE_STORES(a_claim_that_is_renewed_outlives_its_lease),
    ON_ALL_STORES(a_folder_with_no_claim_goes_unless_it_may_be_pending),
    ON_ALL_STORES(a_lost_manifest_stops_all_deletion),
    ON_ALL_STORES(an_unfinished_savepoint_stays),
    ON_ALL_STORES(collecting_inside_a_job_deletes_nothing),
    ON_ALL_STORES(unknown_flags_are_refused),
    END_OF_TESTS,
};
