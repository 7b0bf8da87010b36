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

#include "base/text.h"
#include "ledger.h"
#include "scenarios.h"

enum { DEFAULT_SCHEDULES = 1000, ENOUGH_TO_SEE_ALL = 300 };

const ckpt_plugin *ckpt;
const ckpt_plugin *ckpt_plugin_v1(void);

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
    is_tracing = tracing;
    for (uint64_t seed = first; seed < first + count; seed++)
        run_schedule(seed);

#define IS_REACHED(name) totals.name > 0 &&
#define PRINT(name) printf(", %" PRIu64 " " #name, totals.name);
    bool passed = (EACH_TOTAL(IS_REACHED) true) || count < ENOUGH_TO_SEE_ALL;
    printf("%sok 1 - %" PRIu64 " schedules", passed ? "" : "not ", count);
    EACH_TOTAL(PRINT)
    putchar('\n');
    return !passed;
}
