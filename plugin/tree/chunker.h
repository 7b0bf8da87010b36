/* Stores content as chunks. Those that the base lacks go into one stream, in one pass. */
#ifndef CKPT_TREE_CHUNKER_H
#define CKPT_TREE_CHUNKER_H

#include "tree/base.h"
#include "tree/compression.h"
#include "tree/content.h"
#include "tree/output.h"

typedef struct {
    ckpt_tree_output *output;
    const ckpt_base *base;
    ckpt_compressor *compressor; /* NULL to store the chunks as they are. */
    char *buffer;
} ckpt_chunker;

/* Declares all that the content needs, and gives its record's payload and digest. With `known`,
 * which the base has in chunks, nothing is read. *reused counts the bytes that were not sent. */
ckpt_status ckpt_chunker_store(const ckpt_chunker *chunker, const ckpt_content *content,
                               const ckpt_stored_content *known, ckpt_buffer *payload,
                               uint8_t digest[TREE_DIGEST_SIZE], uint64_t *reused,
                               ckpt_error **error);

#endif
