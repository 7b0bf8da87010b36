/* The steps that every save of a tree takes on its location: claim, commit and clean up. */
#ifndef CKPT_TREE_COMMIT_H
#define CKPT_TREE_COMMIT_H

#include "checkpoint/save/metadata.h"
#include "tree/call.h"

/* With an `id` of -1 it claims the next. */
ckpt_status ckpt_tree_claim(ckpt_tree_call *call, int64_t id, ckpt_location **location,
                            ckpt_error **error);

/* Opens the metadata stream, and records that it declares all that it references. */
ckpt_status ckpt_tree_open_metadata(ckpt_location *location, ckpt_metadata **metadata,
                                    ckpt_error **error);

/* Finalizes, and settles an unknown outcome as the call asks. */
ckpt_status ckpt_tree_commit(ckpt_tree_call *call, ckpt_metadata *metadata,
                             ckpt_completed **completed, ckpt_error **error);

/* Removes what failed and killed saves left, and no checkpoint. A failure is not reported: the next
 * retention does the same work. */
void ckpt_tree_clear_debris(const ckpt_tree_call *call, const ckpt_deadline *deadline);

/* Removes what a save wrote before it failed with `status`, or adds to the error what is left. */
void ckpt_tree_clean_up(ckpt_tree_call *call, ckpt_location *location, ckpt_status status,
                        bool clears_debris, ckpt_error **error);

#endif
