/* Records what the actors asked for and were told, and checks the store's guarantees against it. */
#ifndef TEST_SIMULATION_LEDGER_H
#define TEST_SIMULATION_LEDGER_H

#include "content.h"

enum { SAVEPOINT_IDS = 128, MAX_SAVES = 64 };

/* In place of an epoch: an operator, whom no owner fences off. */
#define OPERATOR UINT64_MAX

typedef enum outcome { UNDECIDED, COMMITTED, FAILED } outcome;

/* One holder's use of a location, or one copy. */
typedef struct save {
    uint32_t number;
    uint32_t content; /* The number that its metadata gives, which for a copy is the original's. */
    int job;
    int64_t id; /* Savepoints have ids of their own, from SAVEPOINT_IDS on. */
    uint64_t epoch;
    char prefix[URL_SIZE];
    outcome outcome;
    bool writing;

    bool visible;
    bool was_visible;
    bool is_inherited;   /* It was there when a later epoch acquired the job. */
    uint64_t damaged_us; /* When it lost an object, or 0. */

    bool may_go;            /* Someone has asked for its removal, */
    uint64_t remover_epoch; /* and this is the highest epoch that did. */
    bool was_given_up;      /* As may_go, but no new owner takes it back. */
} save;

/* A call that may remove the checkpoints of `job` from `lowest` to `highest`, and only those. A
 * retention must leave `keep` sound ones above each that it removes. */
typedef struct removal {
    int job;
    int64_t lowest;
    int64_t highest;
    uint64_t epoch;
    uint64_t keep;

    uint64_t began_us;
    uint64_t sound; /* One bit for each save that it may have seen sound. */
    struct removal *next;
} removal;

// clang-format off
#define EACH_TOTAL(X)                                                                              \
    X(commits) X(refusals) X(unknowns) X(crashes) X(restores) X(disposals) X(collected)            \
    X(retentions) X(acquires) X(fenced) X(tasks) X(copies) X(losses) X(foreign) X(inquiries)
// clang-format on

/* Totals over all schedules, to show that they exercise every case. */
extern struct totals {
#define DECLARE(name) uint64_t name;
    EACH_TOTAL(DECLARE)
#undef DECLARE
} totals;

void ledger_begin(void);

/* `automatic` means that the plugin chose the id. */
save *ledger_add_save(int job, int64_t id, const char *pointer, uint64_t epoch, bool automatic);
/* Whether an id was used that the plugin must not choose again. */
bool ledger_has_id(int job, int64_t id);
save *ledger_save(uint32_t number);
uint32_t ledger_save_count(void);

void ledger_begin_removal(removal *call);
void ledger_end_removal(const removal *call);

/* Allows `epoch` to remove this checkpoint, and no other in its folder. */
void ledger_give_up(const save *entry, uint64_t epoch);

/* An acquire() of `job` has returned `epoch`. */
void ledger_note_owner(int job, uint64_t epoch);

/* The highest epoch that has been returned, or 0. */
uint64_t ledger_owner(int job);

/* The folder now holds a complete checkpoint with this `content`, or with -1, none. */
void ledger_note_folder(const char *prefix, int64_t number, uint64_t damaged_us);

/* The save with the highest id that must still exist in the job, or NULL. */
const save *ledger_highest_kept(int job);
bool ledger_is_writing(int job, int64_t id);

/* Whether anybody has asked to remove what is, or was, in the folder of `url`. */
bool ledger_was_given_up(const char *url);

/* Checks promises 2 and 3: what callers were told agrees with what the store holds. */
void ledger_check(void);

#endif
