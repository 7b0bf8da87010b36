/* Keeping a job's newest checkpoints, and the shared state that they use. */
#include "conformance.h"

#include <string.h>

#include "support/findings.h"

static uint64_t
retain(ckpt_completed *completed, uint64_t count)
{
    uint64_t disposed = UINT64_MAX;

    SUCCEEDS(ckpt->completed->retain, completed, count, NULL, &disposed);
    return disposed;
}

static void
the_highest_ids_stay(fixture *f)
{
    save(f, f->storage, 9, small_state(f, 9));
    save(f, f->storage, 2, small_state(f, 2));
    save(f, f->storage, 1, small_state(f, 1));
    ckpt_completed *newest = save(f, f->storage, 10, small_state(f, 10));

    assert_int_equal(retain(newest, 4), 0);
    assert_int_equal(retain(newest, 2), 2);
    assert_ids(f, "9 10");
    assert_int_equal(retain(newest, 1), 1);
    assert_ids(f, "10");
    assert_restores(f, latest(f, NULL), small_state(f, 10));
}

static void
higher_and_unfinished_ones_neither_go_nor_count(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    save(f, f->storage, 2, small_state(f, 2));
    ckpt_location *pending = claim(f, f->storage, 3);
    ckpt_handle *handle = write_state(f, pending, small_state(f, 3));
    ckpt_completed *ours = save(f, f->storage, 4, small_state(f, 4));
    save(f, f->storage, 5, small_state(f, 5));

    assert_int_equal(retain(ours, 2), 1);
    assert_ids(f, "2 3 4 5");
    assert_restores(f, commit(f, pending, NULL, handle), small_state(f, 3));
}

static void
a_checkpoint_that_is_gone_does_not_count(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    ckpt_completed *gone = save(f, f->storage, 2, small_state(f, 2));

    dispose_id(f, 2);
    assert_int_equal(retain(gone, 1), 0);
    assert_ids(f, "1");
}

static void
a_damaged_checkpoint_does_not_count(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    save(f, f->storage, 2, small_state(f, 2));
    put_text(f, "job/chk-2/_manifest", "{}");
    assert_int_equal(retain(save(f, f->storage, 3, small_state(f, 3)), 2), 0);
}

static void
other_jobs_are_not_touched(fixture *f)
{
    ckpt_storage *other = open_job(f, "job2", NULL);

    save_next_shared(f, other, 1);
    save_next_shared(f, other, 2);
    SUCCEEDS(ckpt->storage->dispose_id, other, 1, NULL, NULL);
    size_t before = count_objects(f, "job2");
    save_next_shared(f, f->storage, 3);
    assert_int_equal(retain(save_next_shared(f, f->storage, 4), 1), 1);
    assert_int_equal(count_objects(f, "job2"), before);
}

static void
storage_does_not_grow_with_the_number_of_checkpoints(fixture *f)
{
    size_t settled = 0;

    for (uint64_t i = 1; i <= 7; i++) {
        let_time_pass(f, 0);
        retain(save_next_shared(f, f->storage, i), 2);
        settled = i == 4 ? count_objects(f, "job") : settled;
    }
    assert_int_equal(count_objects(f, "job"), settled);

    /* A steady job's last garbage waits for one more retention. */
    assert_int_equal(retain(latest(f, NULL), 2), 0);
    assert_int_equal(count_objects(f, "job/shared"), 2);
    assert_restores(f, resolve(f, url_of(f, "job/chk-6")), small_state(f, 6));
}

static void
shared_state_stays_while_any_job_uses_it(fixture *f)
{
    ckpt_completed *base = save_next_shared(f, f->storage, 1);
    ckpt_location *heir = claim(f, open_job(f, "heir", NULL), 1);

    commit(f, heir, base, saved_handle(f, base));
    let_time_pass(f, 0);
    assert_int_equal(retain(save_next_shared(f, f->storage, 2), 1), 1);
    assert_restores(f, resolve(f, url_of(f, "heir/chk-1")), small_state(f, 1));
}

static void
the_grace_option_keeps_young_shared_state(fixture *f)
{
    ckpt_storage *storage = open_job(f, "job", OPTIONS("retention_grace", "1h"));

    save_next_shared(f, storage, 1);
    let_time_pass(f, 0);
    assert_int_equal(retain(save_next_shared(f, storage, 2), 1), 1);
    assert_int_equal(count_objects(f, "job/shared"), 2);
}

static void
unknown_references_in_the_job_keep_its_shared_state(fixture *f)
{
    uint64_t disposed = 0;

    save_next_shared(f, f->storage, 1);
    finalize(f, open_metadata(f, claim_next(f, f->storage)));
    assert_contains(FAILS(CKPT_UNSUPPORTED, ckpt->completed->retain,
                          save_next_shared(f, f->storage, 3), 2, NULL, &disposed),
                    "job/chk-2");
    assert_int_equal(disposed, 1);
    assert_int_equal(count_objects(f, "job/shared"), 2);
    assert_int_equal(counters_of(f->storage).held_back_bytes, small_state(f, 1).size);
}

