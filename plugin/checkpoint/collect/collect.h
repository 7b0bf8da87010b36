/* The collector's sweep: classifies what the scan left unmarked, and deletes the garbage. */
#ifndef CKPT_CHECKPOINT_COLLECT_COLLECT_H
#define CKPT_CHECKPOINT_COLLECT_COLLECT_H

#include "store/store.h"

/* If `only_in`, a folder below `url`, is given, only objects in it are classified. `error` must not
 * be NULL. */
ckpt_status ckpt_collect(ckpt_store *store, const char *url, const char *only_in,
                         const ckpt_collection *collection, const ckpt_deadline *deadline,
                         ckpt_error **error);

#endif
