/* Which of several checkpoints and savepoints is the newest. docs/format.md gives the rules. */
#ifndef CKPT_CHECKPOINT_CATALOG_ORDER_H
#define CKPT_CHECKPOINT_CATALOG_ORDER_H

#include "checkpoint/catalog/candidate.h"

/* Sorts by time, latest first. The result does not depend on the order that they were in. */
void ckpt_order_sort(ckpt_candidates *list);

/* The newest of a sorted list, or NULL if there is none. */
ckpt_candidate *ckpt_order_newest(const ckpt_candidates *list, bool counts_savepoints);

/* Whether `newer` is taken to be newer than `other`. */
bool ckpt_order_prefers(const ckpt_candidate *newer, const ckpt_candidate *other);

/* Whether `other` surely holds nothing newer than `newest`. */
bool ckpt_order_is_sure(const ckpt_candidate *newest, const ckpt_candidate *other);

/* Whether the order of the two may depend on their ids. */
bool ckpt_order_goes_by_ids(const ckpt_candidate *a, const ckpt_candidate *b);

/* Whether its folder's name, or its job's, is one that Flink gives. */
bool ckpt_order_has_flink_name(const ckpt_candidate *candidate);

#endif
