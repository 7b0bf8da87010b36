/*
 * A job that is written as Flink writes: it takes no claims, names its files with UUIDs, and only
 * the collector's `references` callback can tell what its checkpoints need.
 */
#ifndef TEST_SIMULATION_FLINK_H
#define TEST_SIMULATION_FLINK_H

#include "content.h"

enum { FLINK_JOB = JOBS };

/* The collector's grace period, which is all that protects this job's pending files. */
#define FLINK_GRACE_US (200 * SECOND)

void flink_begin(void);
bool is_flink_url(const char *url);

/* Stores a first checkpoint, and waits until that is older than the grace period. */
void play_flink_past(actor *self);
void play_flink(actor *self);

/* The callback of a collection whose context is the collecting actor. */
ckpt_status give_flink_references(void *context, ckpt_inquiry *inquiry);

/* Checks that the files of the job's last checkpoint exist. */
void check_flink_checkpoint(void);

/* After a collection at rest, with no grace period. */
void check_flink_garbage_is_gone(void);

#endif
