/* What the collector has found to be in use. scan.c fills it in, and collect.c deletes the rest. */
#ifndef CKPT_CHECKPOINT_COLLECT_MARKS_H
#define CKPT_CHECKPOINT_COLLECT_MARKS_H

#include "base/index.h"
#include "checkpoint/catalog/catalog.h"
#include "checkpoint/collect/entropy.h"

/* What was learnt of a job that has a complete checkpoint. */
typedef struct {
    int64_t oldest_us;
    int64_t newest_us;
    int64_t highest_id;
    ckpt_entropy entropy;
} ckpt_job_marks;

/* What was learnt of a checkpoint's folder. */
typedef struct {
    bool complete;
    bool is_declared; /* Its manifest lists its references. */
    bool claim_is_live;
    bool has_state_outside;
    bool needs_archived;
    char writer[CKPT_TOKEN_SIZE]; /* The token of the manifest that was scanned. */
    ckpt_claim abandoned;         /* Its claim, if nobody is working under that any more. */
} ckpt_folder_marks;

/* A live claim on a folder in which the marking found no complete checkpoint. */
typedef struct {
    char *job;
    int64_t id;
    int64_t claimed_us;
    ckpt_claim claim;
    bool is_scanned; /* Its manifest was marked, so it needs nothing else that exists. */
} ckpt_live_writer;

typedef struct {
    char *url;
    const char *reason;
    ckpt_error *error;
} ckpt_obstacle;

/* Lets a caller tell the references of one checkpoint from another's. A checkpoint can be read more
 * than once, and its references come before it. `folder` and `add_jobs` may be NULL. */
typedef struct {
    void *context;
    ckpt_status (*object)(void *context, const ckpt_catalog_entry *entry, const char *url,
                          ckpt_error **error);
    ckpt_status (*folder)(void *context, const ckpt_catalog_entry *entry, const char *url,
                          ckpt_error **error);
    ckpt_status (*checkpoint)(void *context, const ckpt_catalog_entry *entry,
                              const ckpt_stored *stored, bool are_known, bool has_vanished,
                              ckpt_error **error);
    /* Adds the URLs of more jobs to read to the set `jobs`. The candidates and uploads are listed.
     */
    ckpt_status (*add_jobs)(void *context, ckpt_index *jobs, ckpt_error **error);
} ckpt_scan_watcher;

typedef struct {
    ckpt_storage *storage;
    const char *url;
    const ckpt_collection *collection;
    const ckpt_deadline *deadline;
    /* For retention: the one `shared` folder that holds the candidates. The scan then makes a
     * single pass, and does not check that other objects exist. NULL for all of `url`. */
    const char *only_in;
    const ckpt_scan_watcher *watcher; /* May be NULL. */
    bool tolerates_denial; /* What may not be read is an obstacle instead of a failure. */
    bool skips_uploads;
    bool seeks_heirs; /* Read the neighbours of a Flink job even if it has no checkpoint left. */

    ckpt_catalog candidates;
    ckpt_listing uploads;
    bool *referenced; /* One flag per object in candidates.listing. */
    ckpt_index jobs;
    ckpt_index folders;
    ckpt_index held_folders; /* Folders that the host references, by path below `url`. */
    /* The file names of the objects that the host references outside their checkpoint's job.
     * Objects with these names are kept. */
    ckpt_index external_names;
    /* A live claim has no scanned manifest, so its writer may use unmarked shared state. */
    bool has_unscanned_writer;
    bool has_old_writer; /* A live claim is of release 1.0.0. */
    bool has_borrower;   /* Some manifest gives a path for an object. */
    CKPT_ARRAY(ckpt_live_writer) writers;
    CKPT_ARRAY(ckpt_obstacle) obstacles;
} ckpt_marks;

#endif
