/* Finding out whether a store honours conditional writes, on which "one winner" rests. */
#ifndef CKPT_STORAGE_CONDITIONS_H
#define CKPT_STORAGE_CONDITIONS_H

#include "storage/storage.h"
#include "store/batch.h"

/* Makes sure, once, that the store honours "create only". `url` is written to if it does not, or
 * if nothing is there. */
ckpt_status ckpt_storage_check_conditions(ckpt_storage *storage, const char *url,
                                          const ckpt_deadline *deadline, ckpt_error **error);

/* The first request of that check, sent early to travel beside other work. */
typedef struct {
    ckpt_batch batch;
    ckpt_body body;
    ckpt_op op;
} ckpt_early_check;

void ckpt_early_check_begin(ckpt_storage *storage, const char *url, ckpt_early_check *check);

/* ckpt_storage_check_conditions() follows, and has nothing left to do if this went well. */
void ckpt_early_check_end(ckpt_storage *storage, ckpt_early_check *check,
                          const ckpt_deadline *deadline);

/* As the check, with an object of its own in `folder`, which it deletes again. */
ckpt_status ckpt_storage_probe_conditions(ckpt_storage *storage, const char *folder,
                                          const ckpt_deadline *deadline, ckpt_error **error);

#endif
