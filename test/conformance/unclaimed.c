/* Checkpoints with no claim and no manifest: who may write, commit and remove a folder. */
#include "conformance.h"

#define FOLDER "job/chk-1"

/* Longer than the plugin compares at once. */
static bytes
own_metadata(fixture *f)
{
    return pattern(f, 1, 100 * KIB);
}

/* Of the same length, and different only in its last byte. */
static bytes
rival_metadata(fixture *f)
{
    bytes content = own_metadata(f);

    content.data[content.size - 1] ^= 1;
    return content;
}

static int32_t
check_write(fixture *f, const char *folder, bytes metadata)
{
    const char *const files[] = {url_of(f, text(f, "%s/z/own", folder)),
                                 url_of(f, "job/shared/foreign"),
                                 url_of(f, text(f, "%s/own", folder))};
    int32_t found = 0;

    SUCCEEDS(ckpt->unclaimed->check_write, f->storage, url_of(f, folder), metadata.data,
             metadata.size, files, COUNT(files), NULL, &found);
    return found;
}

static void
commit_gives(fixture *f, ckpt_status status, bytes metadata)
{
    FAILS(status, ckpt->unclaimed->commit, f->storage, url_of(f, FOLDER), metadata.data,
          metadata.size, NULL);
}

static void
check_remove_gives(fixture *f, ckpt_status status, ckpt_output *output)
{
    FAILS(status, ckpt->unclaimed->check_remove, f->storage, url_of(f, FOLDER), output, NULL);
}

static ckpt_output *
start_metadata(fixture *f)
{
    ckpt_output *output = create_object(f, FOLDER "/_metadata", CKPT_OBJECT_EXCLUSIVE);

    append_output(output, own_metadata(f));
    return output;
}

static void
a_folder_with_only_the_callers_files_is_free(fixture *f)
{
    static const char *const keys[] = {FOLDER "/own", FOLDER "/z/own", FOLDER "/z_$folder$",
                                       FOLDER "/_probe.1", "job/chk-10/foreign"};

    assert_true(ckpt->version >= 2 && ckpt->size >= sizeof *ckpt);
    assert_true(CKPT_HAS(ckpt_unclaimed_api, ckpt->unclaimed, check_remove));
    assert_int_equal(check_write(f, FOLDER, own_metadata(f)), CKPT_FOLDER_FREE);
    for (size_t i = 0; i < COUNT(keys); i++) {
        put_object(f, keys[i], pattern(f, 1, 1));
        assert_int_equal(check_write(f, FOLDER, own_metadata(f)), CKPT_FOLDER_FREE);
    }
}

static void
another_writers_object_makes_it_in_use(fixture *f)
{
    static const char *const names[] = {"foreign", "y/own", "_manifest", "_pending"};

    for (size_t i = 0; i < COUNT(names); i++) {
        const char *folder = text(f, "job/chk-%zu", i);

        put_object(f, text(f, "%s/%s", folder, names[i]), pattern(f, 1, 1));
        assert_int_equal(check_write(f, folder, own_metadata(f)), CKPT_FOLDER_IN_USE);
    }
}

static void
a_claim_makes_it_in_use_until_it_is_released(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);

    assert_int_equal(check_write(f, FOLDER, own_metadata(f)), CKPT_FOLDER_IN_USE);
    assert_int_equal(check_write(f, "job/chk-2", own_metadata(f)), CKPT_FOLDER_FREE);
    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    assert_int_equal(check_write(f, FOLDER, own_metadata(f)), CKPT_FOLDER_FREE);
}

static void
a_commit_stores_only_its_metadata_and_can_be_repeated(fixture *f)
{
    commit_gives(f, CKPT_OK, own_metadata(f));
    assert_same_bytes(read_metadata(f, resolve(f, url_of(f, FOLDER))), own_metadata(f));
    assert_string_equal(list_names(f, "job", CKPT_OBJECT_RECURSIVE), "chk-1/_metadata ");
    assert_int_equal(check_write(f, FOLDER, own_metadata(f)), CKPT_FOLDER_COMMITTED);
    require(f, CONDITIONAL_WRITES);
    commit_gives(f, CKPT_OK, own_metadata(f));
}

static void
the_first_commit_wins(fixture *f)
{
    const bytes others[] = {rival_metadata(f), slice(own_metadata(f), 0, KIB), {NULL, 0}};

    require(f, CONDITIONAL_WRITES);
    commit_gives(f, CKPT_OK, own_metadata(f));
    for (size_t i = 0; i < COUNT(others); i++) {
        assert_int_equal(check_write(f, FOLDER, others[i]), CKPT_FOLDER_TAKEN);
        commit_gives(f, CKPT_CONFLICT, others[i]);
    }
    assert_same_bytes(get_object(f, FOLDER "/_metadata"), own_metadata(f));
}

static void
a_folder_without_metadata_may_be_removed(fixture *f)
{
    put_object(f, FOLDER "/state", pattern(f, 1, 1));
    check_remove_gives(f, CKPT_OK, NULL);
    check_remove_gives(f, CKPT_OK, start_metadata(f));
    assert_string_equal(list_names(f, FOLDER, 0), "state ");
}

static void
the_loser_may_not_remove_the_winners_folder(fixture *f)
{
    ckpt_output *output = start_metadata(f);

    require(f, CONDITIONAL_WRITES);
    commit_gives(f, CKPT_OK, rival_metadata(f));
    check_remove_gives(f, CKPT_CONFLICT, NULL);
    check_remove_gives(f, CKPT_CONFLICT, output);
    FAILS(CKPT_CONFLICT, ckpt->objects->finish, output, NULL);
    check_remove_gives(f, CKPT_CONFLICT, output);
}

