/* Marks what one checkpoint references, by its manifest or by the host's word. */
#ifndef CKPT_CHECKPOINT_COLLECT_REFERENCES_H
#define CKPT_CHECKPOINT_COLLECT_REFERENCES_H

#include "checkpoint/collect/marks.h"

/* Starts zeroed. The caller frees `cause`. */
typedef struct {
    bool are_known;
    bool has_vanished;
    bool has_state_outside;
    const char *obstacle; /* Why the checkpoint is one, or NULL. */
    ckpt_error *cause;
} ckpt_marking;

/* What `listing`, of the marks' URL, shows at the right size needs no request of its own. */
ckpt_status ckpt_mark_references(ckpt_marks *marks, const ckpt_listing *listing,
                                 const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                                 ckpt_marking *found, ckpt_error **error);

#endif
