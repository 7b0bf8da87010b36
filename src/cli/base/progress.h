/* A progress bar on standard error, drawn by its own thread from the storage's counters. */
#ifndef CLI_BASE_PROGRESS_H
#define CLI_BASE_PROGRESS_H

#include <ckpt/plugin.h>

typedef enum progress_direction {
    PROGRESS_SAVING,
    PROGRESS_RESTORING,
    PROGRESS_READING,
    PROGRESS_COPYING,
    PROGRESS_PRUNING, /* These two have no total, so they count requests. */
    PROGRESS_SCANNING
} progress_direction;

typedef struct progress_bar progress_bar;

/* Gives NULL if standard error is not a terminal or the thread cannot start. The caller then goes
 * on without a bar. */
progress_bar *progress_start(ckpt_storage *storage, progress_direction direction,
                             uint64_t total_bytes);

/* Start, advance or stop *bar, as a tree's save or restore reports its progress. */
void progress_follow(progress_bar **bar, ckpt_storage *storage, const ckpt_tree_progress *progress);

/* Erase the bar and free it. Accepts NULL. */
void progress_stop(progress_bar *bar);

#endif
