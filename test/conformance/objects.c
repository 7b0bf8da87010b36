/* Plain objects by URL: reading, looking up, listing, copying and deleting. */
#include "conformance.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void
put_objects(fixture *f, const char *const *keys)
{
    for (; *keys != NULL; keys++)
        put_object(f, *keys, pattern(f, 1, 10));
}

static const char *
all_names(fixture *f)
{
    return list_names(f, "", CKPT_OBJECT_RECURSIVE);
}

static ckpt_object_info
stat_of(fixture *f, const char *key, uint32_t flags, ckpt_status status)
{
    ckpt_object_info info = {.size = sizeof info};

    FAILS(status, ckpt->objects->stat, f->storage, url_of(f, key), flags, NULL, &info);
    return info;
}

static uint64_t
remove_prefix(fixture *f, const char *folder)
{
    uint64_t removed = UINT64_MAX;

    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, folder), NULL, &removed);
    return removed;
}

static void
a_reader_seeks_anywhere(fixture *f)
{
    static const size_t positions[] = {2 * BLOCK_SIZE - 5, 0, BLOCK_SIZE - 5, 3 * BLOCK_SIZE - 3};
    bytes content = pattern(f, 1, 3 * BLOCK_SIZE + 7);

    put_object(f, "a", content);
    ckpt_reader *reader = open_object(f, "a");
    for (size_t i = 0; i < COUNT(positions); i++) {
        SUCCEEDS(ckpt->reader->seek, reader, positions[i]);
        assert_reads(f, reader, slice(content, positions[i], 10));
    }
    assert_int_equal(ckpt->reader->position(reader), content.size);
    FAILS(CKPT_INVALID, ckpt->reader->seek, reader, content.size + 1);
}

static void
a_reader_never_gives_bytes_of_another_version(fixture *f)
{
    static const size_t new_sizes[] = {3 * BLOCK_SIZE, 10, 0};

    for (size_t i = 0; i <= COUNT(new_sizes); i++) {
        bool deleted = i == COUNT(new_sizes);

        put_object(f, "a", pattern(f, 1, 3 * BLOCK_SIZE));
        ckpt_reader *reader = open_object(f, "a");
        if (deleted)
            SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "a"), NULL);
        else
            put_object(f, "a", pattern(f, 2, new_sizes[i]));
        assert_reads(f, reader, pattern(f, 1, 16));
        SUCCEEDS(ckpt->reader->seek, reader, 2 * BLOCK_SIZE);
        assert_read_fails(reader, deleted ? CKPT_NOT_FOUND : CKPT_CONFLICT);
    }
}

static int
give_file(void *files, size_t index, int *fd, uint64_t *offset)
{
    *fd = ((const int *)files)[index];
    *offset = 0;
    return 0;
}

static void
read_into_gives_the_first_bytes_of_each(fixture *f)
{
    bytes content = pattern(f, 1, 2 * PART_SIZE + 1);
    const char *urls[] = {url_of(f, "large"), url_of(f, "large"), url_of(f, "empty")};
    const uint64_t lengths[] = {content.size, 10, 0};
    int files[COUNT(urls)];
    ckpt_sink sink = {sizeof sink, files, give_file, NULL};

    put_object(f, "large", content);
    put_object(f, "empty", (bytes){0});
    for (size_t i = 0; i < COUNT(urls); i++)
        files[i] = temporary_file(f, pattern(f, 0, 0));
    SUCCEEDS(ckpt->objects->read_into, f->storage, urls, lengths, COUNT(urls), &sink, NULL);
    for (size_t i = 0; i < COUNT(urls); i++)
        assert_same_bytes(file_content(f, files[i]), slice(content, 0, lengths[i]));
}

static void
read_into_tells_missing_from_short(fixture *f)
{
    static const struct {
        const char *key;
        uint64_t length;
        ckpt_status status;
    } cases[] = {{"ten", 11, CKPT_DAMAGED},
                 {"ten", 4 * PART_SIZE, CKPT_DAMAGED},
                 {"empty", 1, CKPT_DAMAGED},
                 {"missing", 1, CKPT_NOT_FOUND},
                 {"missing", 0, CKPT_NOT_FOUND}};

    put_object(f, "ten", pattern(f, 1, 10));
    put_object(f, "empty", (bytes){0});
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *url = url_of(f, cases[i].key);
        assert_contains(FAILS(cases[i].status, ckpt->objects->read_into, f->storage, &url,
                              &cases[i].length, 1, &checking_sink, NULL),
                        cases[i].key);
    }
}

