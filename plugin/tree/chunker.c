#include "tree/chunker.h"

#include "base/crc.h"

#include <stdlib.h>

typedef struct {
    const ckpt_chunker *chunker;
    ckpt_tree_call *call;
    ckpt_chunk_list list;
    const ckpt_stored_chunk **sources; /* For each chunk, where the base has it, or NULL. */
    ckpt_stream *stream;               /* NULL until there is something to send. */
    ckpt_handle *sent;
} chunking;

static ckpt_status
send_chunk(chunking *run, ckpt_tree_chunk *chunk, const char *data, size_t size, ckpt_error **error)
{
    ckpt_compressor *compressor = run->chunker->compressor;
    size_t stored_size = size;
    ckpt_status status =
        compressor ? ckpt_compress(compressor, &data, &stored_size, error) : CKPT_OK;

    if (status == CKPT_OK && !run->stream)
        status = ckpt_tree_output_open_stream(run->chunker->output, &run->stream);
    if (status != CKPT_OK)
        return status;
    chunk->stored_size = (uint32_t)stored_size;
    chunk->crc = ckpt_crc(0, data, stored_size);
    ckpt_tree_skip(run->call, size - stored_size);
    return ckpt_stream_write(run->stream, data, stored_size, run->call->deadline, error);
}

static void
reuse_chunk(chunking *run, size_t index, const ckpt_stored_chunk *source)
{
    run->sources[index] = source;
    run->list.chunks[index] = source->chunk;
    ckpt_tree_skip(run->call, ckpt_chunks_span(&run->list, index, 1));
}

static ckpt_status
read_chunk(chunking *run, const ckpt_content *content, size_t index, ckpt_error **error)
{
    ckpt_tree_chunk *chunk = &run->list.chunks[index];
    size_t size = ckpt_chunks_span(&run->list, index, 1);
    const char *data;
    ckpt_status status = ckpt_content_read(content, (uint64_t)index << run->list.bits, size,
                                           run->chunker->buffer, run->call->deadline, &data, error);

    if (status == CKPT_OK)
        status = ckpt_sha256(data, size, chunk->digest, error);
    if (status != CKPT_OK)
        return status;

    const ckpt_stored_chunk *source = ckpt_base_find_chunk(
        run->chunker->base, chunk->digest, index > 0 ? run->sources[index - 1] : NULL);
    if (!source)
        return send_chunk(run, chunk, data, size, error);
    reuse_chunk(run, index, source);
    return CKPT_OK;
}

/* How many chunks from `first` on are stored together, and how many bytes they take there. */
static size_t
measure_stretch(const chunking *run, size_t first, uint64_t *length)
{
    const ckpt_stored_chunk *const *sources = run->sources;
    size_t end = first;

    *length = 0;
    do
        *length += run->list.chunks[end++].stored_size;
    while (end < run->list.count &&
           (sources[first]
                ? sources[end] && ckpt_stored_chunks_touch(sources[end - 1], sources[end])
                : !sources[end]));
    return end - first;
}

/* `length` bytes from `offset` in the object that `range` lies in. */
static ckpt_extent
slice_of(const ckpt_extent *range, uint64_t offset, uint64_t length)
{
    ckpt_extent slice = *range;

    if (slice.kind == CKPT_HANDLE_OBJECT && length != range->length)
        slice.kind = CKPT_HANDLE_PACKED;
    slice.offset = offset;
    slice.length = length;
    return slice;
}

static ckpt_status
add_reused_runs(chunking *run, const ckpt_stored_chunk *source, size_t count, uint64_t length,
                ckpt_error **error)
{
    const ckpt_extent place = slice_of(source->object, source->offset, length);
    size_t next = run->list.runs.count;
    ckpt_status status = ckpt_chunks_add_runs(&run->list, count, &place, NULL, error);

    while (status == CKPT_OK && next < run->list.runs.count)
        status = ckpt_tree_output_declare(run->chunker->output, run->chunker->base->completed,
                                          run->list.runs.items[next++].handle);
    return status;
}

/* What was sent is declared as a whole, which covers its runs and makes the commit wait for it. */
static ckpt_status
make_runs(chunking *run, uint64_t *reused, ckpt_error **error)
{
    ckpt_status status =
        run->sent ? ckpt_tree_output_declare(run->chunker->output, NULL, run->sent) : CKPT_OK;
    uint64_t sent_bytes = 0;
    uint64_t length;

    for (size_t i = 0, count; status == CKPT_OK && i < run->list.count; i += count) {
        count = measure_stretch(run, i, &length);
        if (run->sources[i]) {
            *reused += ckpt_chunks_span(&run->list, i, count);
            status = add_reused_runs(run, run->sources[i], count, length, error);
        } else if (run->sent) {
            const ckpt_extent place =
                slice_of(&run->sent->extent, run->sent->extent.offset + sent_bytes, length);

            sent_bytes += length;
            status = ckpt_chunks_add_runs(&run->list, count, &place, run->sent->payload, error);
        }
    }
    return status;
}

ckpt_status
ckpt_chunker_store(const ckpt_chunker *chunker, const ckpt_content *content,
                   const ckpt_stored_content *known, ckpt_buffer *payload,
                   uint8_t digest[TREE_DIGEST_SIZE], uint64_t *reused, ckpt_error **error)
{
    chunking run = {chunker, .call = chunker->output->call};
    ckpt_status status =
        ckpt_chunks_init(&run.list, ckpt_chunk_bits(content->size), content->size, error);

    if (status == CKPT_OK && !(run.sources = calloc(run.list.count, sizeof(ckpt_stored_chunk *))))
        status = ckpt_no_memory(error);
    if (chunker->compressor)
        ckpt_compressor_begin(chunker->compressor);
    for (size_t i = 0; status == CKPT_OK && i < run.list.count; i++) {
        if (known)
            reuse_chunk(&run, i, &chunker->base->chunks.items[known->first_chunk + i]);
        else
            status = read_chunk(&run, content, i, error);
    }
    if (status == CKPT_OK && run.stream)
        status = ckpt_stream_finish(run.stream, false, run.call->deadline, &run.sent, error);
    if (status == CKPT_OK)
        status = make_runs(&run, reused, error);
    if (status == CKPT_OK)
        status = ckpt_chunks_digest(&run.list, digest, error);
    if (status == CKPT_OK)
        status = ckpt_chunks_encode(&run.list, payload, error);

    if (run.stream)
        ckpt_stream_close(run.stream);
    ckpt_handle_release(run.sent);
    free((void *)run.sources);
    ckpt_chunks_clear(&run.list);
    return status;
}
