/* Checks that a store honours conditional writes. Without them, two racing writers can both win. */
#ifndef CKPT_STORAGE_CONDITIONS_H
#define CKPT_STORAGE_CONDITIONS_H

#include "storage/storage.h"
#include "store/batch.h"

/* Checks, once per bucket, that the store honours If-None-Match. This writes to `url` if the store
 * ignores the condition, or if no object is there. */
ckpt_status ckpt_storage_check_conditions(ckpt_storage *storage, const char *url,
                                          const ckpt_deadline *deadline, ckpt_error **error);

/* The first request of that check, sent early so that it overlaps other requests. */
typedef struct {
    ckpt_batch batch;
    ckpt_body body;
    ckpt_op op;
} ckpt_early_check;

void ckpt_early_check_begin(ckpt_storage *storage, const char *url, ckpt_early_check *check);

/* Call ckpt_storage_check_conditions() next. It sends nothing if the early check passed. */
void ckpt_early_check_end(ckpt_storage *storage, ckpt_early_check *check,
                          const ckpt_deadline *deadline);

/* Runs ckpt_storage_check_conditions() on a temporary object in `folder`, then deletes that. If
 * `needed` is CKPT_HAS_IF_MATCH, it checks that condition too. */
ckpt_status ckpt_storage_probe_conditions(ckpt_storage *storage, const char *folder,
                                          ckpt_capability needed, const ckpt_deadline *deadline,
                                          ckpt_error **error);

#endif
