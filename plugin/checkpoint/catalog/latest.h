/* Finding the newest complete checkpoint. */
#ifndef CKPT_CHECKPOINT_CATALOG_LATEST_H
#define CKPT_CHECKPOINT_CATALOG_LATEST_H

#include "checkpoint/catalog/completed.h"

/* `url` has been through ckpt_pointer_parse(). `may_descend` allows it to be a folder of jobs. */
ckpt_status ckpt_latest(ckpt_storage *storage, const char *url, bool may_descend,
                        const ckpt_deadline *deadline, ckpt_completed **completed,
                        ckpt_error **error);

#endif
