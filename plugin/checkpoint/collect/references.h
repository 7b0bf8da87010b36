/* Marks the objects that one checkpoint references, from its manifest or by asking the host. */
#ifndef CKPT_CHECKPOINT_COLLECT_REFERENCES_H
#define CKPT_CHECKPOINT_COLLECT_REFERENCES_H

#include "checkpoint/collect/marks.h"

/* Starts zeroed. The caller frees `cause`. */
typedef struct {
    bool are_known;
    bool has_vanished;
    bool has_state_outside;
    bool needs_archived;  /* An object that it needs is in an archive storage class. */
    const char *obstacle; /* Why this checkpoint blocks all deletion, or NULL. */
    ckpt_error *cause;
} ckpt_marking;

/* Also checks that the referenced objects exist. `listing` is of marks->url; an object that it
 * shows with the right size is not looked up again. */
ckpt_status ckpt_mark_references(ckpt_marks *marks, const ckpt_listing *listing,
                                 const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                                 ckpt_marking *found, ckpt_error **error);

#endif
