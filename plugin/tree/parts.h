/* The coordinator's side of a checkpoint in parts. It joins them into one tree, with a folder for
 * each. */
#ifndef CKPT_TREE_PARTS_H
#define CKPT_TREE_PARTS_H

#include "checkpoint/save/location.h"
#include "tree/ticket.h"

struct ckpt_parts {
    ckpt_location *location;
    ckpt_ticket ticket;
    char ticket_text[CKPT_TICKET_SIZE];
    ckpt_index names; /* Each part's, by the name of its object. */
    size_t count;
    bool has_ended; /* Its commit was tried. */
};

/* These implement begin(), commit() and close() of the tree table. */
ckpt_status ckpt_parts_begin(ckpt_tree_call *call, const char *const *names, ckpt_parts **parts,
                             ckpt_error **error);
ckpt_status ckpt_parts_commit(ckpt_tree_call *call, ckpt_parts *parts, const char *const *meta,
                              ckpt_completed **completed, ckpt_error **error);
ckpt_status ckpt_parts_close(ckpt_tree_call *call, ckpt_parts *parts, ckpt_error **error);

#endif