static void
the_winner_may_remove_it_until_another_commits(fixture *f)
{
    ckpt_output *output = start_metadata(f);

    SUCCEEDS(ckpt->objects->finish, output, NULL);
    check_remove_gives(f, CKPT_OK, output);
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, FOLDER), NULL, NULL);
    check_remove_gives(f, CKPT_OK, output);
    commit_gives(f, CKPT_OK, rival_metadata(f));
    check_remove_gives(f, CKPT_CONFLICT, output);
}

static void
an_unsettled_commit_allows_no_removal(fixture *f)
{
    const ckpt_call call = {.size = sizeof call, .timeout_ms = 300};
    ckpt_output *output;

    f->storage =
        open_worker(f, "job", OPTIONS("endpoint", silent_endpoint(f).url, "single_writer", "true"));
    output = create_object(f, FOLDER "/_metadata", 0);
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->finish, output, &call);
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->unclaimed->check_remove, f->storage, url_of(f, FOLDER),
          output, &call);
}

static void
a_failing_store_allows_nothing(fixture *f)
{
    const failing_store *stores = failing_stores(f);

    for (size_t i = 0; i < FAILING_STORES; i++) {
        const char *folder = text(f, "%s/" FOLDER, stores[i].root);
        int32_t found = CKPT_FOLDER_FREE;

        FAILS(stores[i].status, ckpt->unclaimed->check_write, stores[i].storage, folder, "", 0,
              NULL, 0, NULL, &found);
        assert_int_equal(found, 0);
        FAILS(stores[i].status, ckpt->unclaimed->check_remove, stores[i].storage, folder, NULL,
              NULL);
    }
}

static void
wrong_arguments_are_invalid(fixture *f)
{
    const char *folder = url_of(f, FOLDER);
    const char *const files[] = {folder, NULL};
    int32_t found;

    FAILS(CKPT_INVALID, ckpt->unclaimed->check_write, f->storage, folder, "", 0, NULL, 0, NULL,
          NULL);
    FAILS(CKPT_INVALID, ckpt->unclaimed->check_write, f->storage, folder, "", 0, NULL, 1, NULL,
          &found);
    FAILS(CKPT_INVALID, ckpt->unclaimed->check_write, f->storage, folder, "", 0, files, 2, NULL,
          &found);
    FAILS(CKPT_INVALID, ckpt->unclaimed->commit, f->storage, folder, NULL, 1, NULL);
    FAILS(CKPT_INVALID, ckpt->unclaimed->commit, f->storage, NULL, "", 0, NULL);
    FAILS(CKPT_INVALID, ckpt->unclaimed->check_remove, NULL, folder, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->unclaimed->check_remove, open_worker(f, "job", NULL), folder,
          start_metadata(f), NULL);
    check_remove_gives(f, CKPT_INVALID, create_object(f, "job/chk-2/_metadata", 0));
}

static void
confirm_gives(fixture *f, ckpt_status status)
{
    const char *const files[] = {url_of(f, "job/shared/elsewhere"), url_of(f, FOLDER "/state")};

    FAILS(status, ckpt->unclaimed->confirm, f->storage, url_of(f, FOLDER), files, COUNT(files),
          NULL);
}

static void
a_commit_fails_if_a_rivals_removal_came_first(fixture *f)
{
    put_object(f, FOLDER "/state", pattern(f, 1, 10));
    SUCCEEDS(ckpt->unclaimed->remove, f->storage, url_of(f, FOLDER), NULL, NULL);
    assert_string_equal(list_names(f, FOLDER, 0), "");
    commit_gives(f, CKPT_OK, own_metadata(f));
    confirm_gives(f, CKPT_CONFLICT);
    assert_no_object(f, FOLDER "/_metadata");
}

static void
a_removal_spares_a_commit_that_came_first(fixture *f)
{
    put_object(f, FOLDER "/state", pattern(f, 1, 10));
    commit_gives(f, CKPT_OK, own_metadata(f));
    FAILS(CKPT_CONFLICT, ckpt->unclaimed->remove, f->storage, url_of(f, FOLDER), NULL, NULL);
    confirm_gives(f, CKPT_OK);
    assert_string_equal(list_names(f, FOLDER, 0), "_metadata state ");
}

const test_case unclaimed_tests[] = {
    ON_ALL_STORES(a_commit_fails_if_a_rivals_removal_came_first),
    ON_ALL_STORES(a_removal_spares_a_commit_that_came_first),
    ON_ALL_STORES(a_folder_with_only_the_callers_files_is_free),
    ON_ALL_STORES(another_writers_object_makes_it_in_use),
    ON_ALL_STORES(a_claim_makes_it_in_use_until_it_is_released),
    ON_ALL_STORES(a_commit_stores_only_its_metadata_and_can_be_repeated),
    ON_ALL_STORES(the_first_commit_wins),
    ON_ALL_STORES(a_folder_without_metadata_may_be_removed),
    ON_ALL_STORES(the_loser_may_not_remove_the_winners_folder),
    ON_ALL_STORES(the_winner_may_remove_it_until_another_commits),
    ON_S3(an_unsettled_commit_allows_no_removal),
    ON_S3(a_failing_store_allows_nothing),
    ON_ALL_STORES(wrong_arguments_are_invalid),
    END_OF_TESTS,
};