static void
stat_finds_objects_and_on_request_folders(fixture *f)
{
    /* The largest difference that S3 allows between its clock and a client's. */
    enum { CLOCK_SLACK_S = 900 };

    put_objects(f, KEYS("chk-10/deep/a"));
    for (uint32_t flags = 0; flags <= CKPT_OBJECT_FOLDERS; flags += CKPT_OBJECT_FOLDERS) {
        ckpt_object_info info = stat_of(f, "chk-10/deep/a", flags, CKPT_OK);

        assert_int_equal(info.length, 10);
        assert_false(info.is_folder);
        assert_in_range(info.time_ms / 1000, time(NULL) - CLOCK_SLACK_S,
                        time(NULL) + CLOCK_SLACK_S);
        stat_of(f, "chk-1", flags, CKPT_NOT_FOUND);
        stat_of(f, "chk-10/deep/a/b", flags, CKPT_NOT_FOUND);
    }
    assert_no_object(f, "chk-10");
    assert_true(stat_of(f, "chk-10", CKPT_OBJECT_FOLDERS, CKPT_OK).is_folder);
    assert_true(stat_of(f, "chk-10/deep/", CKPT_OBJECT_FOLDERS, CKPT_OK).is_folder);
}

static void
listings_have_two_depths_and_are_in_byte_order(fixture *f)
{
    put_objects(f, KEYS("d/b/y/z", "d/b/x", "d/b.c", "d/a", "d/Z", "d2/a"));

    assert_string_equal(list_names(f, "d", 0), "Z a b/ b.c ");
    assert_string_equal(list_names(f, "d/", CKPT_OBJECT_RECURSIVE), "Z a b.c b/x b/y/z ");
    assert_string_equal(list_names(f, "absent", 0), "");
    assert_string_equal(list_names(f, "d/a", 0), "");
}

static int
keep_first(void *kept, const ckpt_object_info *info)
{
    *(ckpt_object_info *)kept = *info;
    return 1;
}

static void
a_listing_describes_objects_and_can_end_early(fixture *f)
{
    ckpt_object_info first = {0};

    put_object(f, "a", pattern(f, 1, 11));
    put_object(f, "b", pattern(f, 1, 22));
    SUCCEEDS(ckpt->objects->list, f->storage, f->root, 0, keep_first, &first, NULL);
    assert_int_equal(first.length, 11);
    assert_int_equal(first.time_ms / 1000, stat_of(f, "a", 0, CKPT_OK).time_ms / 1000);
}

static void
folder_markers_of_other_tools_are_folders(fixture *f)
{
    require(f, FOLDER_MARKERS);

    stored_put(f, "d/", pattern(f, 0, 0));
    stored_put(f, "d/empty/", pattern(f, 0, 0));
    put_objects(f, KEYS("d/a"));

    assert_string_equal(list_names(f, "d", 0), "a empty/ ");
    assert_string_equal(all_names(f), "d/a ");
    assert_true(stat_of(f, "d/empty", CKPT_OBJECT_FOLDERS, CKPT_OK).is_folder);
    remove_prefix(f, "d");
    assert_nothing_stored(f, "");
}

enum { KEYS_EACH = 63, MANY_KEYS = RACERS * KEYS_EACH };

typedef struct filling {
    ckpt_storage *storage;
    const char *urls[MANY_KEYS];
    atomic_uint failures;
} filling;

static void
put_share(void *context, size_t index)
{
    filling *job = context;

    for (size_t i = index; i < MANY_KEYS; i += RACERS) {
        ckpt_output *output = NULL;

        job->failures += ckpt->objects->create(job->storage, job->urls[i], 0, &output, NULL) ||
                         ckpt->objects->finish(output, NULL, NULL);
        ckpt->objects->close(output);
    }
}

static void
more_than_a_page_is_listed_and_removed(fixture *f)
{
    filling job = {.storage = f->storage};
    char *expected = allocate(f, MANY_KEYS * sizeof "0000 ");
    char *end = expected;

    for (size_t i = 0; i < MANY_KEYS; i++) {
        job.urls[i] = url_of(f, text(f, "d/%04zu", i));
        end = stpcpy(end, text(f, "%04zu ", i));
    }
    race(put_share, &job);
    assert_int_equal(job.failures, 0);
    assert_string_equal(list_names(f, "d", 0), expected);
    assert_string_equal(list_names(f, "d", CKPT_OBJECT_RECURSIVE), expected);
    assert_int_equal(remove_prefix(f, "d"), MANY_KEYS);
    assert_string_equal(all_names(f), "");
}

