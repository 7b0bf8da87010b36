/* What the collector reported to `ckpt gc`, kept so that it can be shown in groups. */
#ifndef CLI_GC_FINDINGS_H
#define CLI_GC_FINDINGS_H

#include "cli/base/command.h"

/* Starts zeroed. */
typedef struct gc_findings {
    struct gc_finding *items;
    size_t count;
    size_t capacity;
    bool keeps_versions; /* The bucket is versioned, so a delete frees nothing. */
    bool is_incomplete;  /* Memory ran out, so some findings are missing. */
} gc_findings;

void gc_findings_add(gc_findings *findings, const ckpt_finding *finding);

/* Sorts the findings first. `is_finished` is false if the collector failed midway. */
ckpt_status gc_findings_print(gc_findings *findings, const cli_command *command, bool is_finished,
                              cli_failure *failure);

void gc_findings_clear(gc_findings *findings);

#endif
