/* Records what the actors asked for and were told, and checks the store's guarantees against it. */
#ifndef TEST_SIMULATION_LEDGER_H
#define TEST_SIMULATION_LEDGER_H

#include "content.h"
#include "store/op.h"

enum { SAVEPOINT_IDS = 128, URL_SIZE = 64 };

typedef enum outcome { UNDECIDED, COMMITTED, FAILED } outcome;

/* One holder's use of a location. */
typedef struct save {
    uint32_t number;
    int job;
    int64_t id; /* Savepoints have ids of their own, from SAVEPOINT_IDS on. */
    char prefix[URL_SIZE];
    outcome outcome;
    bool writing;
    bool may_go; /* Someone has asked for its removal. */

    /*
     * No guarantee applies: it reused an id while deletes of that id's previous checkpoint could
     * still arrive, or it reuses state from such a save. No store can recall a delete once sent.
     */
    bool exposed;
} save;

/* A call that may remove the checkpoints of `job` from `lowest` to `highest`, and only those. */
typedef struct removal {
    int job;
    int64_t lowest;
    int64_t highest;
    struct removal *next;
} removal;

typedef struct tally {
    uint64_t commits;
    uint64_t refusals;
    uint64_t unknowns;
    uint64_t crashes;
    uint64_t restores;
    uint64_t disposals;
    uint64_t collected;
    uint64_t exposed;
} tally;

/* Totals over all schedules, to show that they exercise every case. */
extern tally totals;

void ledger_begin(void);
void ledger_end(void);
save *ledger_add_save(int job, const ckpt_location *location, bool automatic);
save *ledger_save(uint32_t number);
size_t ledger_save_count(void);
void ledger_begin_removal(removal *call);
void ledger_end_removal(const removal *call);

/* The save with the highest id that must still exist in the job, or NULL. */
const save *ledger_highest_kept(int job);
bool ledger_is_writing(int job, int64_t id);

void ledger_note_change(const ckpt_op *op);

/* Checks promises 1, 2 and 3 against the store's current contents. */
void ledger_check(void);

/* The number of objects and unfinished uploads whose URLs start with `prefix`. */
size_t count_stored(const char *prefix);

#endif
