#include "tree/content.h"

#include "base/digest.h"
#include "base/fileio.h"

/* Small enough to stay in the CPU's cache between hashing and writing. */
#define PIECE_BYTES (256 * CKPT_KIB)

ckpt_status
ckpt_content_read(const ckpt_content *content, uint64_t position, size_t size, char *buffer,
                  const ckpt_deadline *deadline, const char **data, ckpt_error **error)
{
    ckpt_status status = ckpt_deadline_check(deadline, error);

    *data = content->bytes ? content->bytes + position : buffer;
    if (status != CKPT_OK || content->bytes)
        return status;
    return ckpt_read_at(content->fd, buffer, size, content->offset + position, "the file", error);
}

static ckpt_status
end_digest(ckpt_digest *running, ckpt_status status, uint8_t *digest, ckpt_error **error)
{
    ckpt_status ended = ckpt_digest_end(running, status == CKPT_OK ? digest : NULL, error);

    return status == CKPT_OK ? ended : status;
}

ckpt_status
ckpt_content_hash(const ckpt_content *content, char *buffer, ckpt_stream *stream,
                  const ckpt_deadline *deadline, uint8_t digest[TREE_DIGEST_SIZE],
                  ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    ckpt_digest running;

    ckpt_digest_begin(&running, CKPT_SHA256);
    for (uint64_t at = 0; status == CKPT_OK && at < content->size; at += PIECE_BYTES) {
        size_t size = ckpt_min(PIECE_BYTES, content->size - at);
        const char *data;

        if ((status = ckpt_content_read(content, at, size, buffer, deadline, &data, error)) !=
            CKPT_OK)
            break;
        ckpt_digest_add(&running, data, size);
        if (stream)
            status = ckpt_stream_write(stream, data, size, deadline, error);
    }
    return end_digest(&running, status, digest, error);
}

ckpt_status
ckpt_content_hash_chunks(const ckpt_content *content, unsigned bits, char *buffer,
                         const ckpt_deadline *deadline, uint8_t digest[TREE_DIGEST_SIZE],
                         ckpt_error **error)
{
    uint64_t chunk_bytes = UINT64_C(1) << bits;
    ckpt_status status = CKPT_OK;
    ckpt_digest running;

    ckpt_digest_begin(&running, CKPT_SHA256);
    for (uint64_t at = 0; status == CKPT_OK && at < content->size; at += chunk_bytes) {
        size_t size = ckpt_min(chunk_bytes, content->size - at);
        const char *data;

        if ((status = ckpt_content_read(content, at, size, buffer, deadline, &data, error)) ==
                CKPT_OK &&
            (status = ckpt_sha256(data, size, digest, error)) == CKPT_OK)
            ckpt_digest_add(&running, digest, TREE_DIGEST_SIZE);
    }
    return end_digest(&running, status, digest, error);
}
