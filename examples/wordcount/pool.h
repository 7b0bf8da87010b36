/* The worker processes, as the coordinator sees them. */
#ifndef WORDCOUNT_POOL_H
#define WORDCOUNT_POOL_H

#include <stdio.h>
#include <sys/types.h>

#include <ckpt/plugin.h>

#include "settings.h"

struct worker {
    pid_t pid;
    FILE *orders;
    FILE *answers;
    ckpt_handle *state; /* Its counts as last saved, or NULL once they have changed. */
};

struct pool {
    size_t count;
    struct worker workers[MAX_WORKERS];
};

/* Start workers that end when this process does, however it does. Call before any thread runs. */
void pool_start(struct pool *pool, const struct settings *settings);

/* The worker that counts `word`, the same one in every run. */
struct worker *pool_owner(struct pool *pool, const char *word);

void worker_forget_state(struct worker *worker);

/* Wait for the workers to end. Exits if one failed. */
void pool_stop(struct pool *pool);

#endif
