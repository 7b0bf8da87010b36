/* The checkpoint folders under a URL, found from one listing of its tree. */
#ifndef CKPT_CHECKPOINT_CATALOG_CATALOG_H
#define CKPT_CHECKPOINT_CATALOG_CATALOG_H

#include "checkpoint/catalog/stored.h"

typedef struct {
    char *folder;
    char *job;
    int64_t id; /* By the folder's name, or -1. */
    bool has_metadata;
    bool has_manifest;
    uint64_t manifest_bytes;
    uint64_t bytes;       /* Of the objects directly in it. */
    int64_t newest_us;    /* Of those, and of its claim. */
    int64_t committed_us; /* Of its `_metadata`. */
    int64_t claimed_us;   /* When its claim was taken or last renewed; 0 if it is not held. */
} ckpt_catalog_entry;

/* Starts zeroed. */
typedef struct {
    ckpt_listing listing;
    CKPT_ARRAY(ckpt_catalog_entry) entries; /* By job, then id. */
} ckpt_catalog;

/* A folder counts if it is named as a checkpoint's, has a `_metadata`, or is claimed. Clear the
 * catalog whatever the result. */
ckpt_status ckpt_catalog_load(ckpt_store *store, const char *url, ckpt_catalog *catalog,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* Likewise for only the `chk-` folders of one job, which is quick however much state it shares. */
ckpt_status ckpt_catalog_load_job(ckpt_store *store, const char *job, ckpt_catalog *catalog,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Gets a entry with its record, which is empty if the entry has neither metadata nor manifest. */
typedef ckpt_status (*ckpt_catalog_fn)(void *context, const ckpt_catalog_entry *entry,
                                       const ckpt_stored *stored, bool *stop, ckpt_error **error);

/* Visits the entries in order, with a bounded number of records loaded at a time. */
ckpt_status ckpt_catalog_visit(ckpt_store *store, const ckpt_catalog *catalog,
                               ckpt_catalog_fn visit, void *context, const ckpt_deadline *deadline,
                               ckpt_error **error);

void ckpt_catalog_clear(ckpt_catalog *catalog);

/* The storage's list(). */
ckpt_status ckpt_list_checkpoints(ckpt_store *store, const char *url, ckpt_checkpoint_fn visit,
                                  void *context, const ckpt_deadline *deadline, ckpt_error **error);

#endif
