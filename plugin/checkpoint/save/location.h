/* Locations: the folder of a checkpoint that is being written. */
#ifndef CKPT_CHECKPOINT_SAVE_LOCATION_H
#define CKPT_CHECKPOINT_SAVE_LOCATION_H

#include "base/index.h"
#include "checkpoint/claim/pins.h"
#include "checkpoint/format/resolver.h"
#include "checkpoint/save/pack.h"

typedef enum {
    CKPT_LOCATION_OPEN,
    CKPT_LOCATION_WRITING_METADATA,
    CKPT_LOCATION_FINALIZING, /* Finalize was called, and has so far published nothing. */
    CKPT_LOCATION_UNSETTLED,  /* `_metadata` may be in flight or stored. */
    CKPT_LOCATION_FINALIZED,
    CKPT_LOCATION_DISPOSED,
} ckpt_location_state;

struct ckpt_location {
    atomic_size_t references;
    ckpt_resolver resolver;
    int64_t id;
    uint64_t owner; /* Tags its uploads, so that dispose can abort them. */
    ckpt_buffer
        reference; /* The bytes by which a worker opens it. Empty unless it is a savepoint. */

    ckpt_packer *packer;

    /* `copied_packs` maps the scope and source URL of each pack duplicated here to a handle into
     * the copy. `mutex` guards it. */
    pthread_mutex_t mutex;
    ckpt_index copied_packs;

    bool is_holder;
    ckpt_lease *lease;
    ckpt_pins pins;
    /* A savepoint's holder has `_pending` in place of a lease. Dispose deletes that object first,
     * and finalize fails without it. */
    char *pending_url;
    ckpt_token pending;
    _Atomic ckpt_location_state state;
    uint64_t started_us;
    atomic_bool has_failed; /* It counts in `failed_commits`. */
    atomic_bool has_committed;
    atomic_bool has_disposed; /* An earlier dispose by this holder may have moved the claim. */

    /* It was claimed in one round trip, so its commit has to make the checks that follow a claim.
     */
    bool is_unchecked;
    bool is_automatic; /* The plugin chose its id, */
    bool is_guess;     /* and did not look at the job for it. */

    /* Either of these makes the commit check even the objects that this location uploaded. */
    bool id_may_be_reused; /* So a delayed delete may remove the claim that protects them. */
    uint64_t discards;     /* The storage's count at the start, if that has since grown. */
};

/* These make a worker's view, which can write state but not finalize; holder.h makes holders.
 * `folder` is NULL if the location is not persistent. */
ckpt_status ckpt_location_new(ckpt_storage *storage, int64_t id, const char *folder, bool savepoint,
                              ckpt_location **location, ckpt_error **error);
ckpt_status ckpt_location_new_for_checkpoint(ckpt_storage *storage, int64_t id,
                                             ckpt_location **location, ckpt_error **error);
ckpt_status ckpt_location_from_reference(ckpt_storage *storage, int64_t id, const void *reference,
                                         size_t size, ckpt_location **location, ckpt_error **error);

static inline bool
ckpt_location_is_savepoint(const ckpt_location *location)
{
    return location->reference.length > 0;
}

/* Atomically changes the state from `from` to `to`. Returns false if it was not `from`. */
bool ckpt_location_move(ckpt_location *location, ckpt_location_state from, ckpt_location_state to);

/* CKPT_CONFLICT once the location has been disposed through this object. */
ckpt_status ckpt_location_check_open(const ckpt_location *location, ckpt_error **error);

/* CKPT_CONFLICT for a worker's view. `action` ends the message "only its holder can ...". */
ckpt_status ckpt_location_check_holder(const ckpt_location *location, const char *action,
                                       ckpt_error **error);

/* For a holder: reads its claim or `_pending`. CKPT_CONFLICT unless that still has its token. */
ckpt_status ckpt_location_check_claim(const ckpt_location *location, const ckpt_deadline *deadline,
                                      ckpt_error **error);

/* ckpt_epoch_explain() for this location's writer. */
ckpt_status ckpt_location_explain(const ckpt_location *location, ckpt_status status,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* For a holder: tells the storage's retention that of the old state, it needs only `pins`. */
void ckpt_location_publish_pins(ckpt_location *location);

/* Counts it as a failed commit, unless it has been counted or has committed. */
void ckpt_location_count_failure(ckpt_location *location);

ckpt_status ckpt_location_dispose(ckpt_location *location, const ckpt_deadline *deadline,
                                  ckpt_error **error);

ckpt_location *ckpt_location_retain(ckpt_location *location);
void ckpt_location_release(ckpt_location *location);

#endif
