#include "tree/chunks.h"

#include "base/crc.h"
#include "base/digest.h"

#include <stdlib.h>
#include <string.h>

enum {
    LETTER_COUNT = sizeof TREE_CHUNK_LETTERS - 1,
    CHUNK_RECORD_BYTES = TREE_DIGEST_SIZE + 4 + 4
};

static uint64_t
count_chunks(unsigned bits, uint64_t size)
{
    return ckpt_pieces(size, UINT64_C(1) << bits);
}

unsigned
ckpt_chunk_bits(uint64_t size)
{
    for (unsigned bits = CKPT_MIN_CHUNK_BITS; bits <= CKPT_MAX_CHUNK_BITS; bits++) {
        if (count_chunks(bits, size) <= CKPT_MAX_CHUNKS)
            return bits;
    }
    return 0;
}

ckpt_status
ckpt_chunks_init(ckpt_chunk_list *list, unsigned bits, uint64_t size, ckpt_error **error)
{
    *list = (ckpt_chunk_list){bits, size, .count = count_chunks(bits, size)};
    list->chunks = calloc(list->count + 1, sizeof *list->chunks);
    return list->chunks ? CKPT_OK : ckpt_no_memory(error);
}

uint64_t
ckpt_chunks_span(const ckpt_chunk_list *list, size_t first, size_t count)
{
    return ckpt_min((uint64_t)count << list->bits, list->size - ((uint64_t)first << list->bits));
}

ckpt_status
ckpt_chunks_digest(const ckpt_chunk_list *list, uint8_t digest[TREE_DIGEST_SIZE],
                   ckpt_error **error)
{
    ckpt_digest running;

    ckpt_digest_begin(&running, CKPT_SHA256);
    for (size_t i = 0; i < list->count; i++)
        ckpt_digest_add(&running, list->chunks[i].digest, TREE_DIGEST_SIZE);
    return ckpt_digest_end(&running, digest, error);
}

static size_t
count_in_runs(const ckpt_chunk_list *list)
{
    const ckpt_chunk_run *last = list->runs.count ? &list->runs.items[list->runs.count - 1] : NULL;

    return last ? last->first + last->count : 0;
}

/* How many of `count` chunks make the next run. A handle's CRCs are joined from those of the
 * chunks, so a block may end only where a chunk does. */
static size_t
measure_run(const ckpt_chunk_list *list, size_t first, size_t count, uint64_t *length)
{
    bool has_compressed = false;
    size_t taken = 0;

    for (*length = 0; taken < count; taken++) {
        uint32_t size = list->chunks[first + taken].stored_size;

        has_compressed |= size < ckpt_chunks_span(list, first + taken, 1);
        if (has_compressed && *length + size > CKPT_BLOCK_BYTES)
            break;
        *length += size;
    }
    return taken;
}

static void
join_crcs(const ckpt_tree_chunk *chunks, size_t count, uint32_t *crcs)
{
    uint64_t at = 0;

    for (size_t i = 0; i < count; at += chunks[i++].stored_size) {
        uint32_t *crc = &crcs[at / CKPT_BLOCK_BYTES];

        *crc = at % CKPT_BLOCK_BYTES ? ckpt_crc_combine(*crc, chunks[i].crc, chunks[i].stored_size)
                                     : chunks[i].crc;
    }
}

