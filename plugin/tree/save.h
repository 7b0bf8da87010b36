/* Saves a folder or a blob: as a whole checkpoint, or as a part of one. */
#ifndef CKPT_TREE_SAVE_H
#define CKPT_TREE_SAVE_H

#include "tree/call.h"

/* These implement save() and save_part() of the tree table. */
ckpt_status ckpt_tree_save(ckpt_tree_call *call, const ckpt_save_request *request,
                           ckpt_completed **completed, ckpt_error **error);
ckpt_status ckpt_tree_save_part(ckpt_tree_call *call, const char *ticket, const char *name,
                                const ckpt_save_request *request, ckpt_error **error);

#endif
