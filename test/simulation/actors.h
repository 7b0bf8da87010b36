/* The processes that share the store. Each runs the plugin through its ABI. */
#ifndef TEST_SIMULATION_ACTORS_H
#define TEST_SIMULATION_ACTORS_H

#include "world.h"

/* The mix of actions in one schedule. Varying it by seed finds more bugs than a fixed mix. */
typedef struct workload {
    int jobs;
    unsigned given_id_percent;
    unsigned savepoint_percent; /* Of the saves with a given id. */
    unsigned retain_percent;
    unsigned reuse_percent;
    unsigned large_percent;
    unsigned disruption_percent; /* Of all rounds: those with a crash or a lost connection. */
    uint64_t longest_pause_us;
} workload;

void actors_begin(workload chosen);

void play_saver(actor *self);
void play_disposer(actor *self);
void play_collector(actor *self);
void play_restorer(actor *self);

/* Runs last. Checks that every save can be disposed and all garbage collected. */
void play_janitor(actor *self);

#endif