/* chk-2 is damaged, so keeping two must leave chk-1 and chk-3. It goes once two newer are sound. */
static void
assert_passes_over_chk_2(fixture *f, const char *words)
{
    save_next_shared(f, f->storage, 3);
    assert_left(retain_reporting(f, f->storage, 2, CKPT_OK), CKPT_FOUND_DAMAGED, "job/chk-2",
                words);
    assert_int_equal(counters_of(f->storage).passed_over, 1);
    assert_ids(f, "1 2 3");
    assert_restores(f, resolve(f, url_of(f, "job/chk-1")), small_state(f, 1));

    assert_int_equal(retain(save_next_shared(f, f->storage, 4), 2), 2);
    assert_ids(f, "3 4");
    assert_int_equal(count_objects(f, "job/shared"), 2);
}

static const char *
key_of_state(fixture *f, const ckpt_completed *completed)
{
    ckpt_place place = {.size = sizeof place};

    SUCCEEDS(ckpt->handle->locate, saved_handle(f, completed), AT_CHECKPOINT(completed), &place);
    return text(f, "%s", place.url + strlen(f->root) + 1);
}

static void
one_that_lost_an_object_of_its_own_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    stored_delete(f, key_of_state(f, save(f, f->storage, 2, small_state(f, 2))));
    assert_passes_over_chk_2(f, "is missing");
}

static void
one_that_lost_a_shared_object_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    stored_delete(f, key_of_state(f, save_next_shared(f, f->storage, 2)));
    assert_passes_over_chk_2(f, "is missing");
}

static void
one_that_lost_its_manifest_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    save_next_shared(f, f->storage, 2);
    stored_delete(f, "job/chk-2/_manifest");
    assert_passes_over_chk_2(f, "_manifest is missing");
}

static void
one_that_lost_its_labels_and_its_manifest_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    save_next_shared(f, f->storage, 2);
    bytes metadata = stored_get(f, "job/chk-2/_metadata");

    stored_delete(f, "job/chk-2/_metadata");
    stored_put(f, "job/chk-2/_metadata", metadata);
    stored_delete(f, "job/chk-2/_manifest");
    assert_lookup_fails(f->storage, url_of(f, "job/chk-2"), CKPT_DAMAGED);
    assert_passes_over_chk_2(f, "_manifest is missing");
}

static void
one_whose_metadata_was_overwritten_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    save_next_shared(f, f->storage, 2);
    stored_put(f, "job/chk-2/_metadata", pattern(f, 99, stored_get(f, "job/chk-2/_metadata").size));
    assert_passes_over_chk_2(f, "checksum");
}

static void
one_whose_object_was_overwritten_is_passed_over(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    const char *key = key_of_state(f, save_next_shared(f, f->storage, 2));

    let_time_pass(f, 0);
    stored_put(f, key, pattern(f, 99, small_state(f, 2).size));
    assert_passes_over_chk_2(f, "checksum");
}

static void
one_whose_object_was_written_back_unchanged_counts(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    const char *key = key_of_state(f, save_next_shared(f, f->storage, 2));

    let_time_pass(f, 0);
    stored_put(f, key, stored_get(f, key));
    assert_int_equal(retain(save_next_shared(f, f->storage, 3), 2), 1);
    assert_ids(f, "2 3");
}

static void
a_reader_that_retention_overtakes_finds_no_checkpoint(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    ckpt_completed *old = latest(f, NULL);
    ckpt_handle *handle = saved_handle(f, old);

    let_time_pass(f, 0);
    retain(save_next_shared(f, f->storage, 2), 1);
    assert_unreadable(f, handle, AT_CHECKPOINT(old), CKPT_NOT_FOUND);
}

static void
keeping_none_is_invalid(fixture *f)
{
    FAILS(CKPT_INVALID, ckpt->completed->retain, save_next_shared(f, f->storage, 1), 0, NULL, NULL);
    assert_ids(f, "1");
}

const test_case retention_tests[] = {
    ON_ALL_STORES(the_highest_ids_stay),
    ON_ALL_STORES(higher_and_unfinished_ones_neither_go_nor_count),
    ON_ALL_STORES(a_checkpoint_that_is_gone_does_not_count),
    ON_ALL_STORES(a_damaged_checkpoint_does_not_count),
    ON_ALL_STORES(other_jobs_are_not_touched),
    ON_ALL_STORES(storage_does_not_grow_with_the_number_of_checkpoints),
    ON_ALL_STORES(shared_state_stays_while_any_job_uses_it),
    ON_ALL_STORES(the_grace_option_keeps_young_shared_state),
    ON_ALL_STORES(unknown_references_in_the_job_keep_its_shared_state),
    ON_VISIBLE_STORES(one_that_lost_an_object_of_its_own_is_passed_over),
    ON_VISIBLE_STORES(one_that_lost_a_shared_object_is_passed_over),
    ON_VISIBLE_STORES(one_that_lost_its_manifest_is_passed_over),
    ON_VISIBLE_STORES(one_that_lost_its_labels_and_its_manifest_is_passed_over),
    ON_VISIBLE_STORES(one_whose_metadata_was_overwritten_is_passed_over),
    ON_VISIBLE_STORES(one_whose_object_was_overwritten_is_passed_over),
    ON_VISIBLE_STORES(one_whose_object_was_written_back_unchanged_counts),
    ON_ALL_STORES(a_reader_that_retention_overtakes_finds_no_checkpoint),
    ON_ALL_STORES(keeping_none_is_invalid),
    END_OF_TESTS,
};
