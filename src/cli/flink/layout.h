/* Plans a copy of a Flink checkpoint: where each file goes, and the rewritten `_metadata`. */
#ifndef CLI_FLINK_LAYOUT_H
#define CLI_FLINK_LAYOUT_H

#include "cli/flink/checkpoint.h"

typedef struct flink_layout {
    void *bytes; /* Of the copy's `_metadata`. */
    size_t size;

    size_t count; /* Of distinct files, and so of each array. */
    char **sources;
    char **targets;
    uint64_t *min_sizes;
    uint64_t *max_sizes;
} flink_layout;

/* `folder` is the copy's, as the plugin spells it. With `is_mirror`, a file has the same URL in
 * each copy into that job. Clear the layout whatever the result. */
ckpt_status flink_layout_make(const flink_checkpoint *checkpoint, const char *folder,
                              bool is_savepoint, bool is_mirror, flink_layout *layout,
                              cli_failure *failure);
void flink_layout_clear(flink_layout *layout);

#endif
