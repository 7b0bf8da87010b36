/* Who takes part in a schedule, and under which conditions. */
#ifndef TEST_SIMULATION_SCENARIOS_H
#define TEST_SIMULATION_SCENARIOS_H

#include <stdint.h>

/* Returns only if every promise held. */
void run_schedule(uint64_t seed);

#endif
