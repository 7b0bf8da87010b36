/* Sends a scanned tree: its files to state streams and its records to the metadata stream. */
#ifndef CLI_TREE_UPLOAD_H
#define CLI_TREE_UPLOAD_H

#include "cli/base/progress.h"
#include "cli/base/session.h"
#include "cli/tree/increment.h"
#include "cli/tree/scan.h"

typedef struct upload_reuse {
    uint64_t files;
    uint64_t bytes;
    uint64_t unread_bytes; /* Those of `bytes` that were known by their stamps. */
} upload_reuse;

/* `base` is empty unless the save is incremental. On success every handle is declared, and
 * `metadata` is ready to be finalized. */
ckpt_status upload_tree(cli_session *session, tree_scan *scan, const save_base *base,
                        ckpt_location *location, ckpt_metadata *metadata, progress_bar *bar,
                        upload_reuse *reused, cli_failure *failure);

#endif
