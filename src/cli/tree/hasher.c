/* Hashes a file, and optionally writes the same bytes to a state stream. */
#include "cli/tree/hasher.h"

#include "cli/base/interrupt.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Small enough to stay in the CPU's cache between hashing and writing. */
enum { PIECE_BYTES = 256 << 10 };

struct file_hasher {
    const ckpt_call *call;
    EVP_MD *algorithm;
    EVP_MD_CTX *state;
    unsigned char piece[PIECE_BYTES];
};

static ckpt_status
check_openssl(bool succeeded, cli_failure *failure)
{
    return succeeded ? CKPT_OK : fail(failure, CKPT_UNSUPPORTED, "OpenSSL cannot compute SHA-256");
}

ckpt_status
hasher_create(const ckpt_call *call, file_hasher **hasher, cli_failure *failure)
{
    file_hasher *made = malloc(sizeof *made);

    *hasher = NULL;
    if (made == NULL)
        return fail_no_memory(failure);
    made->call = call;
    made->algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
    made->state = EVP_MD_CTX_new();
    if (made->algorithm != NULL && made->state != NULL)
        *hasher = made;
    else
        hasher_free(made);
    return check_openssl(*hasher != NULL, failure);
}

static ckpt_status
read_piece(file_hasher *hasher, int fd, uint64_t offset, uint64_t left, size_t *count,
           cli_failure *failure)
{
    ssize_t result;

    do
        result = pread(fd, hasher->piece, left < PIECE_BYTES ? left : PIECE_BYTES, (off_t)offset);
    while (result < 0 && errno == EINTR);
    if (result < 0)
        return fail(failure, CKPT_IO, "cannot read it: %s", strerror(errno));
    if (result == 0)
        return fail(failure, CKPT_IO, "it shrank during the save");
    *count = (size_t)result;
    return interrupt_check(failure);
}

ckpt_status
hasher_read(file_hasher *hasher, int fd, uint64_t offset, uint64_t size, ckpt_stream *stream,
            unsigned char digest[TREE_DIGEST_SIZE], cli_failure *failure)
{
    ckpt_status status =
        check_openssl(EVP_DigestInit_ex2(hasher->state, hasher->algorithm, NULL), failure);
    size_t count = 0;

    for (uint64_t done = 0; status == CKPT_OK && done < size; done += count) {
        status = read_piece(hasher, fd, offset + done, size - done, &count, failure);
        if (status == CKPT_OK)
            status = check_openssl(EVP_DigestUpdate(hasher->state, hasher->piece, count), failure);
        if (status == CKPT_OK && stream != NULL)
            status =
                ckpt->stream->write(stream, hasher->piece, count, hasher->call, &failure->cause);
    }
    if (status == CKPT_OK)
        status = check_openssl(EVP_DigestFinal_ex(hasher->state, digest, NULL), failure);
    return status;
}

void
hasher_free(file_hasher *hasher)
{
    if (hasher == NULL)
        return;
    EVP_MD_CTX_free(hasher->state);
    EVP_MD_free(hasher->algorithm);
    free(hasher);
}
