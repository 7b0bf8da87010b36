/* For prune: what a path says about the job that it belongs to. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_PATHS_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_PATHS_H

#include "checkpoint/collect/prune_run.h"

typedef struct {
    ckpt_area area;
    size_t job_length; /* The job's path is that much of the path, with no slash at its end. */
    int64_t id;        /* Of the location or the claim, or -1. */
    const char *rest;  /* What follows the area's folder. */
} ckpt_position;

/* The deepest folder with a name of the layout decides, since a job may lie under a folder that
 * happens to be called `shared`. Only `area` is set for a foreign path. */
ckpt_position ckpt_position_of(const char *path);

/* Whether the last segment is one of our names, or the record of an upload of one. */
bool ckpt_path_is_ours(const char *path);

/* Whether writing this shows that a job lives. Other jobs, collectors and prunes write some of the
 * records in `_claims`. The claims up to `pruned_id` are among those. */
bool ckpt_is_sign_of_life(const ckpt_position *position, int64_t pruned_id);

/* Whether it is the metadata file of a checkpoint or savepoint of Flink 1.4 or earlier. */
bool ckpt_is_old_metadata(const char *path);

#endif
