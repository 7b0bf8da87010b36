/* Every kind of dispose leaves nothing, and touches nothing else. */
#include "conformance.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* The ways to remove checkpoint 1, which `holder` has claimed. */
typedef void (*dispose_fn)(fixture *f, ckpt_location *holder);

static void
by_holder(fixture *f, ckpt_location *holder)
{
    (void)f;
    SUCCEEDS(ckpt->location->dispose_on_failure, holder, NULL);
}

static void
by_id(fixture *f, ckpt_location *holder)
{
    dispose_id(f, ckpt->location->id(holder));
}

static void
by_pointer(fixture *f, ckpt_location *holder)
{
    const char *pointer = text(f, "%s/_metadata", ckpt->location->pointer(holder));

    SUCCEEDS(ckpt->storage->dispose, open_worker(f, "other", NULL), pointer, NULL, NULL);
}

static void
assert_removes_chk_1_alone(fixture *f, dispose_fn dispose)
{
    ckpt_location *holder = claim(f, f->storage, 1);
    ckpt_handle *shared = write_shared(f, holder, small_state(f, 0));
    ckpt_location *busy = claim(f, f->storage, 11);
    ckpt_stream *upload = begin_upload(f, busy);

    assert_int_equal(try_save(holder, small_state(f, 1)), CKPT_OK);
    save(f, f->storage, 10, small_state(f, 10));
    for (int repeat = 0; repeat < 2; repeat++) {
        dispose(f, holder);
        assert_nothing_stored(f, "job/chk-1/");
    }

    assert_restores(f, resolve(f, url_of(f, "job/chk-10")), small_state(f, 10));
    assert_id_taken(f->storage, 10);
    assert_state(f, shared, AT_LOCATION(busy), small_state(f, 0));
    assert_restores(f, commit(f, busy, NULL, finish(f, upload, 0)), pattern(f, 0, PART_SIZE + 1));
    assert_restores(f, save(f, f->storage, 1, small_state(f, 2)), small_state(f, 2));
}

static void
the_holder_removes_chk_1_and_leaves_chk_10(fixture *f)
{
    assert_removes_chk_1_alone(f, by_holder);
}

static void
an_id_removes_chk_1_and_leaves_chk_10(fixture *f)
{
    assert_removes_chk_1_alone(f, by_id);
}

static void
a_pointer_removes_chk_1_and_leaves_chk_10(fixture *f)
{
    assert_removes_chk_1_alone(f, by_pointer);
}

static void
a_completed_checkpoint_disposes_itself(fixture *f)
{
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));

    save(f, f->storage, 10, small_state(f, 10));
    SUCCEEDS(ckpt->completed->dispose, completed, NULL);
    SUCCEEDS(ckpt->completed->dispose, completed, NULL);

    assert_nothing_stored(f, "job/chk-1/");
    assert_string_equal(pointer_of(completed), url_of(f, "job/chk-1"));
    assert_restores(f, latest(f, NULL), small_state(f, 10));
}

static void
removed_counts_what_was_there(fixture *f)
{
    assert_int_equal(dispose_id(f, 1), 0);
    save(f, f->storage, 1, small_state(f, 1));
    assert_int_equal(dispose_id(f, 1), 3); /* The state, the manifest and the metadata. */
    assert_int_equal(dispose_id(f, 1), 0);
}

static void
disposing_an_unused_id_does_not_use_it(fixture *f)
{
    dispose_id(f, 50);

    assert_int_equal(ckpt->location->id(claim_next(f, f->storage)), 1);
}