ckpt_status
ckpt_chunks_add_runs(ckpt_chunk_list *list, size_t count, const ckpt_extent *place,
                     const char *state, ckpt_error **error)
{
    ckpt_extent extent = *place;

    extent.halvings = 0;
    for (size_t first = count_in_runs(list), end = first + count; first < end;
         extent.offset += extent.length) {
        ckpt_chunk_run *run = ckpt_array_push(&list->runs);
        if (!run)
            return ckpt_no_memory(error);

        run->first = first;
        run->count = measure_run(list, first, end - first, &extent.length);
        if (extent.kind == CKPT_HANDLE_OBJECT && extent.length != place->length)
            extent.kind = CKPT_HANDLE_PACKED;
        if (!(run->handle = ckpt_handle_new(&extent, true)))
            return ckpt_no_memory(error);
        if (extent.kind == CKPT_HANDLE_INLINE)
            memcpy(run->handle->payload, state + extent.offset, extent.length);
        else
            join_crcs(&list->chunks[first], run->count, run->handle->payload);
        first += run->count;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_chunks_encode(const ckpt_chunk_list *list, ckpt_buffer *bytes, ckpt_error **error)
{
    ckpt_buffer_add_text(bytes, TREE_CHUNK_LETTERS);
    ckpt_buffer_add_integer(bytes, list->bits, 1);
    for (size_t i = 0; i < list->runs.count; i++) {
        const ckpt_chunk_run *run = &list->runs.items[i];
        const void *handle;
        size_t size;
        ckpt_status status = ckpt_handle_encode(run->handle, &handle, &size, error);

        if (status != CKPT_OK)
            return status;
        ckpt_buffer_add_integer(bytes, run->count, 4);
        ckpt_buffer_add_integer(bytes, size, 4);
        ckpt_buffer_add(bytes, handle, size);
        for (const ckpt_tree_chunk *chunk = &list->chunks[run->first];
             chunk < &list->chunks[run->first + run->count]; chunk++) {
            ckpt_buffer_add(bytes, chunk->digest, TREE_DIGEST_SIZE);
            ckpt_buffer_add_integer(bytes, chunk->stored_size, 4);
            ckpt_buffer_add_integer(bytes, chunk->crc, 4);
        }
    }
    return ckpt_buffer_check(bytes, error);
}

static ckpt_status
refuse(ckpt_error **error)
{
    return ckpt_fail(error, CKPT_DAMAGED, "its list of chunks is malformed");
}

static ckpt_status
decode_run(ckpt_cursor *cursor, ckpt_chunk_list *list, ckpt_error **error)
{
    size_t first = count_in_runs(list);
    size_t count = ckpt_cursor_integer(cursor, 4);
    size_t handle_size = ckpt_cursor_integer(cursor, 4);
    const void *handle = ckpt_cursor_bytes(cursor, handle_size);
    uint64_t length;

    if (!handle || count == 0 || count > list->count - first ||
        cursor->left / CHUNK_RECORD_BYTES < count)
        return refuse(error);
    for (size_t i = first; i < first + count; i++) {
        ckpt_tree_chunk *chunk = &list->chunks[i];

        memcpy(chunk->digest, ckpt_cursor_bytes(cursor, TREE_DIGEST_SIZE), TREE_DIGEST_SIZE);
        chunk->stored_size = (uint32_t)ckpt_cursor_integer(cursor, 4);
        chunk->crc = (uint32_t)ckpt_cursor_integer(cursor, 4);
        if (chunk->stored_size == 0 || chunk->stored_size > ckpt_chunks_span(list, i, 1))
            return refuse(error);
    }

    ckpt_chunk_run *run = ckpt_array_push(&list->runs);
    if (!run)
        return ckpt_no_memory(error);
    *run = (ckpt_chunk_run){.first = first, .count = count};

    ckpt_status status = ckpt_handle_decode(handle, handle_size, &run->handle, error);
    if (status == CKPT_OK &&
        (measure_run(list, first, count, &length) != count || length != run->handle->extent.length))
        return refuse(error);
    return status;
}

unsigned
ckpt_chunks_peek_bits(const ckpt_tree_entry *entry)
{
    unsigned bits = ((const uint8_t *)entry->payload)[LETTER_COUNT];

    return bits >= CKPT_MIN_CHUNK_BITS && bits <= CKPT_MAX_CHUNK_BITS ? bits : 0;
}

ckpt_status
ckpt_chunks_decode(const ckpt_tree_entry *entry, ckpt_chunk_list *list, ckpt_error **error)
{
    ckpt_cursor cursor = {entry->payload, entry->payload_size, false};
    unsigned bits = ckpt_chunks_peek_bits(entry);

    *list = (ckpt_chunk_list){0};
    ckpt_cursor_bytes(&cursor, LETTER_COUNT + 1);
    if (bits == 0 || count_chunks(bits, entry->attributes.size) > cursor.left / CHUNK_RECORD_BYTES)
        return refuse(error);

    ckpt_status status = ckpt_chunks_init(list, bits, entry->attributes.size, error);
    while (status == CKPT_OK && cursor.left > 0)
        status = decode_run(&cursor, list, error);
    return status == CKPT_OK && count_in_runs(list) != list->count ? refuse(error) : status;
}

void
ckpt_chunks_clear(ckpt_chunk_list *list)
{
    for (size_t i = 0; i < list->runs.count; i++)
        ckpt_handle_release(list->runs.items[i].handle);
    free(list->runs.items);
    free(list->chunks);
    *list = (ckpt_chunk_list){0};
}
