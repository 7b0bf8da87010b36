/* For prune: runs the collector's scan, and keeps each checkpoint's references apart. Only those of
 * the checkpoints that stay will count. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_SCAN_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_SCAN_H

#include "checkpoint/collect/prune_run.h"

/* The first scan fills run->marks and run->readings, and finds and judges the jobs. */
ckpt_status ckpt_prune_scan(ckpt_prune_run *run, ckpt_error **error);

/* Only lists, to see which jobs have changed. */
ckpt_status ckpt_prune_look_again(ckpt_prune_run *run, ckpt_error **error);

/* Scans anew, and takes every checkpoint that it finds as one that stays. */
ckpt_status ckpt_prune_scan_again(ckpt_prune_run *run, ckpt_error **error);

/* Marks what `reading` references as needed. One whose references are not known is an obstacle. */
ckpt_status ckpt_prune_keep_references(ckpt_prune_run *run, const char *folder,
                                       const ckpt_reading *reading, ckpt_error **error);

ckpt_status ckpt_prune_add_obstacle(ckpt_prune_run *run, const char *url, const ckpt_error *cause,
                                    ckpt_error **error);

void ckpt_readings_clear(ckpt_index *readings);

#endif
