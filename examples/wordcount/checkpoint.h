/* The coordinator's side of checkpoints. Both functions exit on failure. */
#ifndef WORDCOUNT_CHECKPOINT_H
#define WORDCOUNT_CHECKPOINT_H

#include <ckpt/plugin.h>

#include "pool.h"
#include "settings.h"

struct job {
    const struct settings *settings;
    struct pool pool;
    ckpt_storage *storage;
    ckpt_completed *latest; /* NULL until there is a checkpoint. */
    int64_t input_size;
    int64_t position; /* Every word before this offset has been sent to its worker. */
};

/* Become the job's owner, bring the workers and `position` to the latest checkpoint, if any, and
 * dispose all others. */
void checkpoint_resume(struct job *job);

/* Commit the workers' state and `position`, then dispose the checkpoint that this replaces. */
void checkpoint_take(struct job *job);

#endif
