/* Stops the save of a volume that did not mount, which --keep would let replace all state. */
#ifndef CLI_TREE_EMPTINESS_H
#define CLI_TREE_EMPTINESS_H

#include "cli/base/session.h"
#include "cli/tree/format.h"

/* Whether a tree with this entry is not empty. Folders do not count, nor does what `lost+found`
 * or the like holds: a bare mount point or a new volume has those. */
bool emptiness_is_content(const tree_entry *entry);

/* CKPT_INVALID unless the job has no checkpoint, or its latest is known to be empty too. */
ckpt_status emptiness_check_latest(cli_session *session, cli_failure *failure);

#endif
