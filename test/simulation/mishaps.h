/* What happens to a store behind the plugin's back: objects get lost, and foreign files appear. */
#ifndef TEST_SIMULATION_MISHAPS_H
#define TEST_SIMULATION_MISHAPS_H

#include "world.h"

void mishaps_begin(void);

/* Deletes state objects and manifests of committed checkpoints. */
void play_decay(actor *self);

/* Puts its own files into `shared` and into checkpoints' folders. */
void play_stranger(actor *self);

bool has_losses(void);

/* When the object at `url` followed by `rest` was last lost, or 0. */
uint64_t time_of_loss(const char *url, const char *rest);

bool is_foreign(const char *name);

/* A foreign file may go only with a checkpoint that somebody asked to remove. */
void check_foreign_files(void);

#endif
