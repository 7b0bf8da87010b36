/*
 * The first half of a dispose: taking a `chk-<id>` folder from its writer, and listing it. Nothing
 * is deleted here. Afterwards no commit there can report success, and nobody can claim the folder.
 */
#ifndef CKPT_CHECKPOINT_CATALOG_SEIZE_H
#define CKPT_CHECKPOINT_CATALOG_SEIZE_H

#include "checkpoint/claim/lease.h"

/* Which epochs a caller must pass. */
typedef enum {
    CKPT_AS_OPERATOR, /* Only its own, if it has one. */
    CKPT_AS_WRITER,   /* Also that of the folder's job. */
    CKPT_AS_SUCCESSOR /* None: it is acquiring the job, and removes only what earlier epochs left.
                       */
} ckpt_authority;

/* Who is disposing, which decides the checks. All zero removes the checkpoint whatever its state
 * and whoever holds it. */
typedef struct {
    ckpt_authority authority;

    /* Set by a holder. It must still have the claim, and any `_metadata` must be its own. */
    const ckpt_lease *lease;
    bool is_repeated; /* Its earlier dispose may have moved or released the claim. */
    bool has_committed;

    /* Set for an abandoned location, to its claim. If that has another holder by now or the
     * checkpoint is complete, the result is CKPT_CONFLICT and nothing is removed. */
    const ckpt_claim *abandoned;
    bool is_fenced;    /* `abandoned` was revoked at least CKPT_FENCE_MS ago. */
    int64_t newest_us; /* With no claim, an object newer than this is a conflict too. */

    /* Set to finish a dispose that this storage deferred, to its claim. If another dispose has
     * taken over, the result is CKPT_CONFLICT. */
    const ckpt_claim *resumed;
    bool is_in_doubt; /* One of its earlier deletes may still land. */

    /* Set to remove just one commit, to its `_metadata`. If the folder has another or none by now,
     * the result is CKPT_CONFLICT. Other programs' names stay. */
    const ckpt_object *commit;

    bool leaves_tidying; /* The caller runs ckpt_claims_tidy(), once for many disposes. */
} ckpt_disposal;

typedef struct {
    ckpt_storage *storage;
    const char *folder;
    const ckpt_disposal *disposal;
    const ckpt_deadline *deadline;
    ckpt_error **error;

    char *job;
    int64_t id;
    char *claim_url; /* NULL unless the folder is a `chk-<id>`. */

    /* The results. The claim is disposing, unless the folder has nothing that needs one or the
     * store is too full to write it. */
    ckpt_claim claim;
    ckpt_listing objects;
    bool is_contended; /* Another dispose had begun, and its deletes may be on their way. */
} ckpt_removal;

ckpt_status ckpt_seize(ckpt_removal *run);

/* Undoes it, if nothing was deleted. A failure is ignored: the claim then only delays a collector.
 */
void ckpt_seize_undo(ckpt_removal *run);

ckpt_status ckpt_removal_check_epoch(const ckpt_removal *run);

/* CKPT_INVALID if run->objects are those of a job, or of a folder of jobs. */
ckpt_status ckpt_removal_check_listing(const ckpt_removal *run);

#endif
