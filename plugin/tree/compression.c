#include "tree/compression.h"

#include "base/crc.h"
#include "base/fileio.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    LEVEL = 1,
    LARGEST_CHUNK = 1 << CKPT_MAX_CHUNK_BITS,
    LEAST_GAIN = 32,  /* A frame must save this fraction to be worth its CPU at each restore. */
    MAX_DOUBLINGS = 6 /* After each miss, twice as many chunks go untried. */
};

static const char TARGET[] = "the restored file";

void
ckpt_compressor_begin(ckpt_compressor *compressor)
{
    compressor->misses = compressor->to_skip = 0;
}

ckpt_status
ckpt_compress(ckpt_compressor *compressor, const char **data, size_t *size, ckpt_error **error)
{
    if (compressor->to_skip > 0) {
        compressor->to_skip--;
        return CKPT_OK;
    }
    if ((!compressor->context && !(compressor->context = ZSTD_createCCtx())) ||
        (!compressor->output && !(compressor->output = malloc(LARGEST_CHUNK))))
        return ckpt_no_memory(error);

    size_t result = ZSTD_compressCCtx(compressor->context, compressor->output,
                                      *size - *size / LEAST_GAIN - 1, *data, *size, LEVEL);
    if (!ZSTD_isError(result)) {
        compressor->misses = 0;
        *data = compressor->output;
        *size = result;
    } else if (ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall) {
        compressor->to_skip = (1U << compressor->misses) - 1;
        compressor->misses += compressor->misses < MAX_DOUBLINGS;
    } else {
        return ckpt_fail(error, CKPT_NO_MEMORY, "cannot compress: %s", ZSTD_getErrorName(result));
    }
    return CKPT_OK;
}

void
ckpt_compressor_clear(ckpt_compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    free(compressor->output);
}

ckpt_status
ckpt_expand_in_place(ckpt_expander *expander, const ckpt_chunk_list *list,
                     const ckpt_chunk_run *run, int fd, uint64_t offset, ckpt_error **error)
{
    if ((!expander->context && !(expander->context = ZSTD_createDCtx())) ||
        (!expander->input && !(expander->input = malloc(CKPT_BLOCK_BYTES))) ||
        (!expander->output && !(expander->output = malloc(LARGEST_CHUNK))))
        return ckpt_no_memory(error);

    const char *stored = expander->input;
    ckpt_status status =
        ckpt_read_at(fd, expander->input, run->handle->extent.length, offset, TARGET, error);
    for (size_t i = run->first; status == CKPT_OK && i < run->first + run->count; i++) {
        size_t stored_size = list->chunks[i].stored_size;
        size_t size = ckpt_chunks_span(list, i, 1);

        if (stored_size < size && ZSTD_decompressDCtx(expander->context, expander->output, size,
                                                      stored, stored_size) != size)
            return ckpt_fail(error, CKPT_DAMAGED, "its chunk %zu cannot be decompressed", i);
        status = ckpt_write_at(fd, stored_size < size ? expander->output : stored, size, offset,
                               TARGET, error);
        stored += stored_size;
        offset += size;
    }
    return status;
}

void
ckpt_expander_clear(ckpt_expander *expander)
{
    ZSTD_freeDCtx(expander->context);
    free(expander->input);
    free(expander->output);
}
