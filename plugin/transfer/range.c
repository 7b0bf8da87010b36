#include "transfer/range.h"

#include <inttypes.h>
#include <string.h>

static ckpt_status
sum_and_consume(void *context, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    ckpt_range *range = context;

    if (range->source->crcs || range->finds_crcs)
        ckpt_crc_blocks(range->crcs, 0, position, data, size);
    return range->consume(range, position, data, size, error);
}

void
ckpt_range_submit(ckpt_range *range, ckpt_batch *batch, const char *etag)
{
    ckpt_op *op = &range->op;

    op->kind = CKPT_OP_READ;
    op->url = range->source->url;
    op->offset = range->source->offset + range->start;
    op->length = range->length;
    op->if_match = *etag ? etag : NULL;
    op->consume = sum_and_consume;
    op->context = range;
    ckpt_batch_submit(batch, op);
}

ckpt_status
ckpt_range_classify(ckpt_range *range, ckpt_batch *batch, char etag[CKPT_ETAG_SIZE],
                    bool *resubmitted, ckpt_error **error)
{
    const ckpt_op *op = &range->op;
    const ckpt_source *source = range->source;

    *resubmitted = false;
    if (op->error)
        return ckpt_error_copy(op->error, error);
    if (op->received < range->length)
        return ckpt_fail_at(error, CKPT_DAMAGED, source->url,
                            "is shorter than the %" PRIu64 " bytes it had",
                            source->offset + source->length);
    if (!*etag)
        memcpy(etag, op->object.etag, CKPT_ETAG_SIZE);
    if (strcmp(etag, op->object.etag) != 0)
        return ckpt_fail_at(error, CKPT_CONFLICT, source->url,
                            "was replaced while it was being read");

    for (uint64_t at = 0; source->crcs && at < range->length; at += CKPT_BLOCK_BYTES) {
        uint64_t size = ckpt_min(range->length - at, CKPT_BLOCK_BYTES);

        if (range->crcs[at / CKPT_BLOCK_BYTES] ==
            ckpt_crc_join(source->crcs, source->halvings, range->start + at, size))
            continue;
        if (++range->mismatches == CKPT_MAX_MISMATCHES)
            return ckpt_fail_at(error, CKPT_DAMAGED, source->url,
                                "is damaged: %s byte %" PRIu64 " fails its checksum",
                                size > ckpt_block_bytes(source->halvings)
                                    ? "a block in the MiB from"
                                    : "the block at",
                                op->offset + at);
        batch->store->observer->retries++;
        *resubmitted = true;
        ckpt_range_submit(range, batch, etag);
        break;
    }
    return CKPT_OK;
}
