/* The stored record of a task checkpoint. docs/format.md specifies it. */
#ifndef CKPT_CHECKPOINT_TASKS_RECORD_H
#define CKPT_CHECKPOINT_TASKS_RECORD_H

#include "common/quantity.h"

#define CKPT_TASK_LETTERS "CKT"
#define CKPT_TASK_LONGEST_NAME (64 * CKPT_KIB)
#define CKPT_TASK_LARGEST_DATA (16 * CKPT_MIB)
#define CKPT_TASK_LARGEST_OBJECT (CKPT_TASK_LARGEST_DATA + 2 * CKPT_TASK_LONGEST_NAME)

/* Reads and writes go in groups, to bound memory: at most CKPT_TASK_GROUP_COUNT records and, for
 * writes, about CKPT_TASK_GROUP_BYTES. */
enum { CKPT_TASK_GROUP_COUNT = 256, CKPT_TASK_GROUP_BYTES = 8 << 20, CKPT_TASK_TOKEN_DIGITS = 32 };

#endif
