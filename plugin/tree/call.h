/* What all steps of one save or restore of a tree share. */
#ifndef CKPT_TREE_CALL_H
#define CKPT_TREE_CALL_H

#include "storage/storage.h"
#include "tree/failure.h"

typedef struct {
    ckpt_storage *storage;
    const ckpt_deadline *deadline;
    const ckpt_call *limits; /* For settling and cleaning up, which go on after a cancel. */

    /* The host's. Either function may be NULL. */
    void *context;
    void (*tell_progress)(void *context, const ckpt_tree_progress *progress);
    void (*report)(void *context, const ckpt_finding *finding);

    ckpt_tree_progress progress;
    ckpt_tree_totals totals;
} ckpt_tree_call;

static inline void
ckpt_tree_enter_stage(ckpt_tree_call *call, int64_t stage, const char *pointer,
                      uint64_t total_bytes)
{
    call->progress =
        (ckpt_tree_progress){sizeof call->progress, pointer, total_bytes, .stage = stage};
    if (call->tell_progress)
        call->tell_progress(call->context, &call->progress);
}

/* Counts `bytes` as done although they were not transferred. */
static inline void
ckpt_tree_skip(ckpt_tree_call *call, uint64_t bytes)
{
    call->progress.skipped_bytes += bytes;
    if (call->tell_progress && bytes > 0)
        call->tell_progress(call->context, &call->progress);
}

#endif
