/* Pointers and URLs in all their forms, and checkpoints that are moved or written by others. */
#include "conformance.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static void
a_pointer_is_a_folder_or_its_metadata_with_or_without_a_slash(fixture *f)
{
    static const char *const forms[] = {"job/chk-1", "job/chk-1/", "job/chk-1/_metadata",
                                        "job/chk-1/_metadata/"};

    save(f, f->storage, 1, small_state(f, 1));
    save(f, f->storage, 2, small_state(f, 2));
    for (size_t i = 0; i < COUNT(forms); i++) {
        ckpt_completed *completed = resolve(f, url_of(f, forms[i]));

        assert_string_equal(pointer_of(completed), url_of(f, "job/chk-1"));
        assert_restores(f, completed, small_state(f, 1));
        assert_string_equal(pointer_of(latest(f, url_of(f, forms[i]))), url_of(f, "job/chk-1"));
    }
}

static void
a_checkpoint_describes_itself(fixture *f)
{
    enum { CLOCK_SKEW_S = 900 }; /* The largest clock difference that S3 allows. */
    const ckpt_completed *const views[] = {save(f, f->storage, 12, small_state(f, 1)),
                                           resolve(f, url_of(f, "job/chk-12"))};

    for (size_t i = 0; i < COUNT(views); i++) {
        const ckpt_checkpoint_info *info = ckpt->completed->info(views[i]);

        assert_true(CKPT_HAS(ckpt_checkpoint_info, info, flags));
        assert_string_equal(info->pointer, url_of(f, "job/chk-12"));
        assert_string_equal(info->job_url, url_of(f, "job"));
        assert_int_equal(info->id, 12);
        assert_in_range(info->time_ms / 1000, time(NULL) - CLOCK_SKEW_S, time(NULL) + CLOCK_SKEW_S);
        assert_int_equal(info->bytes, INLINE_LIMIT + 1 + read_metadata(f, views[i]).size);
        assert_int_equal(info->flags, CKPT_CHECKPOINT_COMPLETE | CKPT_CHECKPOINT_MANIFEST |
                                          CKPT_CHECKPOINT_DECLARED);
    }
}

static void
an_absent_or_incomplete_checkpoint_is_not_found(fixture *f)
{
    ckpt_completed *completed = NULL;

    save(f, f->storage, 10, small_state(f, 1));
    write_state(f, claim(f, f->storage, 11), small_state(f, 2));

    assert_no_checkpoint(f, "job/chk-1");
    assert_no_checkpoint(f, "job/chk-11");
    assert_no_checkpoint(f, "job/chk-11/_metadata");
    assert_no_checkpoint(f, "other/chk-10");
    assert_contains(FAILS(CKPT_NOT_FOUND, ckpt->storage->resolve, f->storage, url_of(f, "job"),
                          NULL, &completed),
                    url_of(f, "job"));
}

static void
two_jobs_with_one_id_stay_apart_and_resolve_each_other(fixture *f)
{
    ckpt_storage *other = open_job(f, "job2", NULL);
    ckpt_completed *ours = NULL;

    save(f, f->storage, 5, small_state(f, 1));
    save(f, other, 5, small_state(f, 2));

    assert_restores(f, resolve(f, url_of(f, "job2/chk-5")), small_state(f, 2));
    SUCCEEDS(ckpt->storage->resolve, other, url_of(f, "job/chk-5"), NULL, &ours);
    assert_restores(f, own(f, ours), small_state(f, 1));

    dispose_id(f, 5);
    assert_restores(f, resolve(f, url_of(f, "job2/chk-5")), small_state(f, 2));
}

/* Save under `url`, another spelling of the fixture's root, and expect the job's URL to be
 * `job_url`. */
static void
assert_is_the_same_job(fixture *f, const char *url, const char *job, const char *job_url)
{
    ckpt_location *location = claim_next(f, open_job_at(f, url, job));
    int64_t id = ckpt->location->id(location);
    const char *pointer = text(f, "%s/chk-%jd", job_url, (intmax_t)id);
    bytes state = small_state(f, (uint64_t)id);

    assert_string_equal(ckpt->location->pointer(location), pointer);
    assert_int_equal(try_save(location, state), CKPT_OK);
    assert_string_equal(pointer_of(resolve(f, pointer)), pointer);
    assert_restores(f, latest(f, NULL), state);
}

