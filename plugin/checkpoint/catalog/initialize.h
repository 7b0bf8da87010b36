/* Checking that a job's folder can be reached, before checkpoints or task checkpoints go there. */
#ifndef CKPT_CHECKPOINT_CATALOG_INITIALIZE_H
#define CKPT_CHECKPOINT_CATALOG_INITIALIZE_H

#include "storage/storage.h"

ckpt_status ckpt_storage_initialize(ckpt_storage *storage, const ckpt_deadline *deadline,
                                    ckpt_error **error);

#endif
