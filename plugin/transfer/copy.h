/* Copies many immutable objects concurrently, with server-side copies where possible. */
#ifndef CKPT_TRANSFER_COPY_H
#define CKPT_TRANSFER_COPY_H

#include "transfer/range.h"
#include "transfer/upload/upload.h"

/* Starts zeroed, and owns its URLs. */
typedef struct {
    char *source;
    char *target;
    ckpt_size_bounds size;
    /* For ckpt_bulk_relay(): the runs of bytes that have CRCs. Borrowed. None in a plain object. */
    const ckpt_source *ranges;
    size_t range_count;

    ckpt_object original;
    char *sums; /* The source's label of checksums, which the copy gets too. May be NULL. */
    bool is_done;
} ckpt_bulk_item;

/* Stats each source into `original`. CKPT_DAMAGED if one is missing or does not fit `size`. */
ckpt_status ckpt_bulk_measure(ckpt_store *store, ckpt_bulk_item *items, size_t count,
                              const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Call after ckpt_bulk_measure(). An existing target is kept if it fits `size`; otherwise this
 * fails with CKPT_CONFLICT before writing anything. Aborts unfinished uploads to the targets.
 */
ckpt_status ckpt_bulk_copy(ckpt_uploader *uploader, ckpt_bulk_item *items, size_t count,
                           const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Both steps, from the store `from` to another, in which equal URLs may mean other objects. Only
 * the sources of missing targets are looked at. Their bytes pass through us, and no object is
 * published before they have passed their checksums. `replaces` has a target that does not fit
 * `size` copied again. If a source is damaged or gone, the objects read before it are still stored.
 */
ckpt_status ckpt_bulk_relay(ckpt_store *from, ckpt_uploader *uploader, ckpt_bulk_item *items,
                            size_t count, bool replaces, const ckpt_deadline *deadline,
                            ckpt_error **error);

void ckpt_bulk_free(ckpt_bulk_item *items, size_t count);

#endif
