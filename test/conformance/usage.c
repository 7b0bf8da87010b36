/* What usage() counts for which job and use. test/flink/test_du.py has the command. */
#include "conformance.h"

#include "support/findings.h"

#include <string.h>

enum { USES = CKPT_USE_OTHER + 1 };

typedef struct {
    const char *url;
    uint64_t objects[USES];
    int64_t sound_id;
    size_t obstacles;
} tally;

static void
keep_job(void *context, const ckpt_job_usage *job)
{
    tally *found = context;

    if (strcmp(job->url, found->url) != 0)
        return;
    assert_int_equal(job->use_count, USES);
    memcpy(found->objects, job->objects, sizeof found->objects);
    found->sound_id = job->sound_id;
}

static void
count_obstacle(void *context, const ckpt_finding *finding)
{
    ((tally *)context)->obstacles += finding->kind == CKPT_FOUND_OBSTACLE;
}

static tally
measure(fixture *f, const char *url, const char *job)
{
    tally found = {.url = url_of(f, job)};
    const ckpt_usage usage = {
        .size = sizeof usage, .context = &found, .visit = keep_job, .report = count_obstacle};

    SUCCEEDS(ckpt->storage->usage, f->storage, url, &usage, NULL);
    return found;
}

/* Leaves the lender with three shared objects: one lent, one garbage, and its latest's. */
static ckpt_completed *
lend(fixture *f)
{
    ckpt_storage *lender = open_job_at(f, url_of(f, "a"), "lender");
    ckpt_completed *base = save_next_shared(f, lender, 1);
    ckpt_location *heir = claim(f, open_job_at(f, url_of(f, "b"), "heir"), 1);
    ckpt_completed *borrowed = commit(f, heir, base, saved_handle(f, base));
    ckpt_completed *second = save_next_shared(f, lender, 2);

    let_time_pass(f, 0);
    save_next_shared(f, lender, 3);
    SUCCEEDS(ckpt->completed->dispose, base, NULL);
    SUCCEEDS(ckpt->completed->dispose, second, NULL);
    return borrowed;
}

static void
borrowed_state_is_lent_wherever_the_borrower_is(fixture *f)
{
    const char *const urls[] = {f->root, url_of(f, "a"), url_of(f, "a/lender")};
    ckpt_completed *borrowed = lend(f);

    for (size_t i = 0; i < COUNT(urls); i++) {
        tally found = measure(f, urls[i], "a/lender");

        assert_int_equal(found.objects[CKPT_USE_LENT], 1);
        assert_int_equal(found.objects[CKPT_USE_GARBAGE], 1);
        assert_int_equal(found.objects[CKPT_USE_LATEST], 3);
        assert_int_equal(found.sound_id, 3);
    }
    SUCCEEDS(ckpt->completed->dispose, borrowed, NULL);
    assert_int_equal(measure(f, urls[1], "a/lender").objects[CKPT_USE_GARBAGE], 2);
}

static void
a_damaged_borrower_may_need_anything(fixture *f)
{
    lend(f);
    put_text(f, "b/heir/chk-1/_manifest", "torn");

    tally found = measure(f, url_of(f, "a"), "a/lender");
    assert_int_equal(found.objects[CKPT_USE_GARBAGE], 0);
    assert_int_equal(found.objects[CKPT_USE_HELD], 2);

    found = measure(f, f->root, "a/lender");
    assert_int_equal(found.objects[CKPT_USE_HELD], 2);
    assert_int_equal(found.obstacles, 1);
}

static void
a_save_in_progress_is_held(fixture *f)
{
    save_next_shared(f, f->storage, 1);

    ckpt_location *location = claim_next(f, f->storage);
    write_shared(f, location, small_state(f, 2));
    begin_upload(f, location);
    assert_eventually(measure(f, NULL, "job").objects[CKPT_USE_HELD] == 1);

    tally found = measure(f, NULL, "job");
    assert_int_equal(found.objects[CKPT_USE_UPLOADS], 1);
    assert_int_equal(found.objects[CKPT_USE_GARBAGE], 0);
    assert_int_equal(found.sound_id, 1);
}

static void
a_steady_job_is_healthy(fixture *f)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        save_next_shared(f, f->storage, seed);
        retain_reporting(f, f->storage, 1, CKPT_OK);
    }

    tally found = measure(f, NULL, "job");
    assert_int_equal(found.sound_id, 6);
    assert_int_equal(found.obstacles, 0);
    assert_int_equal(found.objects[CKPT_USE_LATEST], 3);
    assert_int_equal(found.objects[CKPT_USE_OLDER], 0);
    assert_int_equal(found.objects[CKPT_USE_GARBAGE],
                     collect(f, "", CKPT_COLLECT_NO_GRACE, CKPT_OK)->garbage);
}

static void
a_wrong_request_is_refused(fixture *f)
{
    ckpt_usage usage = {.size = sizeof usage};

    FAILS(CKPT_INVALID, ckpt->storage->usage, f->storage, NULL, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->storage->usage, f->storage, NULL, &usage, NULL);
    usage.visit = keep_job;
    usage.flags = UNKNOWN_FLAG;
    FAILS(CKPT_INVALID, ckpt->storage->usage, f->storage, NULL, &usage, NULL);
}

const test_case usage_tests[] = {
    ON_ALL_STORES(borrowed_state_is_lent_wherever_the_borrower_is),
    ON_ALL_STORES(a_damaged_borrower_may_need_anything),
    ON_ALL_STORES(a_save_in_progress_is_held),
    ON_ALL_STORES(a_steady_job_is_healthy),
    ON_ALL_STORES(a_wrong_request_is_refused),
    END_OF_TESTS,
};
