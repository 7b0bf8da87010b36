/* The bytes of a file, of an extent or of a blob: reads and hashes them. */
#ifndef CKPT_TREE_CONTENT_H
#define CKPT_TREE_CONTENT_H

#include "checkpoint/save/stream.h"
#include "tree/format.h"

/* The most that one read takes, and so the size of the `buffer` that these functions need. */
#define CKPT_CONTENT_BUFFER_BYTES CKPT_MIB

typedef struct {
    const char *bytes; /* If NULL, they are in `fd`, from `offset`. */
    int fd;
    uint64_t offset;
    uint64_t size;
} ckpt_content;

/* Points *data at `size` bytes from `position`, which may be in `buffer`. */
ckpt_status ckpt_content_read(const ckpt_content *content, uint64_t position, size_t size,
                              char *buffer, const ckpt_deadline *deadline, const char **data,
                              ckpt_error **error);

/* With a `stream`, it writes the very bytes that it hashes, so that the digest describes them
 * whatever happens to the file. */
ckpt_status ckpt_content_hash(const ckpt_content *content, char *buffer, ckpt_stream *stream,
                              const ckpt_deadline *deadline, uint8_t digest[TREE_DIGEST_SIZE],
                              ckpt_error **error);

/* The digest that the content has as a list of chunks of 2^`bits` bytes. */
ckpt_status ckpt_content_hash_chunks(const ckpt_content *content, unsigned bits, char *buffer,
                                     const ckpt_deadline *deadline,
                                     uint8_t digest[TREE_DIGEST_SIZE], ckpt_error **error);

#endif
