/* Takes the collector's garbage that has our names through the purge, many jobs at a time. */
#ifndef CKPT_CHECKPOINT_COLLECT_SHARED_GARBAGE_H
#define CKPT_CHECKPOINT_COLLECT_SHARED_GARBAGE_H

#include "checkpoint/collect/verdict.h"

/* `verdicts` has one for each candidate. Those of the objects that a purge spares are changed. */
ckpt_status ckpt_purge_garbage(ckpt_sweep *gc, const char **verdicts, ckpt_error **error);

/* How many of the scanned jobs can be purged at once, so that their manifests fit in memory. */
size_t ckpt_purge_width(const ckpt_marks *marks);

#endif
