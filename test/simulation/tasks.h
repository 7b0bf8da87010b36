/* The task checkpoints of job 0, which only its owner may store. */
#ifndef TEST_SIMULATION_TASKS_H
#define TEST_SIMULATION_TASKS_H

#include "world.h"

void tasks_begin(void);
void play_task_writer(actor *self);

/* Checks that no checkpoint of a superseded epoch has just been stored. */
void check_task_checkpoints(void);

#endif
