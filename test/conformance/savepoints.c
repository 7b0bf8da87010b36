/* Savepoints: checkpoints that hold all their state, in a folder that the user owns. */
#include "conformance.h"

#include <string.h>

#define MAGIC "\x05\x5f\x3f\x18"

static ckpt_location *
begin(fixture *f, int64_t id)
{
    return begin_savepoint(f, f->storage, id, url_of(f, "saved"));
}

static ckpt_completed *
commit_shared(fixture *f, ckpt_location *location, bytes state)
{
    return commit(f, location, NULL, write_shared(f, location, state));
}

static void
assert_named(fixture *f, const ckpt_location *location, const char *start)
{
    const char *folder = folder_of(f, location);

    assert_string_equal(text(f, "%.*s", (int)strlen(start), folder), start);
    assert_int_equal(strspn(folder + strlen(start), "0123456789abcdef"), 12);
    assert_string_equal(folder + strlen(start) + 12, "/");
}

static const char *
assert_refused(ckpt_storage *storage, int64_t id, const char *folder)
{
    ckpt_location *location = UNSET;
    const char *message = FAILS(CKPT_INVALID, ckpt->storage->savepoint_location, storage, id,
                                folder, NULL, &location);

    assert_null(location);
    return message;
}

static void
a_given_folder_overrides_the_default_and_one_is_needed(fixture *f)
{
    ckpt_config config = job_config(f, "job", NULL);

    config.savepoint_url = url_of(f, "default/");
    ckpt_storage *storage = open_storage(f, config);
    assert_named(f, begin_savepoint(f, storage, 1, NULL), "default/savepoint-job-");
    assert_named(f, begin_savepoint(f, storage, 1, url_of(f, "given/")), "given/savepoint-job-");
    assert_contains(assert_refused(f->storage, 1, NULL), "savepoint URL");
}

static void
the_name_has_six_characters_of_the_job_and_twelve_random_digits(fixture *f)
{
    static const char *const jobs[][2] = {
        {"0123456789abcdef0123456789abcdef", "012345"}, {"a-b", "a-b"}, {"ééééééé", "éééééé"}};

    for (size_t i = 0; i < COUNT(jobs); i++)
        assert_named(f, begin_savepoint(f, open_job(f, jobs[i][0], NULL), 1, f->root),
                     text(f, "savepoint-%s-", jobs[i][1]));
    assert_named(f, begin_savepoint(f, open_job_at(f, url_of(f, "own-folder"), NULL), 1, f->root),
                 "savepoint-own-fo-");
    assert_string_not_equal(folder_of(f, begin(f, 1)), folder_of(f, begin(f, 1)));
}

static void
negative_ids_and_unfit_folders_are_invalid(fixture *f)
{
    bytes reference = reference_of(f, begin(f, 0));
    ckpt_location *view = UNSET;

    assert_contains(assert_refused(f->storage, -1, f->root), "negative");
    assert_refused(f->storage, 1, "");
    assert_refused(f->storage, 1, "hdfs://host/saved");
    assert_refused(f->storage, 1, url_of(f, "job/chk-1"));
    assert_refused(f->storage, 1, ckpt->location->pointer(begin(f, 1)));
    FAILS(CKPT_INVALID, ckpt->storage->location_from_reference, f->storage, -1, reference.data,
          reference.size, &view);
    assert_null(view);
}

static void
a_folder_that_cannot_be_written_fails_before_any_state_is_taken(fixture *f)
{
    ckpt_location *location = UNSET;

    stored_put(f, "file", pattern(f, 1, 1));
    FAILS(CKPT_IO, ckpt->storage->savepoint_location, f->storage, 1, url_of(f, "file"), NULL,
          &location);
    assert_null(location);
}

static void
the_reference_is_flinks_magic_and_the_url(fixture *f)
{
    ckpt_location *location = begin_savepoint(f, f->storage, 7, url_of(f, "sauvé %41"));
    const char *expected = text(f, MAGIC "%s", ckpt->location->pointer(location));
    bytes reference = reference_of(f, location);

    assert_named(f, location, "sauvé %41/savepoint-job-");
    assert_same_bytes(reference, copy_bytes(f, expected, strlen(expected)));

    ckpt_location *view = join_reference(f, open_worker(f, "job", NULL), 7, reference);
    ckpt_metadata *metadata = NULL;
    assert_int_equal(ckpt->location->id(view), 7);
    assert_string_equal(ckpt->location->pointer(view), ckpt->location->pointer(location));
    assert_same_bytes(reference_of(f, view), reference);
    FAILS(CKPT_CONFLICT, ckpt->location->metadata_stream, view, &metadata);
    FAILS(CKPT_CONFLICT, ckpt->location->dispose_on_failure, view, NULL);
}

