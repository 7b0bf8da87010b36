/* Maps Flink's absolute paths, which name where a tree was written, into a copy of the tree. */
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

/* The URL of `path` in the copy, for free(), or NULL without memory. It never leaves the copy's
 * bucket: *is_inside is false if the true mapping would lie above the bucket or the root. */
char *flink_move_apply(const flink_move *move, const char *path, bool *is_inside);

#endif