static void
a_pointer_that_is_no_checkpoints_folder_is_refused(fixture *f)
{
    static const char *const keys[] = {
        "",         "job",        "job/",         "job/_metadata",      "job/shared", "job/_claims",
        "job/chk-", "job/chk-1x", "job/chk-1/..", "job/chk-1/_manifest"};
    ckpt_location *location = claim(f, f->storage, 1);

    commit(f, location, NULL, write_shared(f, location, small_state(f, 1)));
    for (size_t i = 0; i < COUNT(keys); i++)
        FAILS(CKPT_INVALID, ckpt->storage->dispose, f->storage, url_of(f, keys[i]), NULL, NULL);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
a_folder_with_stray_metadata_is_not_disposed(fixture *f)
{
    stored_put(f, "data/_metadata", pattern(f, 1, 10));
    stored_put(f, "data/precious", pattern(f, 2, 10));

    FAILS(CKPT_INVALID, ckpt->completed->dispose, resolve(f, url_of(f, "data")), NULL);
    assert_int_equal(stored_keys(f, "data/").count, 2);
}

static void
a_folder_of_jobs_that_is_named_like_a_checkpoint_is_refused(fixture *f)
{
    ckpt_completed *inside =
        save(f, open_job_at(f, url_of(f, "chk-1"), "job"), 5, small_state(f, 1));

    FAILS(CKPT_INVALID, ckpt->storage->dispose, f->storage, url_of(f, "chk-1"), NULL, NULL);
    assert_restores(f, resolve(f, pointer_of(inside)), small_state(f, 1));
}

static void
a_copy_in_a_folder_of_another_name_goes_without_its_neighbours(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    key_list keys = stored_keys(f, "job/chk-1/");
    for (size_t i = 0; i < keys.count; i++)
        stored_put(f, text(f, "backup%s", strrchr(keys.keys[i], '/')), stored_get(f, keys.keys[i]));
    stored_put(f, "backup/precious", pattern(f, 2, 10));

    SUCCEEDS(ckpt->completed->dispose, resolve(f, url_of(f, "backup")), NULL);
    assert_int_equal(stored_keys(f, "backup/").count, 1);
    assert_true(is_stored(f, "backup/precious"));
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
stray_keys_go_with_the_folder_and_neighbours_stay(fixture *f)
{
    static const char *const strays[] = {"job/chk-1/a b+c&<d", "job/chk-1/deep/er/key",
                                         "job/chk-1/.hidden"};
    static const char *const neighbours[] = {"job/chk-1.txt", "job/chk-1-old/key",
                                             "job/taskowned/key"};

    save(f, f->storage, 1, small_state(f, 1));
    for (size_t i = 0; i < COUNT(strays); i++)
        stored_put(f, strays[i], pattern(f, i, 10));
    for (size_t i = 0; i < COUNT(neighbours); i++)
        stored_put(f, neighbours[i], pattern(f, i, 10));

    dispose_id(f, 1);
    assert_nothing_stored(f, "job/chk-1/");
    for (size_t i = 0; i < COUNT(neighbours); i++)
        assert_true(is_stored(f, neighbours[i]));
}

static void
the_holder_aborts_its_own_uploads_and_writes_no_more(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_stream *unfinished = begin_upload(f, location);
    ckpt_metadata *metadata = open_metadata(f, location);
    ckpt_handle *handle = NULL;

    finish(f, begin_upload(f, location), CKPT_NO_WAIT);
    by_holder(f, location);

    FAILS(CKPT_CANCELLED, ckpt->stream->finish, unfinished, 0, NULL, &handle);
    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_nothing_stored(f, "job/chk-1/");
}

static void
a_repeated_dispose_on_failure_spares_the_next_holder(fixture *f)
{
    ckpt_location *former = claim(f, f->storage, 1);

    by_holder(f, former);
    save(f, f->storage, 1, small_state(f, 1));

    ckpt_status status = ckpt->location->dispose_on_failure(former, NULL, NULL);
    assert_true(status == CKPT_OK || status == CKPT_CONFLICT);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

enum { MANY_OBJECTS = 2500 }; /* More than two pages of a listing, and two batches of deletes. */

static void
write_many_objects(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("inline_threshold", "0"));
    ckpt_location *location = join_location(f, storage, 1);
    ckpt_handle *handles[MANY_OBJECTS];
    bytes state = pattern(f, 1, 1);

    for (size_t i = 0; i < MANY_OBJECTS; i++) {
        ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);
        append(stream, state);
        handles[i] = finish(f, stream, CKPT_NO_WAIT);
    }
    for (size_t i = 0; i < MANY_OBJECTS; i++)
        SUCCEEDS(ckpt->handle->wait, handles[i], NULL);
}

static void
die_during_an_upload(fixture *f)
{
    begin_upload(f, join_location(f, f->storage, 1));
    assert_int_equal(raise(SIGKILL), 0);
}

/* The memory store is private to this process, so there a second storage leaves the upload open. */
static void
leave_an_unfinished_upload(fixture *f)
{
    if (f->store == STORE_MEM) {
        begin_upload(f, join_location(f, open_worker(f, "job", NULL), 1));
        return;
    }
    int status = run_peer(f, die_during_an_upload);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(unfinished_uploads(f, "job/chk-1/"), 1);
}

static void
an_id_removes_2500_objects_and_the_upload_of_a_killed_process(fixture *f)
{
    save(f, f->storage, 10, small_state(f, 10));
    release(f, claim(f, f->storage, 1));
    run_elsewhere(f, write_many_objects);
    leave_an_unfinished_upload(f);
    assert_true(list_checkpoints(f, NULL)->entries[0].bytes >= MANY_OBJECTS);

    /* The count includes the unfinished upload, and its `_upload.` record if there is one. */
    assert_in_range(dispose_id(f, 1), MANY_OBJECTS + 1, MANY_OBJECTS + 2);
    assert_nothing_stored(f, "job/chk-1/");
    assert_restores(f, latest(f, NULL), small_state(f, 10));
}

static void
the_holder_removes_what_a_killed_worker_left(fixture *f)
{
    ckpt_location *holder = claim(f, f->storage, 1);

    write_state(f, join_location(f, open_worker(f, "job", NULL), 1), small_state(f, 1));
    leave_an_unfinished_upload(f);
    by_holder(f, holder);
    assert_nothing_stored(f, "job/chk-1/");
}

const test_case dispose_tests[] = {
    ON_ALL_STORES(the_holder_removes_chk_1_and_leaves_chk_10),
    ON_ALL_STORES(an_id_removes_chk_1_and_leaves_chk_10),
    ON_ALL_STORES(a_pointer_removes_chk_1_and_leaves_chk_10),
    ON_ALL_STORES(a_completed_checkpoint_disposes_itself),
    ON_ALL_STORES(removed_counts_what_was_there),
    ON_ALL_STORES(disposing_an_unused_id_does_not_use_it),
    ON_ALL_STORES(a_pointer_that_is_no_checkpoints_folder_is_refused),
    ON_VISIBLE_STORES(a_folder_with_stray_metadata_is_not_disposed),
    ON_ALL_STORES(a_folder_of_jobs_that_is_named_like_a_checkpoint_is_refused),
    ON_VISIBLE_STORES(a_copy_in_a_folder_of_another_name_goes_without_its_neighbours),
    ON_VISIBLE_STORES(stray_keys_go_with_the_folder_and_neighbours_stay),
    ON_ALL_STORES(the_holder_aborts_its_own_uploads_and_writes_no_more),
    ON_ALL_STORES(a_repeated_dispose_on_failure_spares_the_next_holder),
    PEER(write_many_objects),
    PEER(die_during_an_upload),
    ON_ALL_STORES(an_id_removes_2500_objects_and_the_upload_of_a_killed_process),
    ON_ALL_STORES(the_holder_removes_what_a_killed_worker_left),
    END_OF_TESTS,
};
