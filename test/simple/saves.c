/* Saving, finding and restoring folders and blobs. */
#include "simple.h"

#include <string.h>
#include <sys/stat.h>

#include "support/endpoint.h"

static void
a_new_job_has_no_checkpoint(fixture *f)
{
    struct ckpt_job *job = new_job(f);
    const struct ckpt_result *results[3];

    results[0] = OK(f, ckpt_job_latest, job);
    results[1] = OK(f, ckpt_job_restore, job, state_folder(f, "target", 1), NULL, NULL, 0);
    results[2] = OK(f, ckpt_job_restore_blob, job, NULL);
    for (size_t i = 0; i < COUNT(results); i++) {
        assert_null(ckpt_result_pointer(results[i]));
        assert_true(ckpt_result_id(results[i]) == -1);
        assert_null(ckpt_result_blob(results[i], NULL));
        assert_string_equal(ckpt_result_message(results[i]), "");
    }
    assert_folder_has(f, "target", 1);
    GIVES(f, CKPT_NOT_FOUND, ckpt_job_restore_blob, job, url_of(f, "job/chk-1"));
}

static void
a_missing_bucket_is_not_a_new_job(fixture *f)
{
    struct ckpt_job *job;

    OK(f, ckpt_job_open, "s3://" MISSING_BUCKET "/job", NULL, 0, NULL, NULL, &job);
    own_job(f, job);
    assert_int_equal(ckpt_job_counter(job, "requests"), 0);
    assert_contains(ckpt_result_message(GIVES(f, CKPT_REJECTED, ckpt_job_latest, job)),
                    MISSING_BUCKET);
    GIVES(f, CKPT_REJECTED, ckpt_job_restore, job, local(f, "target"), NULL, NULL, 0);
    GIVES(f, CKPT_REJECTED, ckpt_job_restore_blob, job, NULL);
    assert_false(exists(f, "target"));
}

#define META LIST("offset", "42", "empty", "", "größe", "a=b\nc")

static void
assert_first_with_meta(fixture *f, const struct ckpt_result *result)
{
    const char *const *meta = META;

    assert_int_equal(ckpt_result_id(result), 1);
    assert_string_equal(ckpt_result_pointer(result), url_of(f, "job/chk-1"));
    assert_string_equal(ckpt_result_message(result), "");
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(ckpt_result_meta_name(result, (unsigned)i), meta[2 * i]);
        assert_string_equal(ckpt_result_meta(result, meta[2 * i]), meta[2 * i + 1]);
    }
    assert_null(ckpt_result_meta_name(result, 3));
    assert_null(ckpt_result_meta(result, "42"));
}

static void
a_folder_comes_back_with_its_meta(fixture *f)
{
    const char *source = state_folder(f, "source", 1);

    state_folder(f, "source/inner", 2);
    assert_first_with_meta(f, OK(f, ckpt_job_save, new_job(f), source, META, 0, 0));
    assert_first_with_meta(
        f, OK(f, ckpt_job_restore, new_job(f), local(f, "target"), NULL, NULL, CKPT_JOB_SYNC));
    assert_folder_has(f, "target", 1);
    assert_folder_has(f, "target/inner", 2);
}

static const struct ckpt_result *
assert_blob(fixture *f, bytes expected)
{
    const struct ckpt_result *result = OK(f, ckpt_job_restore_blob, new_job(f), NULL);
    unsigned long long size = 1;
    const void *blob = ckpt_result_blob(result, &size);

    assert_non_null(blob);
    assert_same_bytes(copy_bytes(f, blob, size), expected);
    return result;
}

static void
a_blob_comes_back_with_its_meta(fixture *f)
{
    bytes blob = pattern(f, 1, STATE_SIZE);

    assert_first_with_meta(f,
                           OK(f, ckpt_job_save_blob, new_job(f), blob.data, blob.size, META, 0, 0));
    assert_first_with_meta(f, assert_blob(f, blob));
    OK(f, ckpt_job_restore, new_job(f), local(f, "target"), NULL, NULL, 0);
    assert_same_bytes(read_file(f, local(f, "target/blob")), blob);
}

static void
an_empty_blob_is_a_checkpoint(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    OK(f, ckpt_job_save_blob, job, "old", 3, NULL, 1, 0);
    OK(f, ckpt_job_save_blob, job, NULL, 0, NULL, 1, 0);
    assert_int_equal(ckpt_result_id(assert_blob(f, copy_bytes(f, "", 0))), 2);
}

static void
keep_leaves_the_newest_and_zero_leaves_all(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    for (uint64_t seed = 1; seed <= 3; seed++)
        save_seed(f, job, seed, 0);
    assert_true(is_stored(f, "job/chk-1/_metadata"));
    OK(f, ckpt_job_save_blob, job, "4", 1, NULL, 3, 0);
    assert_nothing_stored(f, "job/chk-1/");
    assert_true(is_stored(f, "job/chk-2/_metadata"));
    save_seed(f, job, 5, 3);
    assert_false(is_stored(f, "job/chk-2/_metadata"));

    OK(f, ckpt_job_restore, job, local(f, "target"), url_of(f, "job/chk-3"), NULL, 0);
    assert_folder_has(f, "target", 3);
    assert_latest_has(f, 5);
}

