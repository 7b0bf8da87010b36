/* The checkpoint that a restore of a job or a pointer means. */
#ifndef CKPT_CHECKPOINT_CATALOG_ONE_JOB_H
#define CKPT_CHECKPOINT_CATALOG_ONE_JOB_H

#include "checkpoint/catalog/latest.h"

/* As ckpt_latest() for a search with one root, but a folder of jobs is CKPT_INVALID. After
 * CKPT_NOT_FOUND, *is_new says whether the root is a job with no complete checkpoint or savepoint
 * at all. */
ckpt_status ckpt_latest_of_one_job(ckpt_storage *storage, const ckpt_search *search,
                                   const ckpt_deadline *deadline, ckpt_completed **completed,
                                   bool *is_new, ckpt_error **error);

#endif