static void
the_records_of_uploads_are_no_objects(fixture *f)
{
    ckpt_output *output = UNSET;
    const char *reserved = url_of(f, "_upload.a");

    /* "_upload.a" is the record of an upload of "a", which would overwrite and then delete an
     * object of that name. */
    put_objects(f, KEYS("b"));
    FAILS(CKPT_INVALID, ckpt->objects->create, f->storage, reserved, 0, &output);
    assert_null(output);
    FAILS(CKPT_INVALID, ckpt->objects->copy, f->storage, url_of(f, "b"), reserved, NULL);

    begin_upload(f, claim(f, f->storage, 1));
    assert_string_equal(list_names(f, "job/chk-1", 0), "");
}

static void
a_copy_within_a_store_moves_no_bytes_through_the_host(fixture *f)
{
    /* Objects of more than eight parts are copied in parts. */
    static const size_t sizes[] = {100, 0, 8 * PART_SIZE + 1};

    for (size_t i = 0; i < COUNT(sizes); i++) {
        bytes content = pattern(f, i, sizes[i]);
        ckpt_storage *copier = open_worker(f, "job", NULL);

        put_object(f, "a", content);
        SUCCEEDS(ckpt->objects->copy, copier, url_of(f, "a"), url_of(f, "d/b"), NULL);
        ckpt_counters counters = counters_of(copier);
        assert_in_range(counters.bytes_sent + counters.bytes_received, 0, 16 * KIB);
        assert_string_equal(all_names(f), "a d/b ");
        SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "a"), NULL);
        assert_same_bytes(get_object(f, "d/b"), content);
    }
    remove_prefix(f, "d");
}

static void
a_copy_goes_between_kinds_of_store(fixture *f)
{
    static const size_t sizes[] = {0, 100, PART_SIZE + 1};
    const char *abroad = f->store == STORE_FILE ? text(f, "mem://abroad%s", f->scratch)
                                                : text(f, "%s/abroad", f->scratch);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        put_object(f, "a", pattern(f, i, sizes[i]));
        SUCCEEDS(ckpt->objects->copy, f->storage, url_of(f, "a"), abroad, NULL);
        SUCCEEDS(ckpt->objects->copy, f->storage, abroad, url_of(f, "b"), NULL);
        assert_same_bytes(get_object(f, "b"), pattern(f, i, sizes[i]));
    }
    SUCCEEDS(ckpt->objects->remove, f->storage, abroad, NULL);
    FAILS(CKPT_NOT_FOUND, ckpt->objects->copy, f->storage, abroad, url_of(f, "c"), NULL);
    assert_no_object(f, "c");
}

static void
a_copy_of_nothing_or_of_itself_harms_no_target(fixture *f)
{
    put_objects(f, KEYS("a"));
    FAILS(CKPT_NOT_FOUND, ckpt->objects->copy, f->storage, url_of(f, "b"), url_of(f, "a"), NULL);
    SUCCEEDS(ckpt->objects->copy, f->storage, url_of(f, "a"), url_of(f, "a"), NULL);
    assert_same_bytes(get_object(f, "a"), pattern(f, 1, 10));
}

static void
remove_takes_one_object_and_no_children(fixture *f)
{
    static const char *const removed[] = {"d/a", "d/a", "d", "d/", "absent/a", "d/ab/c"};

    put_objects(f, KEYS("d/a", "d/ab", "d/e/f"));
    for (size_t i = 0; i < COUNT(removed); i++) {
        if (strcmp(removed[i], "d/ab/c") == 0 && !store_has(f, EXACT_DELETES))
            continue;
        SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, removed[i]), NULL);
        assert_string_equal(all_names(f), "d/ab d/e/f ");
    }

    /* Flink disposes a checkpoint this way: first its files, then their folder. */
    SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "d/e/f"), NULL);
    SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "d/e"), NULL);
    assert_string_equal(list_names(f, "d", 0), "ab ");
}

static void
assert_top_after_removal(fixture *f, const char *names)
{
    if (!store_has(f, PROMPT_FOLDERS))
        assert_eventually(strcmp(list_names(f, "", 0), names) == 0);
    assert_string_equal(list_names(f, "", 0), names);
}

static void
remove_prefix_takes_its_folder_alone(fixture *f)
{
    put_objects(f, KEYS("chk-1/_metadata", "chk-1/a", "chk-1/d/b", "chk-10/a", "chk-1.txt"));

    assert_int_equal(remove_prefix(f, "chk-1"), 3);
    assert_int_equal(remove_prefix(f, "chk-1/"), 0);
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, "chk-1.txt"), NULL, NULL);
    assert_string_equal(all_names(f), "chk-1.txt chk-10/a ");
    assert_top_after_removal(f, "chk-1.txt chk-10/ ");
}

