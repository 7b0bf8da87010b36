/* Takes the SHA-256 of files. */
#ifndef CLI_TREE_HASHER_H
#define CLI_TREE_HASHER_H

#include "cli/base/session.h"
#include "cli/tree/format.h"

typedef struct file_hasher file_hasher;

ckpt_status hasher_create(const ckpt_call *call, file_hasher **hasher, cli_failure *failure);

/* Hash `size` bytes of `fd`, from `offset`. With a `stream`, write the very bytes that were hashed
 * to it, so that the digest describes them whatever happens to the file. */
ckpt_status hasher_read(file_hasher *hasher, int fd, uint64_t offset, uint64_t size,
                        ckpt_stream *stream, unsigned char digest[TREE_DIGEST_SIZE],
                        cli_failure *failure);

/* Accepts NULL. */
void hasher_free(file_hasher *hasher);

#endif
