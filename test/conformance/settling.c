/* ckpt_call's `settle_attempts`. test/local_faults has the repeats that succeed. */
#include "conformance.h"

enum { TIMEOUT_MS = 300 };

/* An output whose store takes requests and never answers. */
typedef struct unanswered {
    endpoint server;
    ckpt_storage *storage;
    ckpt_output *output;
    ckpt_cancel *token;
} unanswered;

static unanswered
start_unanswered(fixture *f)
{
    unanswered write = {.server = silent_endpoint(f), .token = cancellable_call(f).cancel};

    write.storage = open_worker(f, "job", OPTIONS("endpoint", write.server.url, "hedge", "false"));
    SUCCEEDS(ckpt->objects->create, write.storage, url_of(f, "a"), 0, &write.output);
    append_output(own(f, write.output), pattern(f, 1, 1));
    return write;
}

static uint64_t
requests_of(const unanswered *write)
{
    return counters_of(write->storage).requests;
}

static void
each_repeat_has_the_time_limit_anew(fixture *f)
{
    assert_true(ckpt->metadata->version >= 2 && ckpt->tasks->version >= 2 &&
                ckpt->objects->version >= 2);
    for (uint64_t attempts = 0; attempts < 3; attempts++) {
        const ckpt_call call = {
            .size = sizeof call, .timeout_ms = TIMEOUT_MS, .settle_attempts = attempts};
        unanswered write = start_unanswered(f);

        FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->finish, write.output, &call);
        assert_int_equal(requests_of(&write), 1 + attempts);
    }
}

static void
only_their_own_token_stops_the_repeats(fixture *f)
{
    unanswered write = start_unanswered(f);
    ckpt_call call = {.size = sizeof call, .timeout_ms = TIMEOUT_MS};

    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->finish, write.output, &call);
    ckpt->cancel->trigger(write.token);

    uint64_t before = requests_of(&write);
    call.cancel = call.settle_cancel = write.token;
    call.settle_attempts = UINT64_MAX;
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->finish, write.output, &call);
    assert_int_equal(requests_of(&write), before);

    call.settle_cancel = NULL;
    call.settle_attempts = 1;
    FAILS(CKPT_OUTCOME_UNKNOWN, ckpt->objects->finish, write.output, &call);
    assert_int_equal(requests_of(&write), before + 1);
}

static void
a_known_outcome_is_not_repeated(fixture *f)
{
    ckpt_call call = cancelled_call(f);
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 1));

    /* A repeat would ignore the token, and commit. */
    call.settle_attempts = 1;
    FAILS(CKPT_CANCELLED, ckpt->metadata->finalize, metadata, &call, NULL);
    assert_no_checkpoint(f, "job/chk-1");

    call.cancel = NULL;
    SUCCEEDS(ckpt->metadata->finalize, open_metadata(f, claim(f, f->storage, 2)), &call, NULL);
    assert_int_equal(counters_of(f->storage).commits, 1);
}

const test_case settling_tests[] = {
    ON_S3(each_repeat_has_the_time_limit_anew),
    ON_S3(only_their_own_token_stops_the_repeats),
    ON_ALL_STORES(a_known_outcome_is_not_repeated),
    END_OF_TESTS,
};
