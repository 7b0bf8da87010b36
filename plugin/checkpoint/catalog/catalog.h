/* The checkpoint folders under a URL, found from one listing of its tree. */
#ifndef CKPT_CHECKPOINT_CATALOG_CATALOG_H
#define CKPT_CHECKPOINT_CATALOG_CATALOG_H

#include "checkpoint/catalog/stored.h"
#include "checkpoint/claim/claim.h"

typedef struct {
    char *folder;
    char *job;
    int64_t id; /* From the folder's name, or -1. */
    bool has_metadata;
    bool has_manifest;
    const ckpt_entry *metadata; /* In the catalog's listing, or NULL. */
    const ckpt_entry *claim;    /* Likewise, if it is taken. */
    uint64_t manifest_bytes;
    uint64_t bytes;       /* The total size of the objects directly in the folder. */
    int64_t newest_us;    /* The latest time of those objects and of the claim. */
    int64_t committed_us; /* The time of its `_metadata`. */
    int64_t claimed_us;   /* When its claim was written; 0 if it is not taken. */
    int64_t renewed_us;   /* The later of that and the time of its lease. */
} ckpt_catalog_entry;

/* Starts zeroed. */
typedef struct {
    ckpt_listing listing;
    CKPT_ARRAY(ckpt_catalog_entry) entries; /* By job, then id. */
    bool shows_claims;                      /* The listing covers the claims of all its entries. */
    bool reads_foreign; /* Set it to have visits read other programs' `_metadata` ahead. */
} ckpt_catalog;

/* Makes an entry for each folder that is named like a checkpoint, has a `_metadata`, or is claimed.
 * Clear the catalog even after a failure. */
ckpt_status ckpt_catalog_load(ckpt_store *store, const char *url, ckpt_catalog *catalog,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* Like ckpt_catalog_load(), but lists only the `chk-` folders of one job, so the amount of shared
 * state does not slow it. */
ckpt_status ckpt_catalog_load_job(ckpt_store *store, const char *job, ckpt_catalog *catalog,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Reads the claims that the listing shows as taken. *claims gets one for each entry, and the rest
 * are absent. The caller frees it, even after a failure. */
ckpt_status ckpt_catalog_read_claims(ckpt_store *store, const ckpt_catalog *catalog,
                                     ckpt_claim **claims, const ckpt_deadline *deadline,
                                     ckpt_error **error);

/* The same, but takes a claim from `known`, an index by folder, if it is listed with that ETag. */
ckpt_status ckpt_catalog_update_claims(ckpt_store *store, const ckpt_catalog *catalog,
                                       ckpt_index *known, ckpt_claim **claims,
                                       const ckpt_deadline *deadline, ckpt_error **error);

/* Leaves only the `chk-<id>` entries of `job` itself, highest id first. */
void ckpt_catalog_keep_job(ckpt_catalog *catalog, const char *job);

/* `stored` is empty if the entry has neither `_metadata` nor a manifest. */
typedef ckpt_status (*ckpt_catalog_fn)(void *context, const ckpt_catalog_entry *entry,
                                       const ckpt_stored *stored, bool *stop, ckpt_error **error);

/* Visits the entries in order, loading a bounded number of stored checkpoints at a time. */
ckpt_status ckpt_catalog_visit(ckpt_store *store, const ckpt_catalog *catalog,
                               ckpt_catalog_fn visit, void *context, const ckpt_deadline *deadline,
                               ckpt_error **error);

void ckpt_catalog_clear(ckpt_catalog *catalog);

/* Implements list() of the storage table. It leaves out what a running job has disposed and will
 * clear away with its next retention. */
ckpt_status ckpt_list_checkpoints(ckpt_storage *storage, const char *url, ckpt_checkpoint_fn visit,
                                  void *context, const ckpt_deadline *deadline, ckpt_error **error);

/* Implements list_opened() of the storage table, likewise. */
ckpt_status ckpt_list_opened(ckpt_storage *storage, const char *url, ckpt_opened_fn visit,
                             void *context, const ckpt_deadline *deadline, ckpt_error **error);

#endif
