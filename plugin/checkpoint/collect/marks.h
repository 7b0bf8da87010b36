/* What the collector has found to be in use. scan.c fills it in, and collect.c deletes the rest. */
#ifndef CKPT_CHECKPOINT_COLLECT_MARKS_H
#define CKPT_CHECKPOINT_COLLECT_MARKS_H

#include "base/index.h"
#include "checkpoint/catalog/catalog.h"
#include "checkpoint/collect/entropy.h"

/* What was learnt of a job that has a complete checkpoint. */
typedef struct {
    int64_t newest_us;
    int64_t highest_id;
    ckpt_entropy entropy;
} ckpt_job_marks;

/* What was learnt of a checkpoint's folder. */
typedef struct {
    bool complete;
    bool claim_is_live;
    bool has_state_outside;
    char writer[CKPT_TOKEN_SIZE];        /* Of the manifest that was marked from. */
    char expired_token[CKPT_TOKEN_SIZE]; /* Of its claim, if that has expired. */
} ckpt_folder_marks;

typedef struct {
    char *url;
    const char *reason;
    ckpt_error *error;
} ckpt_obstacle;

typedef struct {
    ckpt_store *store;
    const char *url;
    const ckpt_collection *collection;
    const ckpt_deadline *deadline;

    ckpt_catalog candidates;
    ckpt_listing uploads;
    bool *referenced; /* For each object among the candidates. */
    ckpt_index jobs;
    ckpt_index folders;
    ckpt_index held_folders; /* The host's folder references, by their paths below the URL. */
    ckpt_index namesakes;    /* The last segments of the host's references that leave their job. */
    bool saver_at_work;      /* Someone may use shared state that is not marked. */
    CKPT_ARRAY(ckpt_obstacle) obstacles;
} ckpt_marks;

#endif
