/*
 * Detects Flink's entropy injection. A job in `a/job` then puts each state file under
 * `a/<random>/job`, and only `_metadata` under its own folder. The only evidence of this is the
 * paths that its checkpoints reference.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_ENTROPY_H
#define CKPT_CHECKPOINT_COLLECT_ENTROPY_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. */
typedef struct {
    /* Offset in the job's ckpt_url_place() of the slash before the random segment. */
    size_t at;
    char sample[64]; /* The first random segment seen. */
    /* Two different segments were seen. A single one might be another job's folder. */
    bool is_certain;
} ckpt_entropy;

bool ckpt_may_be_entropy(const char *segment);

/* Updates `entropy` from `url`, which a checkpoint of `job` references. */
void ckpt_entropy_learn(ckpt_entropy *entropy, const char *job, const char *url);

/* Whether the segment after the slash at place[at] fits the job's injected entropy. `place` comes
 * from ckpt_url_place(). */
bool ckpt_entropy_explains(const ckpt_entropy *entropy, const char *place, size_t at);

#endif
