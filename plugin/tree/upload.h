/* Sends a tree: its files to state streams, and its records to an output. */
#ifndef CKPT_TREE_UPLOAD_H
#define CKPT_TREE_UPLOAD_H

#include "tree/base.h"
#include "tree/output.h"
#include "tree/scan.h"

/* `scan` is NULL for the request's blob. `base` is empty unless the save is incremental. `meta` is
 * in its stored form. On success every handle is declared. */
ckpt_status ckpt_upload_tree(const ckpt_save_request *request, ckpt_tree_scan *scan,
                             const ckpt_base *base, const ckpt_buffer *meta,
                             ckpt_tree_output *output, ckpt_error **error);

#endif
