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
} ckpt_spot;

/* Starts zeroed. */
typedef struct {
    ckpt_listing listing;
    CKPT_ARRAY(ckpt_spot) spots; /* By job, then id. */
} ckpt_survey;

/* A folder counts if it is named as a checkpoint's, has a `_metadata`, or is claimed. Clear the
 * survey whatever the result. */
ckpt_status ckpt_survey_take(ckpt_store *store, const char *url, ckpt_survey *survey,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* Likewise for only the `chk-` folders of one job, which is quick however much state it shares. */
ckpt_status ckpt_survey_take_job(ckpt_store *store, const char *job, ckpt_survey *survey,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/* Gets a spot with its record, which is empty if the spot has neither metadata nor manifest. */
typedef ckpt_status (*ckpt_spot_fn)(void *context, const ckpt_spot *spot, const ckpt_record *record,
                                    bool *stop, ckpt_error **error);

/* Visits the spots in order, with a bounded number of records loaded at a time. */
ckpt_status ckpt_survey_visit(ckpt_store *store, const ckpt_survey *survey, ckpt_spot_fn visit,
                              void *context, const ckpt_deadline *deadline, ckpt_error **error);

void ckpt_survey_clear(ckpt_survey *survey);

/* The storage's list(). */
ckpt_status ckpt_list_checkpoints(ckpt_store *store, const char *url, ckpt_checkpoint_fn visit,
                                  void *context, const ckpt_deadline *deadline, ckpt_error **error);

#endif
