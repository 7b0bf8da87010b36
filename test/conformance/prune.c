/* prune(), where it takes more than the command can write. test_prune.py has the rest. */
#include "conformance.h"

#include "support/findings.h"

static void
prune(fixture *f, const char *folder, uint64_t keep, ckpt_status status)
{
    const ckpt_collection at_once = {.size = sizeof at_once,
                                     .flags = CKPT_COLLECT_NO_GRACE | CKPT_COLLECT_DELETE};

    FAILS(status, ckpt->storage->prune, f->storage, url_of(f, folder), &at_once, keep, NULL);
}

/* The lender has two shared objects, and the heir uses one of them. */
static ckpt_completed *
lend(fixture *f)
{
    ckpt_storage *lender = open_job_at(f, url_of(f, "a"), "lender");
    ckpt_completed *base = save_next_shared(f, lender, 1);
    ckpt_location *heir = claim(f, open_job_at(f, url_of(f, "b"), "heir"), 1);

    save_next_shared(f, lender, 2);
    return commit(f, heir, base, saved_handle(f, base));
}

static void
the_age_has_no_default(fixture *f)
{
    const ckpt_collection no_age = {.size = sizeof no_age, .flags = CKPT_COLLECT_DELETE};

    FAILS(CKPT_INVALID, ckpt->storage->prune, f->storage, url_of(f, "job"), &no_age, 0, NULL);
}

static void
a_borrower_outside_the_url_keeps_what_it_uses(fixture *f)
{
    ckpt_completed *borrowed = lend(f);

    prune(f, "a", 0, CKPT_OK);
    assert_int_equal(count_objects(f, "a/lender/shared"), 1);
    assert_restores(f, borrowed, small_state(f, 1));

    prune(f, "", 0, CKPT_OK);
    assert_int_equal(count_objects(f, "a/lender/shared"), 0);
}

static void
an_unreadable_borrower_stops_it(fixture *f)
{
    lend(f);
    put_text(f, "b/heir/chk-1/_manifest", "{");
    prune(f, "a", 0, CKPT_DAMAGED);
    assert_int_equal(count_objects(f, "a/lender/shared"), 2);
}

static void
a_saver_of_release_1_0_0_holds_shared_state_back(fixture *f)
{
    save_next_shared(f, f->storage, 1);
    put_text(f, "sibling/_claims/1",
             "{\"format\":\"1\",\"token\":\"c9ee131c7c2969b7127f101c12e65dba-1\",\"lease_ms\":"
             "\"300000\"}\n");
    prune(f, "", 0, CKPT_OK);
    assert_int_equal(count_objects(f, "job/shared"), 1);
}

const test_case prune_tests[] = {
    ON_ALL_STORES(the_age_has_no_default),
    ON_ALL_STORES(a_borrower_outside_the_url_keeps_what_it_uses),
    ON_ALL_STORES(an_unreadable_borrower_stops_it),
    ON_ALL_STORES(a_saver_of_release_1_0_0_holds_shared_state_back),
    END_OF_TESTS,
};
