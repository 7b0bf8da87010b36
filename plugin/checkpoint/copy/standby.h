/* A standby: a job's folder that holds nothing but a mirror's copies. */
#ifndef CKPT_CHECKPOINT_COPY_STANDBY_H
#define CKPT_CHECKPOINT_COPY_STANDBY_H

#include "checkpoint/copy/ledger.h"

/* Set the first three members, and zero the rest. */
typedef struct {
    ckpt_storage *storage;
    const char *job;
    const ckpt_deadline *deadline;

    ckpt_catalog catalog; /* Highest id first. */
    ckpt_ledger ledger;   /* Read after the listing, so it names every copy that this shows. */
    bool *is_complete;    /* For each entry of the catalog. */
} ckpt_standby;

/* CKPT_CONFLICT if the folder is in use by anyone but a mirror. Clear it even after a failure. */
ckpt_status ckpt_standby_load(ckpt_standby *standby, ckpt_error **error);
void ckpt_standby_clear(ckpt_standby *standby);

/* Makes `folder` ready for the copy from `source_job` whose `_metadata` has that hash. */
ckpt_status ckpt_standby_announce(ckpt_storage *storage, const char *folder, const char *source_job,
                                  const char *sha256, const ckpt_deadline *deadline,
                                  ckpt_error **error);

#endif
