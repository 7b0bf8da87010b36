/* Flink's absolute paths name the place where a tree was written. This finds them in a copy. */
#ifndef CLI_FLINK_MOVE_H
#define CLI_FLINK_MOVE_H

#include "cli/base/prefix.h"
#include "cli/base/session.h"
#include "flinkmeta/flinkmeta.h"

/* One folder, where Flink wrote it and where it is now. All zeros if the tree has not moved. */
typedef struct flink_move {
    url_prefix from;
    url_prefix to;
} flink_move;

/* Sends no request for a tree that is in place, and usually one for a copy. */
ckpt_status flink_move_find(cli_session *session, const char *pointer,
                            const flink_metadata *metadata, flink_move *move, cli_failure *failure);

/* Where the move took `path`, for free(). It is never in a bucket other than the copy's. NULL
 * without memory. `is_inside` says whether the copy is deep enough in its store to hold that. */
char *flink_move_apply(const flink_move *move, const char *path, bool *is_inside);

#endif
