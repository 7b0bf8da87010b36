/* The names under which things are stored. docs/format.md specifies them. */
#ifndef CKPT_CHECKPOINT_FORMAT_LAYOUT_H
#define CKPT_CHECKPOINT_FORMAT_LAYOUT_H

#include "store/scheme.h"

#define CKPT_METADATA "_metadata"
#define CKPT_MANIFEST "_manifest"
#define CKPT_REMOVING ".removing." /* A prefix that sorts before the names of state. */
#define CKPT_PENDING "_pending"
#define CKPT_CLAIMS "_claims"
#define CKPT_SHARED "shared"
#define CKPT_TASK_OWNED "taskowned"
#define CKPT_CHANGELOG "dstl" /* Flink's state changelog. */
#define CKPT_TASKS "_tasks"
#define CKPT_SNAPSHOTS "_snapshots"
#define CKPT_LEASE_SUFFIX ".lease"
#define CKPT_RETIRED_SUFFIX ".retired"
#define CKPT_CHECKPOINT_PREFIX "chk-"
#define CKPT_SAVEPOINT_PREFIX "savepoint-"

/* The pointer of a checkpoint that is not persistent, as Flink spells it. */
#define CKPT_NO_POINTER "<checkpoint-not-externally-addressable>"

ckpt_status ckpt_check_id(int64_t id, ckpt_error **error);

/* Parses a decimal id, refusing leading zeros. Returns the text after it, or NULL. */
const char *ckpt_scan_id(const char *text, int64_t *id);

/* The id in "chk-<id>" followed by exactly `suffix`, or -1. */
int64_t ckpt_checkpoint_id(const char *name, const char *suffix);

bool ckpt_is_savepoint_name(const char *name);
bool ckpt_is_flink_job_id(const char *name);

/* Whether the folder's name is that of a checkpoint or a savepoint. */
bool ckpt_is_checkpoint_folder(const char *url);

/* These return a new string, or NULL when out of memory. */
char *ckpt_checkpoint_url(const char *job, int64_t id);
char *ckpt_claim_url(const char *job, int64_t id);
char *ckpt_retired_url(const char *job, int64_t id);

/* Gives the checkpoint's folder. `pointer` may name the folder or its `_metadata`. */
ckpt_status ckpt_pointer_parse(const char *pointer, char **folder, ckpt_error **error);

#endif
