/* The local folders of one restore. Each is replaced as a whole, or updated by a delta. */
#ifndef CKPT_TREE_TARGETS_H
#define CKPT_TREE_TARGETS_H

#include "tree/delta.h"
#include "tree/staging.h"

typedef struct ckpt_target ckpt_target;

typedef struct {
    ckpt_tree_call *call;
    ckpt_target *all; /* One for each destination of the selection. */
    ckpt_selection selection;
    ckpt_refusals refusals;
    CKPT_ARRAY(char *) made; /* The folders that were created to hold them. */
} ckpt_targets;

/* Checks the request's folders, and sends no request. Close them whatever the result. */
ckpt_status ckpt_targets_open(ckpt_tree_call *call, const ckpt_restore_request *request,
                              ckpt_targets *targets, ckpt_error **error);

/* Makes the selection ready for a download of `completed`. It drops what came from an earlier one.
 */
ckpt_status ckpt_targets_stage(ckpt_targets *targets, const ckpt_completed *completed,
                               ckpt_error **error);

ckpt_status ckpt_targets_publish(ckpt_targets *targets, bool sync, ckpt_error **error);

/* Removes whatever was not published. */
void ckpt_targets_close(ckpt_targets *targets);

#endif
