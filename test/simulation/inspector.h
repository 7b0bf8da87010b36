/* Looks at the store after each change, with no delay, and tells the ledger what it holds. */
#ifndef TEST_SIMULATION_INSPECTOR_H
#define TEST_SIMULATION_INSPECTOR_H

#include "content.h"
#include "store/op.h"

/* A storage of job 0 that bypasses the network. */
ckpt_storage *inspector(void);

void inspector_begin(void);

/* Empties the store. */
void inspector_end(void);

/* Checks promise 1 for each checkpoint that `op` may have affected. */
void inspector_note_change(const ckpt_op *op);

/* Looks at the folder again, though it has not changed. */
void inspector_look_at(const char *prefix);

/* Whether the store has held anything that is rightly called damage. */
bool may_show_damage(void);

bool is_stored(const char *url);
bool has_claim_above(int job, int64_t id);

/* The number of objects and unfinished uploads under `prefix`, apart from foreign files. */
size_t count_stored(const char *prefix);

#endif
