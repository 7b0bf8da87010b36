/*
 * Deletes the shared objects of a job that a scan found unreferenced. It first announces them in
 * the purge log and reads the manifests again, those of the job and of its borrowers. That alone
 * makes it safe beside savers, whatever the scan saw and whatever the clocks say. See purge_log.h.
 */
#ifndef CKPT_CHECKPOINT_COLLECT_PURGE_H
#define CKPT_CHECKPOINT_COLLECT_PURGE_H

#include "checkpoint/catalog/seize.h"

/* The reason for keeping an object that a checkpoint turns out to reference. Compared by address.
 */
extern const char ckpt_kept_referenced[];
extern const char ckpt_kept_for_writer[];
extern const char ckpt_kept_for_damaged[];

typedef struct {
    const char *name;  /* One of our names in the job's `shared` folder. */
    const char **kept; /* Gets the reason if the object stays, and is otherwise left alone. */
} ckpt_purge_item;

typedef struct {
    ckpt_storage *storage;
    ckpt_authority authority;
    int64_t now_us; /* On the store's clock. */
    bool is_dry;    /* Only find out what would stay. */
    /* The scan saw no saver at work, so a store too full for the log can do without it. */
    bool is_quiet;
    const ckpt_deadline *deadline;
} ckpt_purge_plan;

/* `error` is not NULL. */
ckpt_status ckpt_purge_shared(const ckpt_purge_plan *plan, const char *job, ckpt_purge_item *items,
                              size_t count, ckpt_error **error);

#endif
