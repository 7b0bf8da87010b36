/* Loads another program's checkpoint, such as Flink's, with one request. That is possible when a
 * listing has shown its `_metadata` with neither a manifest nor a claim. */
#ifndef CKPT_CHECKPOINT_CATALOG_FOREIGN_H
#define CKPT_CHECKPOINT_CATALOG_FOREIGN_H

#include "checkpoint/format/handle.h"
#include "store/op.h"

/* Turns `op`, a stat of the `listed` `_metadata`, into a read of all its bytes. They go into
 * *content, an inline handle that the caller releases. */
ckpt_status ckpt_foreign_plan_read(const ckpt_entry *listed, ckpt_op *op, ckpt_handle **content,
                                   ckpt_error **error);

/* Whether the stat or read `op` found the `listed` object, and no label names a manifest. */
bool ckpt_foreign_is_confirmed(const ckpt_entry *listed, const ckpt_op *op);

/* Whether the read `op` filled `content`, and that passes the object's checksums if it has any. */
bool ckpt_foreign_is_read(const ckpt_op *op, const ckpt_handle *content);

#endif
