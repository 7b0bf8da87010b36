/* Garbage collection around checkpoints whose references only the host knows. */
#include "conformance.h"

#include <string.h>

#include "support/findings.h"

/* Named as Flink names its files, since nothing else can be garbage. */
#define LIVE "job/shared/0b5c3a1e-7d42-4f6a-9c18-2e8f5d7a6b30"
#define SUBFOLDER "job/shared/job_1_op_2"
#define OTHER_NAME "6e1d94c7-30ab-4c55-8f02-b7a3c9e41d68"
#define OTHER SUBFOLDER "/" OTHER_NAME

#define DELETE (CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE)

/* What give_answer() tells the collector. It always adds a reference to LIVE. */
typedef struct answer {
    const char *url; /* The URL of one more reference, or NULL. */
    uint64_t least_bytes;
    uint64_t most_bytes;
    uint32_t flags;
    ckpt_status status;
} answer;

static answer planned;

static ckpt_status
give_answer(void *context, ckpt_inquiry *inquiry)
{
    fixture *f = ((findings *)context)->f;

    assert_string_equal(inquiry->pointer, url_of(f, "job/chk-2"));
    assert_int_equal(inquiry->add(inquiry, url_of(f, LIVE), 4, 4, 0), CKPT_OK);
    if (planned.url)
        inquiry->add(inquiry, planned.url, planned.least_bytes, planned.most_bytes, planned.flags);
    return planned.status;
}

static void
lay_out(fixture *f)
{
    put_text(f, LIVE, "live");
    put_text(f, OTHER, "other");
    let_time_pass(f, 0);
    put_text(f, "job/chk-2/_metadata", "the host's own");
}

static const findings *
collect_with(fixture *f, answer plan, ckpt_status expected)
{
    planned = plan;
    return collect_asking(f, "", DELETE, give_answer, expected);
}

static void
assert_both_stay(fixture *f, answer plan, ckpt_status expected)
{
    assert_int_equal(collect_with(f, plan, expected)->garbage, 0);
    assert_int_equal(count_objects(f, "job/shared"), 2);
}

static void
what_the_host_does_not_name_goes(fixture *f)
{
    lay_out(f);
    save(f, open_job(f, "declared", NULL), 1, small_state(f, 1));

    const findings *found = collect_with(f, (answer){0}, CKPT_OK);
    assert_int_equal(found->count, 1);
    assert_true(finding_of(found, CKPT_FOUND_OBJECT, OTHER)->is_garbage);
    assert_int_equal(count_objects(f, "job/shared"), 1);
}

static void
a_size_has_to_be_within_its_bounds(fixture *f)
{
    const char *other = url_of(f, OTHER);

    lay_out(f);
    assert_both_stay(f, (answer){other, 5, .most_bytes = 5}, CKPT_OK);
    assert_both_stay(f, (answer){other, 0, .most_bytes = UINT64_MAX}, CKPT_OK);
    assert_both_stay(f, (answer){other, 6, .most_bytes = UINT64_MAX}, CKPT_DAMAGED);
    assert_both_stay(f, (answer){other, 0, .most_bytes = 4}, CKPT_DAMAGED);
}

static void
only_an_optional_object_may_be_missing(fixture *f)
{
    const char *absent = url_of(f, "job/shared/absent");

    lay_out(f);
    assert_both_stay(f, (answer){.url = absent}, CKPT_DAMAGED);
    assert_int_equal(
        collect_with(f, (answer){absent, .flags = CKPT_REFERENCE_OPTIONAL}, CKPT_OK)->garbage, 1);
}

static void
a_folder_is_spared_as_a_whole(fixture *f)
{
    static const char *const folders[] = {SUBFOLDER, "job", ""};
    answer plan = {.flags = CKPT_REFERENCE_FOLDER};

    lay_out(f);
    for (size_t i = 0; i < COUNT(folders); i++) {
        plan.url = url_of(f, folders[i]);
        assert_both_stay(f, plan, CKPT_OK);
    }
    plan.url = url_of(f, "job/shared/job_1_op_");
    assert_int_equal(collect_with(f, plan, CKPT_OK)->garbage, 1);
}

static void
state_elsewhere_is_reported_and_spares_its_namesake(fixture *f)
{
    lay_out(f);
    put_text(f, "original/" OTHER_NAME, "other");
    planned = (answer){url_of(f, "original/" OTHER_NAME), 5, .most_bytes = 5};

    const findings *found = collect_asking(f, "job", DELETE, give_answer, CKPT_OK);
    assert_left(found, CKPT_FOUND_OUTSIDE, "job/chk-2", "outside");
    assert_left(found, CKPT_FOUND_OBJECT, OTHER, "copy");
}

static void
any_failure_of_the_host_stops_all_deletion(fixture *f)
{
    lay_out(f);
    assert_left(collect_with(f, (answer){.status = CKPT_DAMAGED}, CKPT_DAMAGED),
                CKPT_FOUND_OBSTACLE, "job/chk-2", "cannot be read");
    assert_both_stay(f, (answer){.status = CKPT_UNSUPPORTED}, CKPT_UNSUPPORTED);
    assert_both_stay(f, (answer){.status = CKPT_DENIED}, CKPT_DENIED);
    assert_both_stay(f, (answer){.status = CKPT_NOT_FOUND}, CKPT_CONFLICT);
}

static void
a_refused_reference_counts_though_the_host_ignores_it(fixture *f)
{
    lay_out(f);
    assert_both_stay(f, (answer){.url = "hdfs://node/file"}, CKPT_UNSUPPORTED);
    assert_both_stay(f, (answer){url_of(f, "job/a"), .flags = UNKNOWN_FLAG}, CKPT_INVALID);
}

static ckpt_status
subsume_then_answer(void *context, ckpt_inquiry *inquiry)
{
    fixture *f = ((findings *)context)->f;

    if (strcmp(inquiry->pointer, url_of(f, "job/chk-3")) == 0)
        return inquiry->add(inquiry, url_of(f, OTHER), 5, 5, 0);
    put_text(f, "job/chk-3/_metadata", "its successor");
    SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "job/chk-2/_metadata"), NULL);
    return planned.status;
}

static void
a_checkpoint_that_vanishes_gives_way_to_its_successor(fixture *f)
{
    static const ckpt_status symptoms[] = {CKPT_NOT_FOUND, CKPT_DAMAGED};

    for (size_t i = 0; i < COUNT(symptoms); i++) {
        lay_out(f);
        planned.status = symptoms[i];

        const findings *found = collect_asking(f, "", DELETE, subsume_then_answer, CKPT_OK);
        assert_int_equal(found->garbage, 1);
        assert_true(finding_of(found, CKPT_FOUND_OBJECT, LIVE)->is_garbage);
        SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "job/chk-3/_metadata"), NULL);
    }
}

const test_case inquiry_tests[] = {
    ON_ALL_STORES(what_the_host_does_not_name_goes),
    ON_ALL_STORES(a_size_has_to_be_within_its_bounds),
    ON_ALL_STORES(only_an_optional_object_may_be_missing),
    ON_ALL_STORES(a_folder_is_spared_as_a_whole),
    ON_ALL_STORES(state_elsewhere_is_reported_and_spares_its_namesake),
    ON_ALL_STORES(any_failure_of_the_host_stops_all_deletion),
    ON_ALL_STORES(a_refused_reference_counts_though_the_host_ignores_it),
    ON_ALL_STORES(a_checkpoint_that_vanishes_gives_way_to_its_successor),
    END_OF_TESTS,
};
