/* The collector's rules: whether what the scan left unmarked is garbage, or why it stays. */
#ifndef CKPT_CHECKPOINT_COLLECT_VERDICT_H
#define CKPT_CHECKPOINT_COLLECT_VERDICT_H

#include "checkpoint/collect/marks.h"

/* A verdict is the reason for keeping something, or one of these two. Compared by address. */
extern const char ckpt_verdict_garbage[];
extern const char ckpt_verdict_unreported[];

typedef struct {
    ckpt_marks marks;
    int64_t cutoff_us; /* Anything from this time on is in its grace period. */
    bool deleting;
    ckpt_buffer url; /* The URL being classified. */
} ckpt_sweep;

ckpt_status ckpt_sweep_set_url(ckpt_sweep *gc, const ckpt_entry *entry, ckpt_error **error);

/* The job that owns the state in `folder`: the job at that URL, or one whose entropy injection
 * leads there. NULL if there is none. */
const ckpt_job_marks *ckpt_sweep_owner(ckpt_sweep *gc, const char *folder);

/* Gives the verdict on the unreferenced object, or the upload, at gc->url. */
const char *ckpt_classify_key(ckpt_sweep *gc, bool is_upload, int64_t time_us);

/* A summary of everything that disposing a location would delete, at any depth. */
typedef struct {
    const char *in_use; /* Why some of it has to stay, or NULL. */
    uint64_t bytes;
    int64_t newest_us;
    bool has_foreign_name;
} ckpt_contents;

ckpt_status ckpt_find_contents(ckpt_sweep *gc, const ckpt_catalog_entry *entry,
                               ckpt_contents *found, ckpt_error **error);

/* Gives the verdict on a folder with no complete checkpoint, as a whole. */
const char *ckpt_classify_location(ckpt_sweep *gc, const ckpt_catalog_entry *entry,
                                   const ckpt_folder_marks *folder, const ckpt_contents *inside);

#endif
