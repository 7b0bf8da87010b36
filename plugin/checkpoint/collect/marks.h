/*
 * The collector's first half: what is in use. It lists candidates, then marks from every
 * checkpoint, then reads the claims, in that order, which savers can rely on:
 *
 * - State written after the first listing is no candidate.
 * - A saver claims before it picks a checkpoint to reuse state from, and its claim stays for as
 *   long as what it saves. So a checkpoint that the marking missed shows as a claim; and a saver
 *   who claims later can only pick among checkpoints that were marked or so shown.
 * - A writer that takes no claims, as Flink, reuses only what its last checkpoints reference. So
 *   it is enough to mark from those that its job had at some moment, and to spare what is young.
 */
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

/* Starts from the first four fields. Clear it whatever the result. */
ckpt_status ckpt_marks_take(ckpt_marks *marks, ckpt_error **error);
void ckpt_marks_clear(ckpt_marks *marks);

#endif
