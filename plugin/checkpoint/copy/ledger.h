/*
 * A standby's ledger: the register `_mirror`, which names each copy before anything of it is
 * written. Whatever it does not name is somebody else's. docs/format.md has its form.
 */
#ifndef CKPT_CHECKPOINT_COPY_LEDGER_H
#define CKPT_CHECKPOINT_COPY_LEDGER_H

#include "base/digest.h"
#include "checkpoint/catalog/catalog.h"

typedef struct {
    int64_t id;
    char sha256[CKPT_SHA256_HEX]; /* Of its `_metadata`. */
} ckpt_ledger_entry;

/* Starts zeroed. */
typedef struct {
    char source[CKPT_SHA256_HEX]; /* A hash of the source job's URL. Empty if there is no ledger. */
    CKPT_ARRAY(ckpt_ledger_entry) entries; /* In the order of their writing. */
} ckpt_ledger;

/* Clear the ledger even after a failure. */
ckpt_status ckpt_ledger_read(ckpt_store *store, const char *job, ckpt_ledger *ledger,
                             const ckpt_deadline *deadline, ckpt_error **error);

const ckpt_ledger_entry *ckpt_ledger_find(const ckpt_ledger *ledger, int64_t id);

/* Stores `entry` in place of any of its id, and drops old ones that `catalog` no longer has. */
ckpt_status ckpt_ledger_add(ckpt_store *store, const char *job, const char *source,
                            const ckpt_ledger_entry *entry, const ckpt_catalog *catalog,
                            const ckpt_deadline *deadline, ckpt_error **error);

void ckpt_ledger_clear(ckpt_ledger *ledger);

#endif
