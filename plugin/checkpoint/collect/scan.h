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
#ifndef CKPT_CHECKPOINT_COLLECT_SCAN_H
#define CKPT_CHECKPOINT_COLLECT_SCAN_H

#include "checkpoint/collect/marks.h"

/* Starts from the first four fields. Clear it whatever the result. */
ckpt_status ckpt_marks_scan(ckpt_marks *marks, ckpt_error **error);
void ckpt_marks_clear(ckpt_marks *marks);

#endif
