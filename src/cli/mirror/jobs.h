/* The jobs under a mirror's source, and what a round has done for each. */
#ifndef CLI_MIRROR_JOBS_H
#define CLI_MIRROR_JOBS_H

#include "cli/base/session.h"

typedef struct mirror_job {
    char *url;
    int64_t listed_ms; /* The time of its newest `_metadata`, or 0. */

    char *source; /* The checkpoint that was tried last. NULL if none could be opened. */
    int64_t id;   /* Of that checkpoint. */
    int64_t time_ms;
    char *pointer; /* Of the copy, once that is complete. */
    char *standby; /* Likewise, of the folder above it. */
    uint64_t bytes_sent;
    uint64_t bytes_unchecked;
    uint64_t checkpoints_removed;
    uint64_t bytes_freed;
    ckpt_status status;
    char *message; /* Of a failure. */
} mirror_job;

/* Starts zeroed. */
typedef struct mirror_jobs {
    mirror_job *items;
    size_t count;
} mirror_jobs;

/* Finds the jobs at or under `url`, the one that committed last at the end. It reads nothing but
 * a listing, so that no job's trouble can hide the others. Clear `jobs` whatever the result. */
ckpt_status mirror_jobs_find(cli_session *session, const char *url, mirror_jobs *jobs,
                             cli_failure *failure);
void mirror_jobs_clear(mirror_jobs *jobs);

#endif
