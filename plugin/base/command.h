/* Running a shell command for its output. */
#ifndef CKPT_BASE_COMMAND_H
#define CKPT_BASE_COMMAND_H

#include "base/buffer.h"

#include <stdatomic.h>

/*
 * Discards standard error: it may hold secrets, and we must not write to the host's. Kills the
 * command after `timeout_ms`, past `limit` bytes of output, or once *cancelled is set.
 */
ckpt_status ckpt_command_run(const char *command, uint64_t timeout_ms, size_t limit,
                             const atomic_bool *cancelled, ckpt_buffer *output, ckpt_error **error);

#endif