static void
a_job_is_the_same_with_a_slash_or_without_a_job_id(fixture *f)
{
    assert_is_the_same_job(f, url_of(f, ""), "job", url_of(f, "job"));
    assert_is_the_same_job(f, url_of(f, "job"), NULL, url_of(f, "job"));
    assert_is_the_same_job(f, url_of(f, "job/"), NULL, url_of(f, "job"));
}

static void
s3a_and_s3p_reach_the_same_objects_and_keep_their_scheme(fixture *f)
{
    static const char *const schemes[] = {"s3a", "s3p"};

    for (size_t i = 0; i < COUNT(schemes); i++) {
        const char *root = text(f, "%s%s", schemes[i], strchr(f->root, ':'));
        assert_is_the_same_job(f, root, "job", text(f, "%s/job", root));
    }
}

static void
plain_paths_become_absolute_file_urls(fixture *f)
{
    const char *start = own(f, getcwd(NULL, 0));

    assert_is_the_same_job(f, text(f, "%s/jobs", f->scratch), "job", url_of(f, "job"));
    assert_string_equal(pointer_of(resolve(f, text(f, "%s/jobs/job/chk-1", f->scratch))),
                        url_of(f, "job/chk-1"));

    ckpt_config config = job_config(f, "job", NULL);
    config.checkpoint_url = "./jobs";
    assert_int_equal(chdir(f->scratch), 0);
    ckpt_storage *relative = open_storage(f, config);
    assert_int_equal(chdir(start), 0);
    assert_string_equal(ckpt->location->pointer(join_location(f, relative, 1)),
                        url_of(f, "job/chk-1"));
}

static void
a_storage_resolves_a_pointer_into_another_kind_of_store(fixture *f)
{
    const char *elsewhere =
        f->store == STORE_FILE ? text(f, "mem:/%s", f->scratch) : text(f, "file://%s", f->scratch);
    ckpt_completed *completed = save(f, open_job_at(f, elsewhere, "far"), 1, small_state(f, 1));

    assert_restores(f, resolve(f, pointer_of(completed)), small_state(f, 1));
}

static void
awkward_job_ids_are_kept_exactly(fixture *f)
{
    static const char *const jobs[] = {"Partition 0", "a+b", "a b",   "k=v", "50%", "a%20b",
                                       "a&b<c",       "é",   "q?x#y", "'\"", "~*:@"};

    for (size_t i = 0; i < COUNT(jobs); i++)
        save(f, open_job(f, jobs[i], NULL), 1, small_state(f, i));
    assert_int_equal(list_checkpoints(f, f->root)->count, COUNT(jobs));

    for (size_t i = 0; i < COUNT(jobs); i++) {
        const char *folder = text(f, "%s/chk-1", jobs[i]);
        ckpt_completed *completed = latest(f, url_of(f, jobs[i]));

        assert_string_equal(pointer_of(completed), url_of(f, folder));
        assert_restores(f, completed, small_state(f, i));
        assert_true(f->store == STORE_MEM || is_stored(f, text(f, "%s/_metadata", folder)));
        SUCCEEDS(ckpt->completed->dispose, completed, NULL);
        assert_nothing_stored(f, text(f, "%s/", folder));
    }
}

static void
an_awkward_job_id_works_in_multipart_uploads(fixture *f)
{
    ckpt_storage *storage = open_job(f, "a+b c=é&<%", NULL);
    ckpt_location *location = claim(f, storage, 1);

    assert_state(f, finish(f, begin_upload(f, location), 0), AT_LOCATION(location),
                 pattern(f, 0, PART_SIZE + 1));
    begin_upload(f, join_location(f, open_worker(f, "a+b c=é&<%", NULL), 1));
    SUCCEEDS(ckpt->location->dispose_on_failure, location, NULL);
    assert_nothing_stored(f, "a+b c=é&<%/chk-1/");
}

