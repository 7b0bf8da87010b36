#include "base/body.h"

#include "base/crc.h"
#include "base/fileio.h"

#include <stdlib.h>
#include <string.h>

uint32_t
ckpt_body_crc(const ckpt_body *body)
{
    return body->bytes ? ckpt_crc(0, body->bytes, body->length)
                       : ckpt_crc_join(body->crcs, body->halvings, 0, body->length);
}

static ckpt_status
sum_file_bytes(ckpt_body_pass *pass, const char *data, size_t size, ckpt_error **error)
{
    ckpt_body *body = pass->body;

    for (uint64_t at = pass->position, end = at + size; at < end;) {
        uint64_t block = ckpt_block_index(body->halvings, at);
        uint64_t block_end = ckpt_min((block + 1) * ckpt_block_bytes(body->halvings), body->length);
        size_t step = ckpt_min(end, block_end) - at;

        pass->block_crc = ckpt_crc(pass->block_crc, data, step);
        data += step;
        at += step;
        if (at < block_end)
            break;

        /* An earlier attempt may yet land, so all attempts must carry the same bytes. */
        if (block == body->known_crcs)
            body->crcs[body->known_crcs++] = pass->block_crc;
        else if (body->crcs[block] != pass->block_crc)
            return ckpt_fail(error, CKPT_IO, "the source file changed while it was being sent");
        pass->block_crc = 0;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_body_load(const ckpt_body *body, uint64_t position, void *data, size_t size,
               ckpt_error **error)
{
    if (body->spool)
        return ckpt_spool_read(body->spool, position, data, size, error);
    if (!body->bytes)
        return ckpt_read_at(body->fd, data, size, body->offset + position, "the source file",
                            error);
    memcpy(data, (const char *)body->bytes + position, size);
    return CKPT_OK;
}

ckpt_status
ckpt_body_advance(ckpt_body_pass *pass, const void *data, size_t size, ckpt_error **error)
{
    ckpt_status status =
        ckpt_body_is_file(pass->body) ? sum_file_bytes(pass, data, size, error) : CKPT_OK;

    pass->position += size;
    return status;
}

ckpt_status
ckpt_body_read(ckpt_body_pass *pass, void *data, size_t size, ckpt_error **error)
{
    ckpt_status status = ckpt_body_load(pass->body, pass->position, data, size, error);

    return status == CKPT_OK ? ckpt_body_advance(pass, data, size, error) : status;
}

ckpt_status
ckpt_body_copy(ckpt_body *body, ckpt_bytes_fn consume, void *context, ckpt_error **error)
{
    size_t room = ckpt_min(body->length + 1, 256 * CKPT_KIB);
    char *piece = malloc(room);
    ckpt_body_pass pass = {.body = body};
    ckpt_status status = piece ? CKPT_OK : ckpt_no_memory(error);

    while (status == CKPT_OK && pass.position < body->length) {
        uint64_t position = pass.position;
        size_t size = ckpt_min(room, body->length - position);

        status = ckpt_body_read(&pass, piece, size, error);
        if (status == CKPT_OK)
            status = consume(context, position, piece, size, error);
    }
    free(piece);
    return status;
}
