#include "checkpoint/catalog/foreign.h"

#include "transfer/sums.h"

#include <string.h>

static ckpt_status
keep_bytes(void *content, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)error;
    memcpy((char *)((ckpt_handle *)content)->payload + position, data, size);
    return CKPT_OK;
}

ckpt_status
ckpt_foreign_plan_read(const ckpt_entry *listed, ckpt_op *op, ckpt_handle **content,
                       ckpt_error **error)
{
    *content =
        ckpt_handle_new(&(ckpt_extent){.kind = CKPT_HANDLE_INLINE, .length = listed->size}, true);
    if (!*content)
        return ckpt_no_memory(error);
    op->kind = CKPT_OP_READ;
    op->length = listed->size;
    op->wants_sums = true;
    op->consume = keep_bytes;
    op->context = *content;
    return CKPT_OK;
}

bool
ckpt_foreign_is_confirmed(const ckpt_entry *listed, const ckpt_op *op)
{
    return !op->error && ckpt_entry_has_etag(listed, op->object.etag) &&
           op->object.size == listed->size && !op->object.labels.manifest[0];
}

bool
ckpt_foreign_is_read(const ckpt_op *op, const ckpt_handle *content)
{
    uint64_t length = content->extent.length;
    ckpt_sums sums;

    if (op->received != length)
        return false;
    return !ckpt_sums_parse(ckpt_buffer_text(&op->data), &sums) ||
           (sums.length == length &&
            ckpt_sums_total(&sums) == ckpt_crc(0, content->payload, length));
}
