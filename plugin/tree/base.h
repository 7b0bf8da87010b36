/* The base of an incremental save: what the job's latest checkpoint has that can be reused. */
#ifndef CKPT_TREE_BASE_H
#define CKPT_TREE_BASE_H

#include "checkpoint/catalog/completed.h"
#include "tree/call.h"
#include "tree/chunks.h"
#include "tree/stamps.h"

typedef struct {
    ckpt_tree_chunk chunk;
    const ckpt_extent *object; /* Of some range of its object. NULL if it cannot be reused. */
    uint64_t offset;
} ckpt_stored_chunk;

/* A file or an extent, all of which can be reused. */
typedef struct {
    uint64_t size;
    uint8_t digest[TREE_DIGEST_SIZE];
    ckpt_handle *handle; /* NULL if it is in chunks. */
    size_t first_chunk;
} ckpt_stored_content;

/* All zeros is an empty base. */
typedef struct {
    ckpt_completed *completed;
    CKPT_ARRAY(ckpt_stored_content) contents; /* By size, whether in chunks, and digest. */
    CKPT_ARRAY(ckpt_stored_chunk) chunks;     /* In the order of their files. */
    const ckpt_stored_chunk **by_digest;      /* Those that can be reused. */
    size_t reusable_chunks;
    ckpt_stamp_table stamps;
} ckpt_base;

/* Call this only while a location is held: its claim stops collectors from deleting the base's
 * objects, even if the base is disposed. With no usable checkpoint, it succeeds with an empty base.
 * `needs_home` is as for ckpt_find_reusable(). Close `base` whatever the result. */
ckpt_status ckpt_base_open(const ckpt_tree_call *call, bool needs_home, ckpt_base *base,
                           ckpt_error **error);

/* With a NULL `digest`, any content of that size. NULL if there is none. */
const ckpt_stored_content *ckpt_base_find(const ckpt_base *base, uint64_t size, bool in_chunks,
                                          const uint8_t *digest);

/* Of equal chunks it prefers the one after `previous`, which may be NULL, so that a run goes on. */
const ckpt_stored_chunk *ckpt_base_find_chunk(const ckpt_base *base, const uint8_t *digest,
                                              const ckpt_stored_chunk *previous);

/* Whether `next` lies right after `chunk` in one object. */
bool ckpt_stored_chunks_touch(const ckpt_stored_chunk *chunk, const ckpt_stored_chunk *next);

/* Leaves it empty. */
void ckpt_base_close(ckpt_base *base);

#endif
