/* Compares a listing of a job with the history of the storage that writes it. */
#ifndef CKPT_CHECKPOINT_COLLECT_EXPECTED_H
#define CKPT_CHECKPOINT_COLLECT_EXPECTED_H

#include "checkpoint/catalog/history.h"

/* Whether all the remembered checkpoints are sound, and `tree` has no sign of another writer, a
 * borrower or a failed save. Call it with the storage's mutex held. */
bool ckpt_job_is_as_expected(const ckpt_history *history, const ckpt_listing *tree);

#endif
