/* Wrong URLs, options, buckets, keys and endpoints get an error that names the cause. */
#include "conformance.h"

#include <stdio.h>

static const char *
assert_open_is_invalid(ckpt_config config)
{
    ckpt_storage *storage = UNSET;
    const char *message = FAILS(CKPT_INVALID, ckpt->storage->open, &config, &storage);

    assert_null(storage);
    return message;
}

static void
malformed_urls_are_invalid_everywhere(fixture *f)
{
    static const char *const urls[] = {
        "",          "s3://", "s3:///key",         "mem://",         "file://",
        "ftp://x/y", "://x",  "mem://name/a/../b", "mem://name/a\nb"};

    /* If the plugin wrongly accepts a bad setting, its requests must still stay on this machine. */
    const ckpt_config valid =
        job_config(f, "job",
                   OPTIONS("endpoint", closed_endpoint(f).url, "access_key_id", "unused",
                           "secret_access_key", "unused"));
    ckpt_storage *storage = open_storage(f, valid);

    for (size_t i = 0; i < COUNT(urls); i++) {
        ckpt_config config = valid;

        config.savepoint_url = urls[i];
        assert_open_is_invalid(config);
        config.savepoint_url = NULL;
        config.checkpoint_url = urls[i];
        assert_open_is_invalid(config);
        assert_lookup_fails(storage, urls[i], CKPT_INVALID);
    }
}

static void
an_unknown_scheme_is_answered_with_the_known_ones(fixture *f)
{
    ckpt_config config = job_config(f, "job", NULL);

    config.checkpoint_url = "s4://bucket/jobs";
    const char *message = assert_open_is_invalid(config);
    assert_contains(message, "s4");
    assert_contains(message, "s3://");
}

static void
a_job_id_is_one_path_segment(fixture *f)
{
    static const char *const ids[] = {"", ".", "..", "a/b", "/a", "x/../y", "a\tb"};

    for (size_t i = 0; i < COUNT(ids); i++)
        assert_open_is_invalid(job_config(f, ids[i], NULL));
}

static void
an_unknown_option_is_answered_with_the_nearest(fixture *f)
{
    static const char *const typos[][2] = {{"partsize", "part_size"},
                                           {"memory_budgte", "memory_budget"},
                                           {"end_point", "endpoint"},
                                           {"secret_acces_key", "secret_access_key"}};

    for (size_t i = 0; i < COUNT(typos); i++) {
        const char *message =
            assert_open_is_invalid(job_config(f, "job", OPTIONS(typos[i][0], "maybe-a-secret")));

        assert_contains(message, typos[i][0]);
        assert_contains(message, typos[i][1]);
        assert_lacks(message, "maybe-a-secret");
    }
}

static void
a_wrong_value_is_answered_with_its_option(fixture *f)
{
    static const char *const wrong[][2] = {
        {"part_size", "4MiB"},
        {"part_size", "5242881"},
        {"part_size", "large"},
        {"part_size", "-8MiB"},
        {"memory_budget", "1023KiB"},
        {"memory_budget", "99999999999999999999"},
        {"memory_budget", "17179869185GiB"},
        {"inline_threshold", "1048577"},
        {"timeout", "soon"},
        {"connect_timeout", "-1s"},
        {"stall_timeout", "3MiB"},
        {"claim_lease", "999ms"},
        {"max_connections", "0"},
        {"max_parts", "0"},
        {"single_writer", "perhaps"},
        {"addressing", "sideways"},
        {"upload_checksum", "crc16"},
    };

    for (size_t i = 0; i < COUNT(wrong); i++) {
        ckpt_config config = job_config(f, "job", OPTIONS(wrong[i][0], wrong[i][1]));
        assert_contains(assert_open_is_invalid(config), wrong[i][0]);
    }
}

static uint64_t
inline_limit_with(ckpt_config config, const char *const *defaults)
{
    ckpt_storage *storage = NULL;

    config.default_options = defaults;
    assert_int_equal(ckpt->storage->open(&config, &storage, NULL), CKPT_OK);
    uint64_t limit = ckpt->storage->inline_limit(storage);
    ckpt->storage->close(storage);
    return limit;
}

static void
a_config_file_ranks_between_options_and_the_hosts_defaults(fixture *f)
{
    const char *const *defaults = OPTIONS("inline_threshold", "1");
    FILE *file = tmpfile();
    char path[32];

    assert_non_null(file);
    assert_true(fputs("{\"inline_threshold\": 2}", file) >= 0 && fflush(file) == 0);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));

    ckpt_config config = job_config(f, "job", NULL);
    assert_int_equal(inline_limit_with(config, NULL), 20 << 10);
    assert_int_equal(inline_limit_with(config, defaults), 1);
    config = job_config(f, "job", OPTIONS("config_file", path));
    assert_int_equal(inline_limit_with(config, defaults), 2);
    config = job_config(f, "job", OPTIONS("Inline-Threshold", "3", "config_file", path));
    assert_int_equal(inline_limit_with(config, defaults), 3);
    config = job_config(f, "job", OPTIONS("inline_only", "true", "max_state_size", "4"));
    assert_int_equal(inline_limit_with(config, defaults), 4);
    (void)fclose(file);
}

