/*
 * Chunk lists: a file cut into chunks of one size, each hashed and perhaps compressed, so that a
 * later save can refer to those that have not changed. A *run* is chunks that follow each other
 * both in the file and in one object. docs/format.md specifies the bytes.
 */
#ifndef CKPT_TREE_CHUNKS_H
#define CKPT_TREE_CHUNKS_H

#include "base/text.h"
#include "checkpoint/format/handle.h"
#include "tree/format.h"

enum { CKPT_MIN_CHUNK_BITS = 18, CKPT_MAX_CHUNK_BITS = 20 };

/* Their list fits in a record even if each is a run of its own. */
enum { CKPT_MAX_CHUNKS = 1 << 18 };

typedef struct {
    uint8_t digest[TREE_DIGEST_SIZE]; /* Of the file's bytes. */
    uint32_t stored_size; /* If it is below the chunk's own, the stored bytes are a zstd frame. */
    uint32_t crc;         /* Of the stored bytes. */
} ckpt_tree_chunk;

/* One with a compressed chunk has at most CKPT_BLOCK_BYTES stored, and so one CRC. */
typedef struct {
    ckpt_handle *handle;
    size_t first;
    size_t count;
} ckpt_chunk_run;

typedef struct {
    unsigned bits;
    uint64_t size; /* Of the file or the extent. */
    ckpt_tree_chunk *chunks;
    size_t count;
    CKPT_ARRAY(ckpt_chunk_run) runs;
} ckpt_chunk_list;

/* The size of the chunks for so many bytes, as a power of two. 0 if they are too many. */
unsigned ckpt_chunk_bits(uint64_t size);

/* Makes room for the chunks. Clear the list whatever the result. */
ckpt_status ckpt_chunks_init(ckpt_chunk_list *list, unsigned bits, uint64_t size,
                             ckpt_error **error);

/* How many of the file's bytes `count` chunks from `first` hold. */
uint64_t ckpt_chunks_span(const ckpt_chunk_list *list, size_t first, size_t count);

/* The entry's digest: a hash of those of the chunks. */
ckpt_status ckpt_chunks_digest(const ckpt_chunk_list *list, uint8_t digest[TREE_DIGEST_SIZE],
                               ckpt_error **error);

/* Appends runs for the next `count` chunks, which are stored together at `place`. If its kind is
 * inline, `state` has the bytes. */
ckpt_status ckpt_chunks_add_runs(ckpt_chunk_list *list, size_t count, const ckpt_extent *place,
                                 const char *state, ckpt_error **error);

ckpt_status ckpt_chunks_encode(const ckpt_chunk_list *list, ckpt_buffer *bytes, ckpt_error **error);

/* Parses the payload of an entry that has chunks. Clear the list whatever the result. */
ckpt_status ckpt_chunks_decode(const ckpt_tree_entry *entry, ckpt_chunk_list *list,
                               ckpt_error **error);

/* The `bits` of such an entry, or 0 if they are malformed. */
unsigned ckpt_chunks_peek_bits(const ckpt_tree_entry *entry);

/* Accepts one that is all zeros. */
void ckpt_chunks_clear(ckpt_chunk_list *list);

#endif
