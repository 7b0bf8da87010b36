/* Whether a checkpoint that a search has chosen can be restored. */
#ifndef CKPT_CHECKPOINT_RESTORE_SOUND_H
#define CKPT_CHECKPOINT_RESTORE_SOUND_H

#include "checkpoint/catalog/candidate.h"

/* A ckpt_soundness_fn. It is CKPT_DAMAGED only for what the store has shown to be wrong, and
 * CKPT_UNSUPPORTED if the references are not known or cannot be followed. */
ckpt_status ckpt_check_candidate(ckpt_prober *prober, const ckpt_query *query,
                                 ckpt_candidate *candidate, const ckpt_completed *completed);

#endif