static void
remove_prefix_aborts_the_uploads_of_others(fixture *f)
{
    ckpt_storage *writer = open_job(f, "job", NULL);
    ckpt_stream *inside = begin_upload(f, claim(f, writer, 1));
    ckpt_stream *beside = begin_upload(f, claim(f, writer, 10));
    ckpt_handle *handle = NULL;

    assert_true(remove_prefix(f, "job/chk-1") > 0);
    assert_nothing_stored(f, "job/chk-1/");
    FAILS(CKPT_CONFLICT, ckpt->stream->finish, inside, 0, NULL, &handle);
    assert_non_null(finish(f, beside, 0));
}

static void
remove_prefix_takes_the_metadata_first(fixture *f)
{
    test_proxy between = start_proxy(f);

    put_objects(f, KEYS("d/A", "d/chk-1/_metadata", "d/chk-1/z"));
    f->storage = open_job(f, "job", OPTIONS("endpoint", between.url));
    remove_prefix(f, "d");

    const char *sent = (const char *)proxy_take_requests(f, &between).data;
    const char *metadata = strstr(sent, "_metadata");
    assert_non_null(metadata);
    assert_lacks(text(f, "%.*s", (int)(metadata - sent), sent), "POST /");
    assert_contains(metadata, "POST /");
}

/* If the refusal were missing, this would delete a whole store. So it uses a bucket that holds
 * nothing, and never runs on the file store. */
static void
the_root_of_a_store_is_no_object(fixture *f)
{
    const char *root =
        text(f, "%s:/%s-root", f->store == STORE_S3 ? "s3" : "mem", strrchr(f->scratch, '/'));
    ckpt_output *output = NULL;

    FAILS(CKPT_INVALID, ckpt->objects->remove_prefix, f->storage, root, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->objects->remove_prefix, f->storage, text(f, "%s//", root), NULL,
          NULL);
    FAILS(CKPT_INVALID, ckpt->objects->remove, f->storage, root, NULL);
    FAILS(CKPT_INVALID, ckpt->objects->create, f->storage, root, 0, &output);
}

/* Uses `name` for a folder and for an object in it, all under `parent`. */
static void
assert_exact_round_trip(fixture *f, const char *parent, const char *name)
{
    const char *folder = text(f, "%s/%s", parent, name);
    const char *key = text(f, "%s/%s", folder, name);
    const char *copy = text(f, "%s2", key);
    bytes content = copy_bytes(f, key, strlen(key));

    put_object(f, key, content);
    SUCCEEDS(ckpt->objects->copy, f->storage, url_of(f, key), url_of(f, copy), NULL);
    assert_same_bytes(get_object(f, copy), content);
    assert_true(f->store == STORE_MEM || is_stored(f, copy));
    assert_string_equal(list_names(f, parent, 0), text(f, "%s/ ", name));
    assert_string_equal(list_names(f, folder, 0), text(f, "%s %s2 ", name, name));

    SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, key), NULL);
    assert_no_object(f, key);
    put_objects(f, KEYS(key));
    assert_int_equal(remove_prefix(f, folder), 2);
    assert_string_equal(all_names(f), "");
    if (store_has(f, PROMPT_FOLDERS))
        assert_string_equal(list_names(f, parent, 0), "");
}

static void
odd_keys_make_an_exact_round_trip(fixture *f)
{
    static const char *const names[] = {"Partition 0", "a+b",   "k=v",   "50%",  "a&b<c",
                                        "\xc3\xa9",    "a%20b", "a?b#c", " \"' "};

    for (size_t i = 0; i < COUNT(names); i++)
        assert_exact_round_trip(f, text(f, "%zu", i), names[i]);
}

static void
a_backslash_makes_an_exact_round_trip(fixture *f)
{
    require(f, BACKSLASHES);
    assert_exact_round_trip(f, "d", "a\\ ");
}

static void
keys_that_stores_disagree_on_are_refused(fixture *f)
{
    static const char *const keys[] = {"x/../y", "x/./y", "x//y", "x\ny", "x\xff"};
    ckpt_storage *storage = open_worker(f, "job", NULL);
    ckpt_output *output = NULL;

    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *url = url_of(f, keys[i]);

        FAILS(CKPT_INVALID, ckpt->objects->create, storage, url, 0, &output);
        FAILS(CKPT_INVALID, ckpt->objects->list, storage, url, 0, keep_first, NULL, NULL);
        FAILS(CKPT_INVALID, ckpt->objects->copy, storage, url_of(f, "a"), url, NULL);
        FAILS(CKPT_INVALID, ckpt->objects->remove, storage, url, NULL);
        FAILS(CKPT_INVALID, ckpt->objects->remove_prefix, storage, url, NULL, NULL);
    }
    assert_int_equal(counters_of(storage).requests, 0);
}

