/* What the collector reported to `ckpt gc`, kept so that it can be shown in groups. */
#ifndef CLI_GC_FINDINGS_H
#define CLI_GC_FINDINGS_H

#include "cli/base/command.h"

/* Starts zeroed. */
typedef struct gc_findings {
    struct gc_finding *items;
    size_t count;
    size_t capacity;
    bool is_incomplete; /* For lack of memory. */
} gc_findings;

void gc_findings_add(gc_findings *findings, const ckpt_finding *finding);

/* Sorts them. `is_finished` says whether the collector came to its end. */
ckpt_status gc_findings_print(gc_findings *findings, const cli_command *command, bool is_finished,
                              cli_failure *failure);

void gc_findings_clear(gc_findings *findings);

#endif
