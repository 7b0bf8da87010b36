/*
 * The collector's scan: finds what is in use. It lists the candidates, marks the references of
 * every checkpoint, and then reads the claims. That order makes it safe beside running savers:
 *
 * - State written after the first listing is not a candidate.
 * - A saver takes its claim before choosing a checkpoint to reuse state from, and the claim lasts
 *   as long as its new checkpoint. So a checkpoint that the marking missed still shows up as a
 *   claim. A saver that claims later can only choose a checkpoint that was marked or whose claim
 *   was seen.
 * - A writer that takes no claims, such as Flink, reuses only what its last checkpoints reference.
 *   So it is enough to mark the checkpoints that its job had at one moment, and to keep recent
 *   objects.
 *
 * A saver can still declare a handle that it remembered from earlier. purge.h covers that.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_SCAN_H
#define CKPT_CHECKPOINT_COLLECT_SCAN_H

#include "checkpoint/collect/marks.h"

/* The caller sets the fields of `marks` up to `watcher`, and clears it even after a failure. */
ckpt_status ckpt_marks_scan(ckpt_marks *marks, ckpt_error **error);

/* Marks the `_upload.` record of an upload that is kept. Without it, a later run might not find the
 * upload. */
ckpt_status ckpt_marks_keep_upload(ckpt_marks *marks, const ckpt_entry *upload, ckpt_error **error);

void ckpt_marks_clear(ckpt_marks *marks);

#endif