static void
an_option_needs_a_value(fixture *f)
{
    ckpt_config config = job_config(f, "job", NULL);

    config.options = OPTIONS("part_size");
    assert_contains(assert_open_is_invalid(config), "part_size");
}

static void
a_message_quotes_no_control_code(fixture *f)
{
    assert_lacks(assert_open_is_invalid(job_config(f, "job", OPTIONS("a\033[2J\nb", "1"))), "\033");
}

static int
visit_nothing(void *context, const ckpt_checkpoint_info *info)
{
    (void)context, (void)info;
    return 0;
}

/* Every kind of lookup must fail with `status`. None may report a failing store as empty. */
static void
assert_store_fails(fixture *f, ckpt_config config, ckpt_status status, const char *cause)
{
    const char *pointer = text(f, "%s/job/chk-1", config.checkpoint_url);
    ckpt_storage *storage = open_storage(f, config);
    ckpt_stream *stream = open_stream(f, join_location(f, storage, 1), 0);
    ckpt_completed *completed = NULL;
    ckpt_handle *handle = NULL;

    assert_contains(FAILS(status, ckpt->storage->initialize, storage, NULL), cause);
    assert_lookup_fails(storage, pointer, status);
    FAILS(status, ckpt->storage->latest, storage, NULL, NULL, &completed);
    FAILS(status, ckpt->storage->list, storage, NULL, visit_nothing, NULL, NULL);
    FAILS(status, ckpt->storage->dispose, storage, pointer, NULL, NULL);
    append(stream, small_state(f, 1));
    FAILS(status, ckpt->stream->finish, stream, 0, NULL, &handle);
}

static void
a_missing_bucket_is_named_and_is_not_an_empty_one(fixture *f)
{
    ckpt_config config = job_config(f, "job", NULL);

    config.checkpoint_url = "s3://" MISSING_BUCKET "/jobs";
    assert_store_fails(f, config, CKPT_REJECTED, MISSING_BUCKET);
}

static void
a_wrong_secret_is_denied_and_never_shown(fixture *f)
{
    require(f, AUTHENTICATION);

    const char *secret = "not-the-right-secret";
    ckpt_config config = job_config(
        f, "job",
        OPTIONS("access_key_id", s3_setting("AWS_ACCESS_KEY_ID"), "secret_access_key", secret));
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));

    assert_store_fails(f, config, CKPT_DENIED, "403");
    assert_lacks(FAILS(CKPT_DENIED, ckpt->storage->initialize, open_storage(f, config), NULL),
                 secret);
    assert_restores(f, completed, small_state(f, 1));
}

static void
a_closed_port_is_unreachable_and_not_an_empty_store(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", closed_endpoint(f).url));
    ckpt_completed *completed = NULL;

    assert_contains(FAILS(CKPT_UNREACHABLE, ckpt->storage->initialize, storage, NULL), "127.0.0.1");
    FAILS(CKPT_UNREACHABLE, ckpt->storage->latest, storage, NULL, NULL, &completed);
}

static void
a_root_that_is_a_file_cannot_be_initialized(fixture *f)
{
    const char *path = text(f, "%s/plain", f->scratch);
    ckpt_config config = job_config(f, "job", NULL);

    write_file(path, pattern(f, 1, 10));
    config.checkpoint_url = path;
    assert_contains(FAILS(CKPT_IO, ckpt->storage->initialize, open_storage(f, config), NULL), path);
    assert_same_bytes(read_file(f, path), pattern(f, 1, 10));
}

const test_case bad_input_tests[] = {
    ON_ALL_STORES(malformed_urls_are_invalid_everywhere),
    ON_ALL_STORES(an_unknown_scheme_is_answered_with_the_known_ones),
    ON_ALL_STORES(a_job_id_is_one_path_segment),
    ON_ALL_STORES(an_unknown_option_is_answered_with_the_nearest),
    ON_ALL_STORES(a_config_file_ranks_between_options_and_the_hosts_defaults),
    ON_ALL_STORES(a_wrong_value_is_answered_with_its_option),
    ON_ALL_STORES(an_option_needs_a_value),
    ON_ALL_STORES(a_message_quotes_no_control_code),
    ON_S3(a_missing_bucket_is_named_and_is_not_an_empty_one),
    ON_S3(a_wrong_secret_is_denied_and_never_shown),
    ON_S3(a_closed_port_is_unreachable_and_not_an_empty_store),
    ON_FILE(a_root_that_is_a_file_cannot_be_initialized),
    END_OF_TESTS,
};
