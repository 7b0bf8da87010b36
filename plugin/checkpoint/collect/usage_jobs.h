/* Decides which folders are jobs, and to which of them each object counts. */
#ifndef CKPT_CHECKPOINT_COLLECT_USAGE_JOBS_H
#define CKPT_CHECKPOINT_COLLECT_USAGE_JOBS_H

#include "checkpoint/collect/usage_ledger.h"

/* After the scan: fills in the ledger's `jobs` and `homes`, and each checkpoint's `job`. */
ckpt_status ckpt_ledger_find_jobs(ckpt_ledger *ledger, ckpt_error **error);

typedef struct {
    ckpt_ledger_job *job;
    const char *in_job;                 /* The path below the job's folder. */
    ckpt_ledger_checkpoint *checkpoint; /* The job's checkpoint whose folder holds it, or NULL. */
    const char *in_checkpoint;
} ckpt_ledger_place;

/* Sets the sweep's URL to that of the object or upload, and the paths in `place` point into it.
 * What lies in no job counts for the URL itself. */
ckpt_status ckpt_ledger_locate(ckpt_ledger *ledger, const ckpt_entry *entry,
                               ckpt_ledger_place *place, ckpt_error **error);

#endif
