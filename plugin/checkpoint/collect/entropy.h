/*
 * Flink's entropy injection. A job in `a/job` puts each file of state under `a/<random>/job`, and
 * only `_metadata` under its own folder. Nothing but its references tells that it does.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_ENTROPY_H
#define CKPT_CHECKPOINT_COLLECT_ENTROPY_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. */
typedef struct {
    size_t at;       /* Where the random segment's slash goes, in the job's URL past the scheme. */
    char sample[64]; /* The first such segment that was seen. */
    bool is_certain; /* A second, different one was seen. One alone may be another job's folder. */
} ckpt_entropy;

/* Takes in one reference of a checkpoint of `job`. */
void ckpt_entropy_learn(ckpt_entropy *entropy, const char *job, const char *url);

/* Whether the segment after the slash at `at` of a URL's place may be one of the random ones. */
bool ckpt_entropy_explains(const ckpt_entropy *entropy, const char *place, size_t at);

#endif