static void
a_plain_copy_of_a_job_reads_and_discards_its_own_objects(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);

    commit(f, location, NULL, write_shared(f, location, small_state(f, 1)));
    save(f, f->storage, 2, small_state(f, 2));
    key_list keys = stored_keys(f, "job/");
    for (size_t i = 0; i < keys.count; i++)
        stored_put(f, text(f, "copied-%s", keys.keys[i]), stored_get(f, keys.keys[i]));

    for (unsigned id = 1; id <= 2; id++) {
        ckpt_completed *copy = resolve(f, text(f, "%s/copied-job/chk-%u", f->root, id));

        assert_restores(f, copy, small_state(f, id));
        SUCCEEDS(ckpt->handle->discard, saved_handle(f, copy), AT_CHECKPOINT(copy), NULL);
        assert_unreadable(f, saved_handle(f, copy), AT_CHECKPOINT(copy), CKPT_DAMAGED);
        assert_restores(f, resolve(f, text(f, "%s/job/chk-%u", f->root, id)), small_state(f, id));
    }
}

static void
a_moved_tree_restores_even_state_shared_between_its_jobs(fixture *f)
{
    ckpt_location *first = claim(f, f->storage, 1);
    ckpt_location *heir = claim(f, open_job(f, "heir", NULL), 1);
    ckpt_completed *base = commit(f, first, NULL, write_shared(f, first, small_state(f, 1)));
    const char *moved = text(f, "%s/moved", f->scratch);

    commit(f, heir, base, saved_handle(f, base));
    save(f, f->storage, 2, small_state(f, 2));
    assert_int_equal(rename(text(f, "%s/jobs", f->scratch), moved), 0);

    assert_restores(f, resolve(f, text(f, "%s/job/chk-1", moved)), small_state(f, 1));
    assert_restores(f, latest(f, text(f, "%s/job", moved)), small_state(f, 2));
    assert_restores(f, latest(f, text(f, "%s/heir", moved)), small_state(f, 1));
}

static void
metadata_that_another_tool_wrote_resolves_without_a_manifest(fixture *f)
{
    bytes content = pattern(f, 1, BLOCK_SIZE + 1);

    stored_put(f, "job/chk-3/_metadata", content);
    stored_put(f, "saved/savepoint-abcdef-0123456789ab/_metadata", content);

    const ckpt_checkpoint_info *info = ckpt->completed->info(latest(f, NULL));
    assert_int_equal(info->id, 3);
    assert_int_equal(info->flags, CKPT_CHECKPOINT_COMPLETE);
    assert_same_bytes(read_metadata(f, latest(f, NULL)), content);

    info = ckpt->completed->info(resolve(f, url_of(f, "saved/savepoint-abcdef-0123456789ab")));
    assert_int_equal(info->id, -1);
    assert_int_equal(info->flags, CKPT_CHECKPOINT_COMPLETE | CKPT_CHECKPOINT_SAVEPOINT);
}

const test_case pointers_tests[] = {
    ON_ALL_STORES(a_pointer_is_a_folder_or_its_metadata_with_or_without_a_slash),
    ON_ALL_STORES(a_checkpoint_describes_itself),
    ON_ALL_STORES(an_absent_or_incomplete_checkpoint_is_not_found),
    ON_ALL_STORES(two_jobs_with_one_id_stay_apart_and_resolve_each_other),
    ON_ALL_STORES(a_job_is_the_same_with_a_slash_or_without_a_job_id),
    ON_S3(s3a_and_s3p_reach_the_same_objects_and_keep_their_scheme),
    ON_FILE(plain_paths_become_absolute_file_urls),
    ON_ALL_STORES(a_storage_resolves_a_pointer_into_another_kind_of_store),
    ON_ALL_STORES(awkward_job_ids_are_kept_exactly),
    ON_ALL_STORES(an_awkward_job_id_works_in_multipart_uploads),
    ON_VISIBLE_STORES(a_plain_copy_of_a_job_reads_and_discards_its_own_objects),
    ON_FILE(a_moved_tree_restores_even_state_shared_between_its_jobs),
    ON_VISIBLE_STORES(metadata_that_another_tool_wrote_resolves_without_a_manifest),
    END_OF_TESTS,
};
