/* The switch that mutants.sed puts on each safety rule. */
#ifndef TEST_SIMULATION_MUTANT_H
#define TEST_SIMULATION_MUTANT_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool
without(const char *rule)
{
    const char *chosen = getenv("WITHOUT"); // NOLINT(concurrency-mt-unsafe): one thread

    return chosen && strcmp(chosen, rule) == 0;
}

#endif
