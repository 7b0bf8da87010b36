#include "tree/output.h"

#include <stdlib.h>

ckpt_status
ckpt_tree_output_write(void *context, const void *bytes, size_t size)
{
    ckpt_tree_output *output = context;

    if (output->metadata)
        return ckpt_metadata_write(output->metadata, bytes, size, output->call->deadline,
                                   output->error);
    if (size > CKPT_PART_RECORDS_LIMIT - output->records.length)
        return ckpt_fail(output->error, CKPT_TOO_LARGE,
                         "the records of a part pass the limit of 64 MiB; split it, or lower the "
                         "option inline_threshold");
    ckpt_buffer_add(&output->records, bytes, size);
    return ckpt_buffer_check(&output->records, output->error);
}

ckpt_status
ckpt_tree_output_open_stream(const ckpt_tree_output *output, ckpt_stream **stream)
{
    ckpt_status status = ckpt_stream_open(output->location, output->scope, stream, output->error);

    if (status == CKPT_OK)
        ckpt_stream_allow_packing(*stream);
    return status;
}

ckpt_status
ckpt_tree_output_declare(ckpt_tree_output *output, const ckpt_completed *origin,
                         ckpt_handle *handle)
{
    if (output->metadata)
        return ckpt_metadata_declare(output->metadata, origin, &handle, 1, output->error);
    if (!handle->pending)
        return CKPT_OK;

    ckpt_handle **slot = ckpt_array_push(&output->uploads);
    if (!slot)
        return ckpt_no_memory(output->error);
    *slot = ckpt_handle_retain(handle);
    return CKPT_OK;
}

ckpt_status
ckpt_tree_output_wait(const ckpt_tree_output *output)
{
    ckpt_status status = CKPT_OK;

    /* Backwards, so that the pack that is still open goes beside the others. */
    for (size_t i = output->uploads.count; status == CKPT_OK && i-- > 0;)
        status = ckpt_handle_wait(output->uploads.items[i], false, output->call->deadline,
                                  output->error);
    return status;
}

void
ckpt_tree_output_clear(ckpt_tree_output *output)
{
    for (size_t i = 0; i < output->uploads.count; i++)
        ckpt_handle_release(output->uploads.items[i]);
    free((void *)output->uploads.items);
    ckpt_buffer_free(&output->records);
}
