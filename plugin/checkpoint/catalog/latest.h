/* Finding the newest complete checkpoint. */
#ifndef CKPT_CHECKPOINT_CATALOG_LATEST_H
#define CKPT_CHECKPOINT_CATALOG_LATEST_H

#include "checkpoint/catalog/candidate.h"

/* CKPT_DAMAGED has the search fall back, and CKPT_NOT_FOUND says that the checkpoint has gone. */
typedef ckpt_status (*ckpt_soundness_fn)(ckpt_prober *prober, const ckpt_query *query,
                                         ckpt_candidate *candidate,
                                         const ckpt_completed *completed);

typedef struct {
    char **roots; /* They have been through ckpt_pointer_parse(). The search sorts them. */
    size_t root_count;
    bool may_descend;        /* A root may be a folder of jobs. */
    const ckpt_query *query; /* For its flags and callbacks. With NULL, savepoints go unseen. */
    ckpt_soundness_fn check; /* May be NULL. */
} ckpt_search;

/* Implements latest() and find_latest() of the storage table. */
ckpt_status ckpt_latest(ckpt_storage *storage, const ckpt_search *search,
                        const ckpt_deadline *deadline, ckpt_completed **completed,
                        ckpt_error **error);

/* The storage must have a job. */
ckpt_status ckpt_latest_of_own_job(ckpt_storage *storage, const ckpt_deadline *deadline,
                                   ckpt_completed **completed, ckpt_error **error);

#endif
