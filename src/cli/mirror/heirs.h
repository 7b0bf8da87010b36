/* What the Flink jobs that were started from a mirror's target still use of its copies. */
#ifndef CLI_MIRROR_HEIRS_H
#define CLI_MIRROR_HEIRS_H

#include "cli/mirror/jobs.h"

typedef struct heir_reference {
    char *url;
    uint32_t flags;
} heir_reference;

/* Set the first two members, and zero the rest. */
typedef struct mirror_heirs {
    cli_session *target;
    const mirror_jobs *jobs; /* Those that have a copy are no heirs. */

    bool is_searched;
    ckpt_status status; /* Of the search. */
    char *message;      /* If that failed. */
    heir_reference *references;
    size_t count;
    size_t room;
} mirror_heirs;

/* Answers the plugin's question about one standby. The target is searched on the first call. */
ckpt_status mirror_heirs_give(mirror_heirs *heirs, ckpt_inquiry *inquiry);
void mirror_heirs_clear(mirror_heirs *heirs);

#endif
