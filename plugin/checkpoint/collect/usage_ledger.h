/* What usage.c and its helpers learn about the jobs, checkpoints and objects under a URL. */
#ifndef CKPT_CHECKPOINT_COLLECT_USAGE_LEDGER_H
#define CKPT_CHECKPOINT_COLLECT_USAGE_LEDGER_H

#include "checkpoint/collect/verdict.h"
#include "store/scheme.h"

enum { CKPT_USE_COUNT = CKPT_USE_OTHER + 1 };

typedef struct ckpt_ledger_job ckpt_ledger_job;

/* The folder of a checkpoint or savepoint, complete or not. */
typedef struct {
    const char *folder;
    ckpt_ledger_job *job; /* NULL for a neighbour of the URL. */
    int64_t id;           /* From the folder's name, or -1. */
    int64_t committed_us;
    bool is_complete;
    bool is_intact; /* Its references are known, and their objects exist with the right sizes. */
    bool is_garbage;
    CKPT_ARRAY(size_t) references; /* Positions in the candidates' listing. */
} ckpt_ledger_checkpoint;

struct ckpt_ledger_job {
    int32_t kind; /* CKPT_FOLDER_* */
    uint64_t bytes[CKPT_USE_COUNT];
    uint64_t objects[CKPT_USE_COUNT];
    int64_t written_us;
    uint64_t checkpoints;
    uint64_t savepoints;
    bool has_state_outside;
    bool has_unread_borrower;
    const ckpt_ledger_checkpoint *latest;
    const ckpt_ledger_checkpoint *sound;
};

typedef struct {
    ckpt_sweep sweep;
    ckpt_index checkpoints; /* Owns the ckpt_ledger_checkpoint of each folder. */
    ckpt_index jobs;        /* Owns the ckpt_ledger_job of each job's folder. */
    ckpt_index homes;       /* Those folders and the jobs' entropy folders, each with its job. */
    uint8_t *needed_by;     /* For each candidate, the bit of each CKPT_USE_* that needs it. */
} ckpt_ledger;

/* Whether `url` is the URL that is being measured, or lies under it. */
static inline bool
ckpt_ledger_covers(const ckpt_ledger *ledger, const char *url)
{
    return ckpt_url_equal(url, ledger->sweep.marks.url) ||
           ckpt_url_below(url, ledger->sweep.marks.url);
}

#endif
