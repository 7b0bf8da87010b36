/* Compresses chunks with libzstd, and expands them again. */
#ifndef CKPT_TREE_COMPRESSION_H
#define CKPT_TREE_COMPRESSION_H

#include "tree/chunks.h"

/* Both start zeroed, and take their memory when they are first used. */
typedef struct {
    struct ZSTD_CCtx_s *context;
    char *output;
    unsigned misses; /* Chunks in a row that did not shrink. */
    unsigned to_skip;
} ckpt_compressor;

typedef struct {
    struct ZSTD_DCtx_s *context;
    char *input;
    char *output;
} ckpt_expander;

/* Call it before each file's first chunk. */
void ckpt_compressor_begin(ckpt_compressor *compressor);

/* Replaces *data and *size with a frame, unless the chunk does not shrink or is unlikely to. The
 * frame lives until the next call. */
ckpt_status ckpt_compress(ckpt_compressor *compressor, const char **data, size_t *size,
                          ckpt_error **error);

void ckpt_compressor_clear(ckpt_compressor *compressor);

/* The stored bytes of `run` lie in `fd` at `offset`, where its chunks belong. Replaces them with
 * those. */
ckpt_status ckpt_expand_in_place(ckpt_expander *expander, const ckpt_chunk_list *list,
                                 const ckpt_chunk_run *run, int fd, uint64_t offset,
                                 ckpt_error **error);

void ckpt_expander_clear(ckpt_expander *expander);

#endif
