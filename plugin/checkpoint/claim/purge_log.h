/*
 * The purge log, `<job>/_claims/purge`, settles the race between deleting shared state and
 * committing a checkpoint that reuses it. A collector *proposes* the names, reads the manifests
 * again, *condemns* those still unreferenced, and deletes them. A saver writes its manifest, reads
 * the log, and then checks that its objects exist. Each side writes before it reads, so either the
 * collector sees the manifest, or the saver sees the purge. The saver then takes its names out of
 * a proposal, or fails if they are condemned or gone.
 *
 * A purge whose deletes may still land stays in the log for a day, since a copy reuses names.
 *
 * A *sweep* is a standing entry with no names. While it is there, its writer may delete any shared
 * object that no complete checkpoint references, unannounced; see collect/steady.h. A saver then
 * has to find a complete checkpoint that references each object it reuses.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_PURGE_LOG_H
#define CKPT_CHECKPOINT_CLAIM_PURGE_LOG_H

#include "base/index.h"
#include "checkpoint/claim/register.h"

#define CKPT_PURGE_LOG "purge" /* Its name among the claims. */

enum { CKPT_PURGE_ID_DIGITS = 16, CKPT_PURGE_MAX_NAMES = 50000 };

/* One collector's purge. */
typedef struct {
    ckpt_register log;
    char id[CKPT_PURGE_ID_DIGITS + 1];
    int64_t now_us;
    ckpt_index *names;
} ckpt_purge;

/* `names` is a set of our names in the job's `shared` folder, at most CKPT_PURGE_MAX_NAMES, and
 * must outlive the purge. `now_us` is the store's time. Clear the purge even after a failure. */
ckpt_status ckpt_purge_propose(ckpt_purge *purge, ckpt_store *store, const char *job,
                               ckpt_index *names, int64_t now_us, const ckpt_deadline *deadline,
                               ckpt_error **error);

/* Condemns those of the names that are still in the set and that no saver has taken back, and
 * leaves just those in the set. */
ckpt_status ckpt_purge_condemn(ckpt_purge *purge, const ckpt_deadline *deadline,
                               ckpt_error **error);

/* Takes the purge out of the log. None of its deletes may be in doubt. */
ckpt_status ckpt_purge_finish(ckpt_purge *purge, const ckpt_deadline *deadline, ckpt_error **error);
void ckpt_purge_clear(ckpt_purge *purge);

/* Starts zeroed. */
typedef struct {
    char id[CKPT_PURGE_ID_DIGITS + 1]; /* Empty if none was written. */
    uint64_t written_ms;
    char log_etag[CKPT_ETAG_SIZE]; /* Of the log with this sweep in it. */
    bool log_has_names;            /* That log has purges too. */
} ckpt_sweep_entry;

/* Adds the sweep to the log, or renews it. */
ckpt_status ckpt_sweep_announce(ckpt_store *store, const char *job, ckpt_sweep_entry *sweep,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* None of its deletes may be in doubt. */
ckpt_status ckpt_sweep_withdraw(ckpt_store *store, const char *job, const ckpt_sweep_entry *sweep,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* A saver's reading of the log. */
typedef struct {
    ckpt_index *names;     /* A set. */
    const char *own_sweep; /* The id of a sweep to ignore, or NULL. */
    bool has_sweep;        /* A result. */
} ckpt_purge_query;

/* For a saver: takes the names out of all proposals. CKPT_CONFLICT if one is condemned. With NULL
 * for the names, drops the proposals whole. */
ckpt_status ckpt_purges_veto(ckpt_store *store, const char *job, ckpt_purge_query *query,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* Adds every name in the log to the names. */
ckpt_status ckpt_purges_list(ckpt_store *store, const char *job, ckpt_purge_query *query,
                             const ckpt_deadline *deadline, ckpt_error **error);

#endif
