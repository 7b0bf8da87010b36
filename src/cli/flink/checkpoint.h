/* A checkpoint that Flink wrote: it has no manifest, and its `_metadata` names its files. */
#ifndef CLI_FLINK_CHECKPOINT_H
#define CLI_FLINK_CHECKPOINT_H

#include "cli/base/failure.h"
#include "cli/base/session.h"
#include "cli/flink/move.h"
#include "flinkmeta/flinkmeta.h"

typedef struct flink_checkpoint {
    const char *pointer; /* The completed checkpoint's. */
    void *bytes;         /* Of `_metadata`; NULL if another program wrote that. */
    size_t size;
    flink_metadata metadata;
    flink_move move;
} flink_checkpoint;

/* CKPT_OK with no bytes when it is not Flink's. CKPT_DAMAGED, also if it is empty and has no
 * manifest, or CKPT_UNSUPPORTED for an unknown version or tag. `completed` must outlive it. Close
 * it whatever the result. */
ckpt_status flink_checkpoint_open(cli_session *session, const ckpt_completed *completed,
                                  flink_checkpoint *checkpoint, cli_failure *failure);
void flink_checkpoint_close(flink_checkpoint *checkpoint);

/* Where the reference leads, for free(); NULL without memory. That is its path, spelt as Flink has
 * it, unless the tree was copied from another kind of store: then it is the place in the copy. */
char *flink_checkpoint_url(const flink_checkpoint *checkpoint, const flink_reference *reference);

/* Where the file would be if the tree is a plain copy within one kind of store, for free(). Flink
 * does not read it there, and it may not exist: a tree under entropy injection looks like a copy.
 * *relocated_url is NULL if the reference has none. False without memory. */
bool flink_checkpoint_relocated_url(const flink_checkpoint *checkpoint,
                                    const flink_reference *reference, char **relocated_url);

#endif
