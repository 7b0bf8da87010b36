/* How a loop adapts its concurrency and its hedging threshold, on simulated links. */
#include "unit.h"

#include "base/text.h"
#include "http/pace.h"

#define PART (8 * CKPT_MIB)

static uint64_t now_ms = 1;

/*
 * Runs requests that take `each_ms` with up to `width` in flight, and proportionally longer beyond.
 */
static void
run_link(ckpt_pace *pace, unsigned requests, uint64_t each_ms, size_t width)
{
    while (requests-- > 0) {
        uint64_t took_ms = each_ms * ckpt_max(ckpt_pace_limit(pace), width) / width;

        now_ms += ckpt_max(took_ms / ckpt_pace_limit(pace), 1);
        ckpt_pace_note_success(pace, CKPT_PACE_WRITE, PART, now_ms - took_ms, now_ms, true);
    }
}

static ckpt_pace
new_pace(size_t most)
{
    ckpt_pace pace;

    ckpt_pace_init(&pace, most);
    now_ms += 100000;
    return pace;
}

static void
concurrency_grows_on_a_long_link_up_to_the_option(void **state)
{
    ckpt_pace pace = new_pace(64);
    ckpt_pace small = new_pace(3);
    (void)state;

    run_link(&pace, 60, 200, 1000);
    run_link(&small, 60, 200, 1000);
    assert_int_equal(ckpt_pace_limit(&pace), 64);
    assert_int_equal(ckpt_pace_limit(&small), 3);
}

static void
concurrency_stops_growing_on_a_full_link(void **state)
{
    ckpt_pace pace = new_pace(256);
    (void)state;

    run_link(&pace, 5000, 200, 4);
    assert_in_range(ckpt_pace_limit(&pace), 16, 48);
}

static void
concurrency_does_not_grow_unused(void **state)
{
    ckpt_pace pace = new_pace(64);
    (void)state;

    for (int i = 0; i < 100; i++)
        ckpt_pace_note_success(&pace, CKPT_PACE_READ, 0, now_ms - 30, now_ms, false);
    assert_int_equal(ckpt_pace_limit(&pace), 16);
}

static void
a_wave_of_throttles_cuts_it_once_and_it_comes_back_slowly(void **state)
{
    ckpt_pace pace = new_pace(64);
    (void)state;

    run_link(&pace, 60, 200, 1000);
    for (int i = 0; i < 64; i++)
        ckpt_pace_note_throttle(&pace, now_ms - 10, now_ms);
    assert_int_equal(ckpt_pace_limit(&pace), 44);
    assert_false(ckpt_pace_spend_hedge(&pace));
    for (int i = 0; i < 20; i++, now_ms++)
        ckpt_pace_note_throttle(&pace, now_ms, now_ms);
    assert_int_equal(ckpt_pace_limit(&pace), 2);

    run_link(&pace, 30, 200, 1000);
    assert_in_range(ckpt_pace_limit(&pace), 3, 10);
    run_link(&pace, 2000, 200, 1000);
    assert_int_equal(ckpt_pace_limit(&pace), 64);
}

static void
a_request_that_was_overtaken_gets_less_patience(void **state)
{
    ckpt_pace pace = new_pace(16);
    (void)state;

    run_link(&pace, 20, 1000, 1000);

    uint64_t usual_ms = ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, PART);
    assert_int_equal(ckpt_pace_patience_since_ms(&pace, CKPT_PACE_WRITE, PART, now_ms), usual_ms);
    assert_in_range(ckpt_pace_patience_since_ms(&pace, CKPT_PACE_WRITE, PART, now_ms - 1000), 1200,
                    usual_ms * 2 / 3);
}

static void
patience_follows_similar_requests(void **state)
{
    ckpt_pace pace = new_pace(16);
    (void)state;

    assert_int_equal(ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, PART), UINT64_MAX);
    run_link(&pace, 20, 100, 1000);
    assert_in_range(ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, PART), 200, 600);
    assert_int_equal(ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, 8 * PART), UINT64_MAX);
    assert_int_equal(ckpt_pace_patience_ms(&pace, CKPT_PACE_READ, PART), UINT64_MAX);

    ckpt_pace_note_success(&pace, CKPT_PACE_WRITE, PART, now_ms - 60000, now_ms, false);
    assert_in_range(ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, PART), 200, 900);
    run_link(&pace, 100, 5000, 1000);
    assert_in_range(ckpt_pace_patience_ms(&pace, CKPT_PACE_WRITE, PART), 10000, 15000);
}

static void
hedges_are_a_tenth_of_the_requests_at_most(void **state)
{
    ckpt_pace pace = new_pace(16);
    unsigned hedges = 0;
    (void)state;

    for (int i = 0; i < 1000; i++) {
        run_link(&pace, 1, 100, 1000);
        hedges += ckpt_pace_spend_hedge(&pace);
    }
    assert_in_range(hedges, 100, 104);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrency_grows_on_a_long_link_up_to_the_option),
        cmocka_unit_test(concurrency_stops_growing_on_a_full_link),
        cmocka_unit_test(concurrency_does_not_grow_unused),
        cmocka_unit_test(a_wave_of_throttles_cuts_it_once_and_it_comes_back_slowly),
        cmocka_unit_test(patience_follows_similar_requests),
        cmocka_unit_test(a_request_that_was_overtaken_gets_less_patience),
        cmocka_unit_test(hedges_are_a_tenth_of_the_requests_at_most),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
