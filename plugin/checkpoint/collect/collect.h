/* The collector's sweep: reports what the scan left unmarked, and deletes the garbage. */
#ifndef CKPT_CHECKPOINT_COLLECT_COLLECT_H
#define CKPT_CHECKPOINT_COLLECT_COLLECT_H

#include "storage/storage.h"

/* `error` must not be NULL. */
ckpt_status ckpt_collect(ckpt_storage *storage, const char *url, const ckpt_collection *collection,
                         const ckpt_deadline *deadline, ckpt_error **error);

#endif