static void
latest_downloads_no_state(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    OK(f, ckpt_job_save, new_job(f), state_folder(f, "source", 1), META, 0, 0);
    inject(f, "deny_download");
    assert_first_with_meta(f, OK(f, ckpt_job_latest, job));
    assert_false(has_struck(f));

    GIVES(f, CKPT_DENIED, ckpt_job_restore, job, local(f, "target"), NULL, NULL, 0);
    assert_true(has_struck(f));
}

static unsigned long long
bytes_sent_by_save(fixture *f, unsigned flags)
{
    struct ckpt_job *job = new_job(f);

    OK(f, ckpt_job_save, job, local(f, "source"), NULL, 1, flags);
    return ckpt_job_counter(job, "bytes_sent");
}

static void
flags_decide_what_is_sent(fixture *f)
{
    const bytes letters = {allocate(f, STATE_SIZE), STATE_SIZE};

    save_seed(f, new_job(f), 1, 1);
    assert_true(bytes_sent_by_save(f, 0) < STATE_SIZE / 2);

    memset(letters.data, 'z', letters.size);
    write_file(local(f, "source/letters"), letters);
    assert_true(bytes_sent_by_save(f, CKPT_JOB_COMPRESS) < STATE_SIZE / 2);
    assert_latest_has(f, 1);
    assert_same_bytes(read_file(f, local(f, "latest/letters")), letters);

    assert_true(bytes_sent_by_save(f, CKPT_JOB_FULL) >= 2 * STATE_SIZE);
}

static void
an_emptied_folder_needs_its_flag(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    save_seed(f, job, 1, 1);
    assert_int_equal(remove(local(f, "source/state")), 0);
    GIVES(f, CKPT_INVALID, ckpt_job_save, job, local(f, "source"), NULL, 1, 0);
    assert_latest_has(f, 1);
    OK(f, ckpt_job_save, job, local(f, "source"), NULL, 1, CKPT_JOB_ALLOW_EMPTY);
}

static void
a_restore_updates_an_older_state_and_spares_a_foreign_folder(fixture *f)
{
    struct ckpt_job *job = new_job(f);

    save_seed(f, job, 2, 1);
    state_folder(f, "older", 1);
    state_folder(f, "older/gone", 1);
    OK(f, ckpt_job_restore, job, local(f, "older"), NULL, NULL, 0);
    assert_folder_has(f, "older", 2);
    assert_false(exists(f, "older/gone"));

    assert_int_equal(rename(local(f, "older/state"), local(f, "older/thesis")), 0);
    GIVES(f, CKPT_INVALID, ckpt_job_restore, job, local(f, "older"), NULL, NULL, 0);
    assert_true(exists(f, "older/thesis"));
}

static void
the_umask_does_not_change_restored_modes(fixture *f)
{
    static const struct {
        const char *name;
        mode_t mode;
    } modes[] = {{".", 0775}, {"state", 0666}, {"inner", 0757}, {"inner/state", 0755}};
    static const mode_t masks[] = {0, 0077, 0777};
    const char *source = state_folder(f, "source", 1);
    struct ckpt_job *job = new_job(f);

    state_folder(f, "source/inner", 2);
    for (size_t i = 0; i < COUNT(modes); i++)
        assert_int_equal(chmod(text(f, "%s/%s", source, modes[i].name), modes[i].mode), 0);
    OK(f, ckpt_job_save, job, source, NULL, 0, 0);

    for (size_t m = 0; m < COUNT(masks); m++) {
        const char *target = local(f, text(f, "target-%zu", m));
        mode_t before = umask(masks[m]);
        int status = ckpt_job_restore(job, target, NULL, NULL, 0, NULL);

        assert_int_equal(umask(before), masks[m]);
        assert_int_equal(status, CKPT_OK);
        for (size_t i = 0; i < COUNT(modes); i++) {
            struct stat found;

            assert_int_equal(stat(text(f, "%s/%s", target, modes[i].name), &found), 0);
            assert_int_equal(found.st_mode & ALLPERMS, modes[i].mode);
        }
    }
}

const test_case save_tests[] = {
    ON_S3(a_new_job_has_no_checkpoint),
    ON_S3(a_missing_bucket_is_not_a_new_job),
    ON_S3(a_folder_comes_back_with_its_meta),
    ON_S3(a_blob_comes_back_with_its_meta),
    ON_S3(an_empty_blob_is_a_checkpoint),
    ON_S3(keep_leaves_the_newest_and_zero_leaves_all),
    ON_S3(latest_downloads_no_state),
    ON_S3(flags_decide_what_is_sent),
    ON_S3(an_emptied_folder_needs_its_flag),
    ON_S3(a_restore_updates_an_older_state_and_spares_a_foreign_folder),
    ON_S3(the_umask_does_not_change_restored_modes),
    END_OF_TESTS,
};
