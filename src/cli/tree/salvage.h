/* Takes the files of a new tree from an old one, where that has the same content at the same path.
 */
#ifndef CLI_TREE_SALVAGE_H
#define CLI_TREE_SALVAGE_H

#include "cli/tree/hasher.h"
#include "cli/tree/links.h"

/* Set all but `linked`, which starts as zeros. */
typedef struct salvager {
    const ckpt_call *call;
    int old_fd;
    int new_fd;
    attribute_refusals *refusals;
    file_hasher *hasher;
    link_table linked; /* The old files that have a name in the new tree already. */
} salvager;

/* If the old tree has the content of `entry`, a file or an extent, put it in the new tree and set
 * *is_taken. An extent's file must be there already. No old file is written to, or gets another
 * mode or time. One that cannot be read is not taken, which is no failure. */
ckpt_status salvage_entry(salvager *salvage, const tree_entry *entry, bool *is_taken,
                          cli_failure *failure);

/* Frees the hasher too. */
void salvage_close(salvager *salvage);

#endif
