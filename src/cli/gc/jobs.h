/* What the plugin reported to `ckpt prune`, kept so that it can be shown job by job. */
#ifndef CLI_GC_JOBS_H
#define CLI_GC_JOBS_H

#include "cli/base/command.h"

/* Starts zeroed. */
typedef struct gc_jobs {
    ckpt_finding *findings; /* Each job's follow its own. They own their strings. */
    size_t count;
    size_t capacity;
    bool has_state_outside;
    bool keeps_versions; /* The bucket is versioned, so a delete frees nothing. */
    bool is_incomplete;  /* Memory ran out, so some findings are missing. */
} gc_jobs;

void gc_jobs_add(gc_jobs *jobs, const ckpt_finding *finding);

/* `is_finished` is false if the prune failed. */
ckpt_status gc_jobs_print(const gc_jobs *jobs, const cli_command *command, bool is_finished,
                          cli_failure *failure);

void gc_jobs_clear(gc_jobs *jobs);

#endif