static void
bad_references_are_invalid(fixture *f)
{
    static const char *const references[] = {"\x05",
                                             MAGIC,
                                             "\x05\x5f\x3f\x19mem://b/saved",
                                             "mem://b/saved",
                                             MAGIC "relative/path",
                                             MAGIC "hdfs://host/saved",
                                             MAGIC "mem://b/../saved",
                                             MAGIC "mem://b/\xff"};
    static const char with_nul[] = MAGIC "mem://b/saved\0more";
    ckpt_location *view = UNSET;

    for (size_t i = 0; i < COUNT(references); i++)
        FAILS(CKPT_INVALID, ckpt->storage->location_from_reference, f->storage, 1, references[i],
              strlen(references[i]), &view);
    FAILS(CKPT_INVALID, ckpt->storage->location_from_reference, f->storage, 1, with_nul,
          sizeof with_nul - 1, &view);
    assert_null(view);
}

static void
shared_state_goes_into_the_savepoints_own_folder(fixture *f)
{
    ckpt_location *location = begin(f, 1);
    const char *folder = folder_of(f, location);

    commit_shared(f, location, small_state(f, 1));
    assert_same_bytes(stored_get(f, state_key(f, folder)), small_state(f, 1));
    assert_true(is_stored(f, text(f, "%s_metadata", folder)));
    assert_true(is_stored(f, text(f, "%s_manifest", folder)));
    assert_int_equal(stored_keys(f, "").count, 3);
}

static void
state_outside_its_folder_is_refused(fixture *f)
{
    ckpt_location *checkpoint = claim(f, f->storage, 1);
    ckpt_stream *task_owned = open_task_owned(f, f->storage);

    append(task_owned, small_state(f, 1));
    ckpt_handle *outside[] = {write_shared(f, checkpoint, small_state(f, 2)),
                              write_state(f, checkpoint, small_state(f, 3)),
                              write_state(f, begin(f, 2), small_state(f, 4)),
                              finish(f, task_owned, 0)};
    ckpt_completed *base = commit(f, checkpoint, NULL, outside[0]);
    ckpt_metadata *metadata = open_metadata(f, begin_savepoint(f, f->storage, 2, url_of(f, "job")));

    for (size_t i = 0; i < COUNT(outside); i++)
        FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, &outside[i], 1);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, base, outside, 1);
}

static void
a_checkpoint_cannot_lean_on_a_savepoints_state(fixture *f)
{
    ckpt_completed *savepoint = commit_shared(f, begin(f, 1), small_state(f, 1));
    ckpt_handle *handle = saved_handle(f, savepoint);
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 2));

    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, savepoint, &handle, 1);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, &handle, 1);
}

static void
dispose_on_failure_removes_all_of_it_and_spares_its_neighbour(fixture *f)
{
    ckpt_completed *neighbour = commit_shared(f, begin(f, 1), small_state(f, 1));
    ckpt_location *location = begin(f, 1);
    ckpt_location *view =
        join_reference(f, open_worker(f, "job", NULL), 1, reference_of(f, location));

    write_shared(f, view, small_state(f, 2));
    begin_upload(f, view);
    commit_shared(f, location, small_state(f, 3));
    for (int i = 0; i < 2; i++) {
        SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
        assert_nothing_stored(f, folder_of(f, location));
    }
    assert_restores(f, resolve(f, pointer_of(neighbour)), small_state(f, 1));
}

static void
a_savepoint_that_another_disposed_cannot_be_finalized(fixture *f)
{
    ckpt_location *location = begin(f, 1);
    ckpt_handle *handle = write_state(f, location, small_state(f, 1));
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &handle, 1);
    SUCCEEDS(ckpt->storage->dispose, open_worker(f, "other", NULL),
             ckpt->location->pointer(location), NULL, NULL);
    FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, NULL);
    assert_no_checkpoint(f, folder_of(f, location));
    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    assert_nothing_stored(f, folder_of(f, location));
}

/* Copies only the objects' bytes, so any metadata that the store keeps with them is lost. */
static void
copy_folder(fixture *f, const char *from, const char *to)
{
    key_list keys = stored_keys(f, from);

    for (size_t i = 0; i < keys.count; i++)
        stored_put(f, text(f, "%s%s", to, keys.keys[i] + strlen(from)),
                   stored_get(f, keys.keys[i]));
}