static void
in_a_path_two_dots_mean_what_the_file_system_says(fixture *f)
{
    ckpt_output *output = NULL;

    FAILS(CKPT_IO, ckpt->objects->create, f->storage, url_of(f, "x/../y"), 0, &output);
    put_objects(f, KEYS("x/a", "x/../y"));
    assert_string_equal(all_names(f), "x/a y ");
}

static void
objects_need_no_checkpoint_url_and_refuse_unknown_flags(fixture *f)
{
    ckpt_config config = job_config(f, NULL, NULL);
    ckpt_output *output = NULL;

    config.checkpoint_url = NULL;
    f->storage = open_storage(f, config);
    put_objects(f, KEYS("a"));
    assert_string_equal(all_names(f), "a ");

    FAILS(CKPT_INVALID, ckpt->objects->create, f->storage, url_of(f, "a"), UNKNOWN_FLAG, &output);
    FAILS(CKPT_INVALID, ckpt->objects->list, f->storage, f->root, UNKNOWN_FLAG, keep_first, NULL,
          NULL);
    stat_of(f, "a", UNKNOWN_FLAG, CKPT_INVALID);
}

static void
a_store_that_fails_is_never_empty(fixture *f)
{
    const failing_store *stores = failing_stores(f);
    ckpt_object_info info = {.size = sizeof info};
    ckpt_reader *reader = NULL;

    for (const failing_store *s = stores; s < stores + FAILING_STORES; s++) {
        const char *url = text(f, "%s/a", s->root);

        FAILS(s->status, ckpt->objects->stat, s->storage, url, 0, NULL, &info);
        FAILS(s->status, ckpt->objects->stat, s->storage, url, CKPT_OBJECT_FOLDERS, NULL, &info);
        FAILS(s->status, ckpt->objects->open, s->storage, url, NULL, &reader);
        FAILS(s->status, ckpt->objects->list, s->storage, url, 0, keep_first, &info, NULL);
        FAILS(s->status, ckpt->objects->remove, s->storage, url, NULL);
    }
}

static void
remove_prefix_of_a_link_takes_only_the_link(fixture *f)
{
    const size_t path_at = strlen("file://");

    put_objects(f, KEYS("theirs/a"));
    assert_int_equal(symlink("theirs", url_of(f, "link") + path_at), 0);
    assert_int_equal(remove_prefix(f, "link"), 1);
    assert_string_equal(all_names(f), "theirs/a ");
}

const test_case objects_tests[] = {
    ON_ALL_STORES(a_reader_seeks_anywhere),
    ON_ALL_STORES(a_reader_never_gives_bytes_of_another_version),
    ON_ALL_STORES(read_into_gives_the_first_bytes_of_each),
    ON_ALL_STORES(read_into_tells_missing_from_short),
    ON_ALL_STORES(stat_finds_objects_and_on_request_folders),
    ON_ALL_STORES(listings_have_two_depths_and_are_in_byte_order),
    ON_ALL_STORES(a_listing_describes_objects_and_can_end_early),
    ON_S3(folder_markers_of_other_tools_are_folders),
    ON_ALL_STORES(more_than_a_page_is_listed_and_removed),
    ON_ALL_STORES(the_records_of_uploads_are_no_objects),
    ON_ALL_STORES(a_copy_within_a_store_moves_no_bytes_through_the_host),
    ON_ALL_STORES(a_copy_goes_between_kinds_of_store),
    ON_ALL_STORES(a_copy_of_nothing_or_of_itself_harms_no_target),
    ON_ALL_STORES(remove_takes_one_object_and_no_children),
    ON_ALL_STORES(remove_prefix_takes_its_folder_alone),
    ON_FILE(remove_prefix_of_a_link_takes_only_the_link),
    ON_ALL_STORES(remove_prefix_aborts_the_uploads_of_others),
    ON_S3(remove_prefix_takes_the_metadata_first),
    ON_BUCKET_STORES(the_root_of_a_store_is_no_object),
    ON_ALL_STORES(odd_keys_make_an_exact_round_trip),
    ON_ALL_STORES(a_backslash_makes_an_exact_round_trip),
    ON_BUCKET_STORES(keys_that_stores_disagree_on_are_refused),
    ON_FILE(in_a_path_two_dots_mean_what_the_file_system_says),
    ON_ALL_STORES(objects_need_no_checkpoint_url_and_refuse_unknown_flags),
    ON_S3(a_store_that_fails_is_never_empty),
    END_OF_TESTS,
};
