/* A job of the simple layer: a storage, and the settings that its calls share. */
#ifndef HOST_JOB_H
#define HOST_JOB_H

#include "host/result.h"

#include <stdatomic.h>

struct ckpt_job {
    const ckpt_plugin *plugin;
    ckpt_storage *storage;
    char **immutable; /* Ends with NULL. May be NULL. */

    void (*log)(void *context, int level, const char *message);
    void *log_context;
    void (*progress)(void *context, unsigned long long done, unsigned long long total);
    int (*is_cancelled)(void *context);
    void *hook_context;

    _Atomic int64_t collected_s; /* When a save that keeps all last looked for debris, or 0. */
};

#endif
