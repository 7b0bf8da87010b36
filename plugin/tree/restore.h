/* Finds the checkpoint that a restore means, and has it downloaded and put in place. */
#ifndef CKPT_TREE_RESTORE_H
#define CKPT_TREE_RESTORE_H

#include "tree/call.h"

/* These implement restore() and describe() of the tree table. `url` has been through
 * ckpt_pointer_parse(). */
ckpt_status ckpt_tree_restore(ckpt_tree_call *call, char *url, const ckpt_restore_request *request,
                              ckpt_completed **completed, ckpt_error **error);
ckpt_status ckpt_tree_describe(const ckpt_completed *completed, ckpt_meta_fn visit, void *context,
                               const ckpt_deadline *deadline, ckpt_tree_totals *totals,
                               ckpt_error **error);

#endif