static void
a_plain_copy_outlives_the_original_and_discards_its_own_objects(fixture *f)
{
    static const char *const copies[] = {"top/", "a/b/c/before-upgrade/",
                                         "a/savepoint-other-0123456789ab/"};
    ckpt_location *location = begin(f, 7);
    ckpt_completed *original = commit_shared(f, location, small_state(f, 1));

    for (size_t i = 0; i < COUNT(copies); i++)
        copy_folder(f, folder_of(f, location), copies[i]);
    SUCCEEDS(ckpt->completed->dispose, original, NULL);
    assert_nothing_stored(f, "saved/");

    for (size_t i = 0; i < COUNT(copies); i++) {
        ckpt_completed *copy = latest(f, url_of(f, copies[i]));

        assert_int_equal(ckpt->completed->info(copy)->id, 7);
        assert_true(ckpt->completed->info(copy)->flags & CKPT_CHECKPOINT_SAVEPOINT);
        assert_restores(f, copy, small_state(f, 1));
        SUCCEEDS(ckpt->handle->discard, saved_handle(f, copy), AT_CHECKPOINT(copy), NULL);
        assert_int_equal(stored_keys(f, copies[i]).count, 2);
        SUCCEEDS(ckpt->completed->dispose, copy, NULL);
        assert_nothing_stored(f, copies[i]);
    }
}

static void
a_savepoint_is_latest_only_by_its_own_pointer_and_uses_no_id(fixture *f)
{
    static const char *const folders[] = {"job", "saved"};

    save(f, f->storage, 1, small_state(f, 1));
    for (size_t i = 0; i < COUNT(folders); i++) {
        ckpt_location *location = begin_savepoint(f, f->storage, 9, url_of(f, folders[i]));
        const char *pointer = pointer_of(commit_shared(f, location, small_state(f, 2)));

        assert_restores(f, latest(f, pointer), small_state(f, 2));
        assert_restores(f, resolve(f, text(f, "%s/_metadata", pointer)), small_state(f, 2));
    }
    assert_restores(f, latest(f, NULL), small_state(f, 1));
    assert_restores(f, latest(f, f->root), small_state(f, 1));
    assert_no_checkpoint(f, "saved");
    assert_int_equal(ckpt->location->id(claim_next(f, f->storage)), 2);
}

static void
retention_never_takes_a_savepoint(fixture *f)
{
    ckpt_location *location = begin_savepoint(f, f->storage, 1, url_of(f, "job"));
    ckpt_completed *savepoint = commit_shared(f, location, small_state(f, 1));

    SUCCEEDS(ckpt->completed->retain, save(f, f->storage, 2, small_state(f, 2)), 1, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->completed->retain, savepoint, 1, NULL, NULL);
    assert_restores(f, resolve(f, pointer_of(savepoint)), small_state(f, 1));
}

static void
savepoints_are_listed_as_such_complete_or_not(fixture *f)
{
    ckpt_completed *complete = commit_shared(f, begin(f, 7), small_state(f, 1));
    ckpt_location *unfinished = begin_savepoint(f, f->storage, 8, url_of(f, "unfinished"));

    write_state(f, unfinished, small_state(f, 2));
    const listing *found = list_checkpoints(f, f->root);
    assert_int_equal(found->count, 2);
    assert_string_equal(found->entries[0].pointer, pointer_of(complete));
    assert_int_equal(found->entries[0].id, 7);
    assert_int_equal(found->entries[0].flags, CKPT_CHECKPOINT_SAVEPOINT | CKPT_CHECKPOINT_COMPLETE |
                                                  CKPT_CHECKPOINT_MANIFEST |
                                                  CKPT_CHECKPOINT_DECLARED);
    assert_string_equal(found->entries[1].pointer, ckpt->location->pointer(unfinished));
    assert_int_equal(found->entries[1].flags, CKPT_CHECKPOINT_SAVEPOINT);
    assert_int_equal(found->entries[1].bytes, small_state(f, 2).size);
    assert_int_equal(list_checkpoints(f, NULL)->count, 0);
}

const test_case savepoints_tests[] = {
    ON_ALL_STORES(a_given_folder_overrides_the_default_and_one_is_needed),
    ON_ALL_STORES(the_name_has_six_characters_of_the_job_and_twelve_random_digits),
    ON_ALL_STORES(negative_ids_and_unfit_folders_are_invalid),
    ON_FILE(a_folder_that_cannot_be_written_fails_before_any_state_is_taken),
    ON_ALL_STORES(the_reference_is_flinks_magic_and_the_url),
    ON_ALL_STORES(bad_references_are_invalid),
    ON_VISIBLE_STORES(shared_state_goes_into_the_savepoints_own_folder),
    ON_ALL_STORES(state_outside_its_folder_is_refused),
    ON_ALL_STORES(a_checkpoint_cannot_lean_on_a_savepoints_state),
    ON_ALL_STORES(dispose_on_failure_removes_all_of_it_and_spares_its_neighbour),
    ON_ALL_STORES(a_savepoint_that_another_disposed_cannot_be_finalized),
    ON_VISIBLE_STORES(a_plain_copy_outlives_the_original_and_discards_its_own_objects),
    ON_ALL_STORES(a_savepoint_is_latest_only_by_its_own_pointer_and_uses_no_id),
    ON_ALL_STORES(retention_never_takes_a_savepoint),
    ON_ALL_STORES(savepoints_are_listed_as_such_complete_or_not),
    END_OF_TESTS,
};
