/* The coordinator's side of checkpoints. The functions exit on failure. */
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

/* Become the job's owner, bring the workers and `position` to the latest checkpoint, and
 * dispose all others. A job that has none starts from the savepoint in the settings, if any. */
void checkpoint_resume(struct job *job);

/* Commit the workers' state and `position`, then dispose the checkpoint that this replaces. */
void checkpoint_take(struct job *job);

/* Take a last checkpoint and a savepoint, and print the savepoint's pointer. */
void checkpoint_stop_with_savepoint(struct job *job);

#endif
