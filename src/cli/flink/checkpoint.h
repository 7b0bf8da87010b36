/* A checkpoint that Flink wrote: it has no manifest, and its `_metadata` names its files. */
#ifndef CLI_FLINK_CHECKPOINT_H
#define CLI_FLINK_CHECKPOINT_H

#include "cli/base/failure.h"
#include "cli/base/session.h"
#include "cli/flink/move.h"
#include "flinkmeta/flinkmeta.h"

typedef struct flink_checkpoint {
    const char *pointer; /* Borrowed from the ckpt_completed. */
    void *bytes;         /* Of `_metadata`; NULL if another program wrote that. */
    size_t size;
    flink_metadata metadata;
    flink_move move;
} flink_checkpoint;

/* If Flink did not write the `_metadata`, gives CKPT_OK and leaves `bytes` NULL. CKPT_DAMAGED if it
 * is malformed, or is empty and has no manifest. CKPT_UNSUPPORTED for an unknown version or tag.
 * `completed` must outlive `checkpoint`. Close `checkpoint` whatever the result. */
ckpt_status flink_checkpoint_open(cli_session *session, const ckpt_completed *completed,
                                  flink_checkpoint *checkpoint, cli_failure *failure);
void flink_checkpoint_close(flink_checkpoint *checkpoint);

/* The URL of the referenced file, for free(); NULL without memory. It is the path as Flink spelt
 * it, unless the tree was copied from another kind of store: then it is the file in the copy. */
char *flink_checkpoint_url(const flink_checkpoint *checkpoint, const flink_reference *reference);

/* The file's URL in the copy, if the tree was copied within one kind of store; otherwise NULL. The
 * caller frees it. Flink does not read the file there, and it may not exist, since a tree under
 * entropy injection also looks like a copy. False without memory. */
bool flink_checkpoint_relocated_url(const flink_checkpoint *checkpoint,
                                    const flink_reference *reference, char **relocated_url);

/* Whether it is in a job's chk-N folder, and shows that Flink 1.4 or earlier wrote it. Those
 * releases keep metadata elsewhere, under random names, so someone moved this one. The job's other
 * folders look incomplete, and may still be the state of savepoints and checkpoints. */
bool flink_checkpoint_has_unseen_siblings(const flink_checkpoint *checkpoint);

#endif
