/*
 * The names of state objects. Ours are 32 hex digits. A shared object's name starts with a tag for
 * its job and one for the checkpoint that it was written for, so that a listing alone shows what a
 * save in progress or a failed save has written. Names of release 1.0.0 are wholly random.
 */
#ifndef CKPT_CHECKPOINT_FORMAT_NAMES_H
#define CKPT_CHECKPOINT_FORMAT_NAMES_H

#include "checkpoint/format/resolver.h"

/* Makes a new name for an object of `scope` that is written through `resolver`. */
ckpt_status ckpt_name_make(const ckpt_resolver *resolver, ckpt_scope scope,
                           char name[CKPT_NAME_DIGITS + 1], ckpt_error **error);

bool ckpt_name_is_ours(const char *name);

/* These take one of our names. Tags are short, so a few other names match by chance. */
bool ckpt_name_has_job(const char *name, const char *job);
bool ckpt_name_has_id(const char *name, int64_t id);

/* Whether ckpt or Flink would make `path`, which is relative to a job's `shared` folder or to a
 * checkpoint's folder. Anything else belongs to somebody else, and is never garbage. */
bool ckpt_is_shared_path(const char *path);
bool ckpt_is_location_path(const char *path);

/* Other tools mark a folder with an empty object. */
bool ckpt_is_folder_marker(const char *path);

#endif
