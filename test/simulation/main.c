/*
 * simulation [COUNT [FIRST-SEED]]    runs that many schedules
 * simulation --trace SEED            runs one, and prints each step
 *
 * Runs the real checkpoint code on the memory store, with several processes interleaved at each
 * store call, and checks the promises after each step.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "actors.h"
#include "base/text.h"
#include "ledger.h"
#include "network.h"

enum { DEFAULT_SCHEDULES = 300, ENOUGH_TO_SEE_ALL = 100 };

#define ONE_OF(...)                                                                                \
    ((const unsigned[]){                                                                           \
        __VA_ARGS__}[random_below(sizeof((const unsigned[]){__VA_ARGS__}) / sizeof(unsigned))])

const ckpt_plugin *ckpt;
const ckpt_plugin *ckpt_plugin_v1(void);

static void
after_step(void)
{
    network_poll();
    ledger_check();
}

static void
add_actors(unsigned count, const char *role, void (*play)(actor *self))
{
    while (count-- > 0)
        world_add_actor(role, play);
}

static void
run_schedule(uint64_t seed, bool tracing)
{
    network_conditions conditions;
    workload mix;

    /* Use separate statements, since an initializer's order of evaluation is unspecified. */
    world_begin(seed, tracing);
    conditions.slow_percent = ONE_OF(0, 3, 10, 30);
    conditions.fault_percent = ONE_OF(0, 2, 10, 25);
    conditions.page_size = ONE_OF(0, 0, 0, 4);
    conditions.whole_seconds = chance(30);
    conditions.absent_matches = chance(30);
    mix.jobs = (int)ONE_OF(1, 1, JOBS);
    mix.given_id_percent = ONE_OF(0, 0, 30, 100);
    mix.savepoint_percent = ONE_OF(0, 0, 50);
    mix.retain_percent = ONE_OF(0, 50, 100);
    mix.reuse_percent = ONE_OF(50, 100);
    mix.large_percent = chance(2) ? 20 : 0;
    mix.disruption_percent = ONE_OF(0, 15, 50);
    mix.longest_pause_us = ONE_OF(20, 500, 3000, 8000) * MS;

    ledger_begin();
    network_begin(conditions, ledger_note_change);
    actors_begin(mix);
    add_actors(ONE_OF(2, 3), "saver", play_saver);
    add_actors(ONE_OF(0, 1, 2), "disposer", play_disposer);
    add_actors(ONE_OF(0, 1, 2), "collector", play_collector);
    add_actors(1, "restorer", play_restorer);
    world_run(after_step);

    network_begin((network_conditions){0}, ledger_note_change);
    actors_begin((workload){.jobs = mix.jobs, .longest_pause_us = MS});
    add_actors(1, "janitor", play_janitor);
    world_run(after_step);
    ledger_end();
}

int
main(int argc, char **argv)
{
    bool tracing = argc == 3 && strcmp(argv[1], "--trace") == 0;
    uint64_t count = tracing ? 1 : DEFAULT_SCHEDULES;
    uint64_t first = 1;

    if (argc > 3 || (argc > 1 && !tracing && !ckpt_parse_u64(argv[1], &count)) ||
        (argc > 2 && !ckpt_parse_u64(argv[2], &first))) {
        (void)fputs("usage: simulation [COUNT [FIRST-SEED]] | --trace SEED\n", stderr);
        return 2;
    }
    ckpt = ckpt_plugin_v1();
    puts("1..1");
    for (uint64_t seed = first; seed < first + count; seed++)
        run_schedule(seed, tracing);

    bool reached_all = totals.commits && totals.refusals && totals.unknowns && totals.crashes &&
                       totals.restores && totals.disposals && totals.collected;
    bool passed = reached_all || count < ENOUGH_TO_SEE_ALL;
    printf("%sok 1 - %" PRIu64 " schedules: %" PRIu64 " commits, %" PRIu64 " refused, %" PRIu64
           " unknown, %" PRIu64 " exposed, %" PRIu64 " crashes, %" PRIu64 " restores, %" PRIu64
           " disposals, %" PRIu64 " collected\n",
           passed ? "" : "not ", count, totals.commits, totals.refusals, totals.unknowns,
           totals.exposed, totals.crashes, totals.restores, totals.disposals, totals.collected);
    return !passed;
}
