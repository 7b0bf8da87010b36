/* Checks a plain object that is downloaded in parallel ranges, once all of them have arrived. */
#ifndef CKPT_TRANSFER_WHOLE_H
#define CKPT_TRANSFER_WHOLE_H

#include "transfer/checker.h"
#include "transfer/range.h"

typedef struct {
    ckpt_checker checker;
    char checksum[sizeof((ckpt_object){0}.checksum)]; /* The store's own, if it was asked for. */
    uint32_t crcs[];
} ckpt_whole_check;

/* NULL when out of memory. The caller frees it. */
ckpt_whole_check *ckpt_whole_check_new(uint64_t length);

/* Notes a range that had `finds_crcs` and `wants_sums`. True, once, if `checksum` is needed. */
bool ckpt_whole_check_add(ckpt_whole_check *check, const ckpt_range *range);

/*
 * If the bytes do not pass, this reads them again and hands them to `write`. That read checks a
 * piece at a time, so it gets past damage in transit, and tells where any other damage is.
 */
ckpt_status ckpt_whole_check_end(const ckpt_whole_check *check, ckpt_store *store,
                                 const ckpt_source *source, ckpt_bytes_fn write, void *context,
                                 const ckpt_deadline *deadline, ckpt_error **error);

#endif
