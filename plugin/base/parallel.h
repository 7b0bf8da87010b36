/* Runs blocking steps side by side, on threads that end before the call returns. */
#ifndef CKPT_BASE_PARALLEL_H
#define CKPT_BASE_PARALLEL_H

#include "base/error.h"

enum { CKPT_PARALLEL_MAX = 128 };

/* It must not call the host back: that is for the calling thread. `error` is never NULL. */
typedef ckpt_status (*ckpt_step_fn)(void *context, size_t index, ckpt_error **error);

/* Calls `step` for each index below `count`, on up to `width` threads including the caller's. After
 * a failure no more steps begin, and the first failure is returned. */
ckpt_status ckpt_parallel(size_t count, size_t width, ckpt_step_fn step, void *context,
                          ckpt_error **error);

#endif
