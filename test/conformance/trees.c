/* The table for trees. The tests of the command and of the simple layer cover what a tree holds. */
#include "conformance.h"

#include <string.h>

static ckpt_save_request
blob_request(bytes blob, uint64_t flags)
{
    return (ckpt_save_request){sizeof(ckpt_save_request), flags, .blob = blob.data,
                               .blob_size = blob.size};
}

static ckpt_tree_totals
save_tree(ckpt_storage *storage, ckpt_save_request request)
{
    ckpt_tree_totals totals = {.size = sizeof totals};

    SUCCEEDS(ckpt->tree->save, storage, &request, NULL, &totals, NULL);
    return totals;
}

static ckpt_completed *
restore_tree(fixture *f, ckpt_restore_request request)
{
    ckpt_completed *completed = UNSET;

    request.size = sizeof request;
    SUCCEEDS(ckpt->tree->restore, f->storage, &request, NULL, NULL, &completed);
    return completed ? own(f, completed) : NULL;
}

static void
assert_blob(fixture *f, bytes expected)
{
    int fd = temporary_file(f, pattern(f, 9, 100));

    restore_tree(f, (ckpt_restore_request){.flags = CKPT_RESTORE_BLOB, .blob_fd = fd});
    assert_same_bytes(file_content(f, fd), expected);
}

static void
a_blob_that_changes_in_place_is_sent_in_part(fixture *f)
{
    bytes blob = pattern(f, 1, PART_SIZE + 1);
    ckpt_save_request request = blob_request(blob, CKPT_SAVE_INCREMENTAL | CKPT_SAVE_COMPRESS);

    memset(blob.data, 0, MIB);
    assert_int_equal(save_tree(f->storage, request).reused_bytes, 0);
    assert_blob(f, blob);
    blob.data[3 * MIB] ^= 1;
    assert_int_equal(save_tree(f->storage, request).reused_bytes, blob.size - 256 * KIB);
    dispose_id(f, 1);
    assert_blob(f, blob);
}

static void
join_meta(void *joined, const char *name, const char *value)
{
    (void)sprintf(strchr(joined, '\0'), "%s=%s;", name, value);
}

static void
describe_gives_the_named_strings_and_the_totals(fixture *f)
{
    ckpt_save_request request = blob_request(small_state(f, 1), 0);
    ckpt_tree_totals totals = {.size = sizeof totals};
    char joined[64] = "";

    request.meta = OPTIONS("offset", "42", "empty", "");
    save_tree(f->storage, request);
    SUCCEEDS(ckpt->tree->describe, latest(f, NULL), join_meta, joined, NULL, &totals);
    assert_string_equal(joined, "offset=42;empty=;");
    assert_int_equal(totals.files, 1);
    assert_int_equal(totals.bytes, request.blob_size);

    FAILS(CKPT_UNSUPPORTED, ckpt->tree->describe, save(f, f->storage, 2, small_state(f, 2)), NULL,
          NULL, NULL, NULL);
}

static void
a_new_job_restores_nothing_only_on_request(fixture *f)
{
    const ckpt_restore_request request = {.size = sizeof request};
    ckpt_completed *completed;

    FAILS(CKPT_NOT_FOUND, ckpt->tree->restore, f->storage, &request, NULL, NULL, &completed);
    assert_null(restore_tree(f, (ckpt_restore_request){.flags = CKPT_RESTORE_IF_EXISTS}));
}

static void
parts_from_other_storages_commit_together(fixture *f)
{
    const char *const *names = OPTIONS("left", "right");
    const char *folder = text(f, "%s/restored", f->scratch);
    ckpt_parts *parts = NULL;

    SUCCEEDS(ckpt->tree->begin, f->storage, names, NULL, &parts);
    for (size_t i = 0; names[i]; i++) {
        const ckpt_save_request request = blob_request(small_state(f, i), 0);

        SUCCEEDS(ckpt->tree->save_part, open_worker(f, "job", NULL), ckpt->tree->ticket(parts),
                 names[i], &request, NULL, NULL);
    }
    assert_no_checkpoint(f, "job");
    SUCCEEDS(ckpt->tree->commit, parts, NULL, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->tree->commit, parts, NULL, NULL, NULL);
    SUCCEEDS(ckpt->tree->close, parts, NULL);

    restore_tree(f, (ckpt_restore_request){.folder = folder});
    for (size_t i = 0; names[i]; i++)
        assert_same_bytes(read_file(f, text(f, "%s/%s/" CKPT_BLOB_NAME, folder, names[i])),
                          small_state(f, i));
}

static void
a_request_that_makes_no_sense_is_invalid(fixture *f)
{
    const ckpt_save_request requests[] = {
        {.size = sizeof(size_t), .blob = ""},
        {.size = sizeof requests[0]},
        {.size = sizeof requests[0], .folder = f->scratch, .blob = ""},
        {.size = sizeof requests[0], .blob = "", .flags = 1 << 20},
        {.size = sizeof requests[0], .blob = "", .flags = CKPT_SAVE_WITH_ID, .id = -1},
        {.size = sizeof requests[0], .blob = "", .meta = OPTIONS("name without a value")},
    };

    for (size_t i = 0; i < COUNT(requests); i++)
        FAILS(CKPT_INVALID, ckpt->tree->save, f->storage, &requests[i], NULL, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->tree->save, f->storage, NULL, NULL, NULL, NULL);
    assert_nothing_stored(f, "job/chk-1/");
}

const test_case trees_tests[] = {
    ON_ALL_STORES(a_blob_that_changes_in_place_is_sent_in_part),
    ON_ALL_STORES(describe_gives_the_named_strings_and_the_totals),
    ON_ALL_STORES(a_new_job_restores_nothing_only_on_request),
    ON_ALL_STORES(parts_from_other_storages_commit_together),
    ON_ALL_STORES(a_request_that_makes_no_sense_is_invalid),
    END_OF_TESTS,
};
