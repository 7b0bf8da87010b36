/* The state of one prune, which the prune_*.c files fill in by turns. prune.c has the order. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_RUN_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_RUN_H

#include "base/parallel.h"
#include "checkpoint/collect/marks.h"

/* `_claims/pruned.<id>` says that changes to the claims up to that id are a prune's own. */
#define CKPT_PRUNED "pruned."

typedef enum {
    CKPT_AREA_FOREIGN, /* Neither ckpt nor Flink keeps a checkpoint's state under such a path. */
    CKPT_AREA_LOCATION,
    CKPT_AREA_SHARED,
    CKPT_AREA_TASK_OWNED,
    CKPT_AREA_CHANGELOG,
    CKPT_AREA_CLAIMS
} ckpt_area;

typedef struct {
    int64_t written_us;
    bool has_changed; /* Since the first listing. */
} ckpt_activity;

/* The folders that have one name. Entropy injection and the changelog spread a Flink job over
 * several, and only its *home* has checkpoints. Unrelated jobs can have the same id too. */
typedef struct {
    ckpt_activity of_all;
    ckpt_activity of_homeless;
    size_t home_count;
    struct ckpt_prune_job *first; /* A home, if there is one. */
    bool has_changelog;
    bool has_home_outside;
} ckpt_family;

typedef struct ckpt_prune_job {
    char *url;
    const char *path; /* The end of `url`, below the root. Empty for the root itself. */
    ckpt_family *family;
    ckpt_activity activity;
    const char *spared; /* Why nothing of it goes, or NULL if it is dead. */

    bool is_home;   /* It has a commit's objects, or `_claims`. */
    bool is_proven; /* Its names alone show that it is a job's folder. */
    bool has_claims;
    bool has_borrowers;
    bool has_flink_state;
    bool has_untagged;
    bool has_live_claim;
    int64_t highest_id;
    int64_t pruned_id; /* Of its highest CKPT_PRUNED mark, or -1. */

    struct ckpt_prune_location *locations; /* Lowest id first. */
    size_t location_count;
    /* What lies in it, and in the homeless folders that are surely part of it. */
    struct ckpt_prune_item *items;
} ckpt_prune_job;

/* What a scan read in one checkpoint's folder. */
typedef struct {
    bool is_complete;
    bool is_known;      /* All its references are below. */
    bool is_savepoint;  /* It says so, or holds its own folder as the host's savepoints do. */
    bool needs_check;   /* The listing cannot show that it is sound. */
    bool is_ours;       /* It has a manifest, or has lost one. */
    ckpt_error *damage; /* Why it cannot be restored. */
    ckpt_object metadata;
    const struct ckpt_prune_location *location; /* NULL unless it is one of the run's. */

    CKPT_ARRAY(size_t) objects; /* Indexes into the first listing. */
    ckpt_buffer names;          /* Of the objects outside its job. Each ends with a NUL. */
    ckpt_buffer folders;        /* Likewise, the paths of the folders that it holds. */
} ckpt_reading;

/* A `chk-<id>` folder. */
typedef struct ckpt_prune_location {
    const ckpt_catalog_entry *entry;
    ckpt_reading *reading;
    bool is_ours; /* It goes by a dispose, and as a whole. Otherwise it goes file by file. */
    bool has_subfolder;
    bool is_passed_over;
    bool is_removed;
    const char *kept; /* Why it stays, or NULL. */
} ckpt_prune_location;

/* An object or an unfinished upload. */
typedef struct ckpt_prune_item {
    const ckpt_entry *entry;
    ckpt_prune_job *job; /* The deepest that it lies in, or NULL. */
    ckpt_prune_location *location;
    ckpt_area area;
    bool is_upload;
    bool is_needed;
    bool is_deleted;
    const char *kept; /* Why it stays, or NULL. */
    struct ckpt_prune_item *next;
} ckpt_prune_item;

typedef struct {
    ckpt_storage *storage;
    const char *url;
    const ckpt_collection *collection;
    uint64_t keep;
    const ckpt_deadline *deadline;

    ckpt_marks marks;       /* The first scan. Only what its listings show can go. */
    ckpt_index readings;    /* That scan's ckpt_reading of each folder, by URL. */
    int64_t cutoff_us;      /* A write from this time on keeps a job alive. */
    ckpt_prune_item *items; /* The objects in the listing's order, and then the uploads. */
    size_t item_count;
    ckpt_prune_location *locations; /* One for each entry of the catalog, if it has an id. */
    ckpt_index jobs_by_path;
    ckpt_index families;
    CKPT_ARRAY(ckpt_prune_job *) jobs; /* In the order of their paths. */

    ckpt_index held_folders; /* By path. Nothing under these goes. */
    ckpt_index needed_names; /* As ckpt_marks has `external_names`. */
    bool has_old_metadata;   /* A file of Flink 1.4 or earlier, which nothing here reads. */
    bool has_writer;         /* Some save is in progress. */
    bool has_old_writer;     /* A saver of release 1.0.0, which reads no purge log. */
    ckpt_index obstacles;    /* The URLs of the checkpoints that stay and cannot be read. */
    ckpt_error *obstacle;    /* The gravest of their errors. */
} ckpt_prune_run;

static inline bool
ckpt_location_is_complete(const ckpt_prune_location *location)
{
    return location->reading && location->reading->is_complete;
}

/* Only a remote store has round trips to overlap. */
static inline size_t
ckpt_prune_width(const ckpt_prune_run *run)
{
    return ckpt_store_traits(run->url).remote ? CKPT_PARALLEL_MAX : 1;
}

#endif
