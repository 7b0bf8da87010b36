/* Accounts for all that is stored under a URL, by job and by use. It changes nothing. */
#ifndef CKPT_CHECKPOINT_COLLECT_USAGE_H
#define CKPT_CHECKPOINT_COLLECT_USAGE_H

#include "storage/storage.h"

/* Implements usage() of the storage table. */
ckpt_status ckpt_measure_usage(ckpt_storage *storage, const char *url, const ckpt_usage *usage,
                               const ckpt_deadline *deadline, ckpt_error **error);

#endif
