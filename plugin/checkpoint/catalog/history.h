/*
 * What a storage remembers of the checkpoints that it committed. With it, one listing of the job
 * shows whether they are unchanged, and none has to be read again. It is never trusted without such
 * a listing. storage->mutex guards all of it.
 */
#ifndef CKPT_CHECKPOINT_CATALOG_HISTORY_H
#define CKPT_CHECKPOINT_CATALOG_HISTORY_H

#include "checkpoint/catalog/stored.h"
#include "checkpoint/claim/lease.h"
#include "checkpoint/claim/purge_log.h"

enum { CKPT_KNOWN_PATH_SIZE = 64 };

typedef struct {
    ckpt_scope scope;
    char name[CKPT_NAME_DIGITS + 1];
    ckpt_size_bounds size;
} ckpt_known_object;

typedef struct {
    int64_t id;
    uint64_t number; /* It was the storage's commit of this number. */
    ckpt_claim claim;
    char metadata_etag[CKPT_ETAG_SIZE];
    char manifest_etag[CKPT_ETAG_SIZE];
    bool has_failed;  /* The delete of its `_metadata` did not go smoothly, */
    bool is_in_doubt; /* and may still land. */
    size_t count;
    ckpt_known_object objects[]; /* By scope, then name. */
} ckpt_known;

typedef struct ckpt_history {
    CKPT_ARRAY(ckpt_known *) kept; /* By id. */
    uint64_t commits;

    /* The rest belongs to collect/steady.c. */
    ckpt_known *deferred; /* Uncommitted by the last retention, with its state still stored. */
    ckpt_known *spent;    /* The one before that, of which only the claim is left. */
    ckpt_sweep_entry sweep;
    bool sweep_must_stay; /* One of its deletes may still land. */
    bool is_retaining;
    bool is_closed;
    unsigned streak; /* How many retentions have followed each other closely. */
    uint64_t retained_ms;
} ckpt_history;

/* Remembers a commit, unless it is too large, borrows state, or memory runs out. */
void ckpt_history_add(ckpt_storage *storage, int64_t id, const ckpt_stored *stored,
                      const ckpt_lease *lease, const char *manifest_etag);

/* Call it with the mutex held. The caller frees the result, which is NULL if `id` is not known. */
ckpt_known *ckpt_history_take(ckpt_history *history, int64_t id);

/* Writes "chk-<id>/<name>". */
const char *ckpt_known_path(const ckpt_known *known, const char *name,
                            char path[CKPT_KNOWN_PATH_SIZE]);

/* `tree` is a listing of the job. These give its entry for the checkpoint's claim, or its
 * `_metadata`, or NULL unless that is unchanged. `_metadata` needs its claim and manifest to be. */
const ckpt_entry *ckpt_known_claim(const ckpt_known *known, const ckpt_listing *tree);
const ckpt_entry *ckpt_known_commit(const ckpt_known *known, const ckpt_listing *tree);

bool ckpt_known_has_shared(const ckpt_known *known, const char *name);

/* Whether a kept checkpoint references the shared object. Call it with the mutex held. */
bool ckpt_history_has_shared(const ckpt_history *history, const char *name);

#endif
