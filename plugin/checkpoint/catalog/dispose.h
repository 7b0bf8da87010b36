/* Removing a checkpoint. */
#ifndef CKPT_CHECKPOINT_CATALOG_DISPOSE_H
#define CKPT_CHECKPOINT_CATALOG_DISPOSE_H

#include "checkpoint/catalog/seize.h"

/* `folder` has been through ckpt_pointer_parse(). Adds to *removed. */
ckpt_status ckpt_dispose(ckpt_storage *storage, const char *folder, const ckpt_disposal *disposal,
                         uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error);

/* A location in which its caller found no complete checkpoint, and no writer that may go on. */
typedef struct {
    const char *folder;
    ckpt_claim claim;  /* As the caller read it. */
    int64_t newest_us; /* Of the objects that the caller saw in it. */
    bool is_removed;   /* The result. If false, it was committed or claimed after all. */
} ckpt_abandoned;

/* Disposes them all with one wait for the fence, and tidies their jobs' claims. The locations of a
 * job are next to each other. */
ckpt_status ckpt_dispose_abandoned(ckpt_storage *storage, ckpt_abandoned *locations, size_t count,
                                   ckpt_authority authority, const ckpt_deadline *deadline,
                                   ckpt_error **error);

#endif
