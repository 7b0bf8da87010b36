/* A folder that may hold the newest checkpoint, and the little that orders it among others. */
#ifndef CKPT_CHECKPOINT_CATALOG_CANDIDATE_H
#define CKPT_CHECKPOINT_CATALOG_CANDIDATE_H

#include "checkpoint/catalog/completed.h"

typedef enum {
    CKPT_CLAIMS_UNKNOWN,
    CKPT_CLAIMS_ABSENT, /* Its job has no `_claims/`, or it is a savepoint. */
    CKPT_CLAIMS_PRESENT
} ckpt_claims_hint;

/* Starts zeroed except for the first three members, and owns `folder`. */
typedef struct {
    char *folder;
    ckpt_claims_hint claims;
    bool needs_proof; /* Its name tells nothing, and a Parquet table has a `_metadata` too. */

    bool is_complete; /* The rest holds only if this does. */
    bool is_savepoint;
    bool has_manifest;
    bool is_header_read;
    bool lacks_flink_header; /* Its `_metadata` was read, and is not Flink's. */
    bool has_time_of_copy;
    int64_t id;          /* -1 if unknown. */
    int64_t recorded_us; /* The time in its manifest, or 0. */
    int64_t listed_us;   /* The time of its `_metadata` in a listing, or 0 if none was needed. */
    int64_t stat_us;     /* The same from a stat, perhaps in whole seconds. */
    uint64_t metadata_bytes;
    bool is_archived;
} ckpt_candidate;

typedef CKPT_ARRAY(ckpt_candidate *) ckpt_candidates;

/* What probing and opening candidates share. Starts zeroed except for the first three members. */
typedef struct {
    ckpt_storage *storage;
    const ckpt_deadline *deadline;
    ckpt_error **error;
    ckpt_completed *kept; /* The newest that was loaded, so that it need not be loaded again. */
} ckpt_prober;

ckpt_status ckpt_candidates_add(ckpt_candidates *list, ckpt_candidate *candidate,
                                ckpt_error **error);

/* Fills in the candidates, in a few round trips for all of them. */
ckpt_status ckpt_candidates_probe(ckpt_prober *prober, const ckpt_candidates *list);

/* Sets `listed_us` where it is 0 and the `_metadata` is still there. */
ckpt_status ckpt_candidates_date(ckpt_prober *prober, const ckpt_candidates *list);

/* Whether only ckpt_candidates_read_headers() can tell its id, and has not been asked yet. */
bool ckpt_candidate_needs_header(const ckpt_candidate *candidate);

/* Sets `lacks_flink_header`, and the ids that only a `_metadata` of Flink's tells. */
ckpt_status ckpt_candidates_read_headers(ckpt_prober *prober, const ckpt_candidates *list);

/* Gives the checkpoint even if it is damaged. CKPT_NOT_FOUND if it is no longer complete. */
ckpt_status ckpt_candidate_open(ckpt_prober *prober, const ckpt_candidate *candidate,
                                ckpt_completed **completed);

/* When it was committed, as well as is known. */
int64_t ckpt_candidate_time_us(const ckpt_candidate *candidate);

void ckpt_candidate_clear(ckpt_candidate *candidate);

#endif
