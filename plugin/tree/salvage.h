/* Takes the files of a new tree from an old one, where that has the same content at the same path.
 */
#ifndef CKPT_TREE_SALVAGE_H
#define CKPT_TREE_SALVAGE_H

#include "tree/content.h"
#include "tree/links.h"

/* Set all but `linked`, which starts as zeros. */
typedef struct {
    const ckpt_deadline *deadline;
    int old_fd;
    int new_fd;
    ckpt_refusals *refusals;
    char *buffer;           /* Of CKPT_CONTENT_BUFFER_BYTES. */
    ckpt_link_table linked; /* The old files that have a name in the new tree already. */
} ckpt_salvager;

/* If the old tree has the content of `entry`, a file or an extent, put it in the new tree and set
 * *is_taken. An extent's file must be there already. No old file is written to, or gets another
 * mode or time. One that cannot be read is not taken, which is no failure. */
ckpt_status ckpt_salvage_entry(ckpt_salvager *salvage, const ckpt_tree_entry *entry, bool *is_taken,
                               ckpt_error **error);

/* Frees the buffer too. */
void ckpt_salvage_close(ckpt_salvager *salvage);

#endif
