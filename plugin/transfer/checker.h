/* Decides which ranges of a plain object to fetch so that they can be checked, and checks them. */
#ifndef CKPT_TRANSFER_CHECKER_H
#define CKPT_TRANSFER_CHECKER_H

#include "store/op.h"
#include "transfer/sums.h"

/* Starts zeroed. */
typedef struct {
    bool is_known; /* A reply has described the object. Until then, any range is a guess. */
    uint64_t size;
    ckpt_sums label;

    /* The last part that passed, so that its bytes can be dropped and fetched again in pieces. */
    uint64_t part_start;
    ckpt_sums part;
} ckpt_checker;

typedef struct {
    uint64_t start;
    uint64_t length;
    unsigned part_number; /* If not 0, ask for the range as this part. */
} ckpt_fetch_plan;

/* Learns from a read or a stat that had `wants_sums`. */
void ckpt_checker_learn(ckpt_checker *checker, const ckpt_op *op);

/* Widens or shortens a range, so that it can be checked. It still holds its first byte. With
 * `is_random`, it never becomes a whole part. */
ckpt_fetch_plan ckpt_checker_plan(const ckpt_checker *checker, uint64_t start, uint64_t length,
                                  bool is_random);

typedef enum {
    CKPT_RANGE_SOUND,
    CKPT_RANGE_UNCHECKED, /* Nothing can check it. */
    CKPT_RANGE_MISMATCH,
    CKPT_RANGE_MISPLANNED, /* Drop it, and plan again. */
} ckpt_range_verdict;

/* Judges the bytes in `spool`, which the read `op` fetched. It may cut an end off `spool`. */
ckpt_status ckpt_checker_judge(ckpt_checker *checker, const ckpt_op *op, ckpt_spool *spool,
                               bool is_random, ckpt_range_verdict *verdict, ckpt_error **error);

/* Whether a failed read shows only that the object cannot be read by parts. It then no longer is.
 */
bool ckpt_checker_gives_up_parts(ckpt_checker *checker, const ckpt_op *op);

/*
 * Judges a whole object by the CRCs of its blocks of CKPT_BLOCK_BYTES. `checksum` is the store's
 * own for it, or empty. *checked gets the number of bytes that passed.
 */
bool ckpt_checker_passes_whole(const ckpt_checker *checker, const uint32_t *crcs,
                               const char *checksum, uint64_t *checked);

#endif
