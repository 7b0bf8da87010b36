/*
 * An upload counts only when the store has shown that it holds those bytes. A 200 does not show it:
 * Ceph and SeaweedFS ignore a CRC32C, and rclone stores the framing of a trailer with the object.
 *
 * A store that has checked a CRC32C echoes it. Once a reply lacks the echo, the bucket's uploads
 * carry a hash and no trailer. The upload that got such a reply counts if its ETag is its MD5.
 * If not, it is sent again, over the version that it made: that is a "repair".
 */
#include "store/s3/call.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_REPAIRS = 3,
    MAX_HASHED_ON_LOOP = 1 << 20, /* A larger body is hashed by a worker, and sent again. */
    MD5_DIGITS = 2 * CKPT_MD5_BYTES,
};

static bool
wants_crc(const ckpt_s3_call *call)
{
    const ckpt_op *op = call->op;

    if (call->purpose >= CKPT_S3_FOR_PARTS)
        return false;
    if (op->upload_id)
        return op->upload_has_crc;
    if (call->s3->options->upload_checksum != CKPT_CHECKSUM_CRC32C ||
        !ckpt_s3_may_use(call, CKPT_HAS_CRC32C))
        return false;
    if (op->kind == CKPT_OP_UPLOAD_BEGIN)
        return !op->omits_crc && ckpt_s3_may_use(call, CKPT_HAS_MULTIPART_CRC32C);
    return op->kind != CKPT_OP_FETCH || ckpt_s3_may_use(call, CKPT_HAS_CHECKSUM_MODE);
}

void
ckpt_s3_choose_checksums(ckpt_s3_call *call)
{
    const ckpt_body *body = call->op->body;

    call->uses_crc = wants_crc(call);
    call->uses_hash = body && call->s3->options->upload_checksum != CKPT_CHECKSUM_NONE &&
                      (!call->uses_crc || ckpt_s3_lacks(call, CKPT_HAS_CRC32C));
    call->uses_trailer = body && call->uses_crc && !call->uses_hash && ckpt_body_is_file(body) &&
                         ckpt_s3_may_use(call, CKPT_HAS_TRAILERS);
}

static bool
echoes_crc(ckpt_s3_call *call, const ckpt_http_exchange *exchange)
{
    const char *echo = ckpt_fields_get(&exchange->reply_headers, CKPT_S3_CRC_HEADER);
    char crc[CKPT_S3_CRC_SIZE];

    ckpt_s3_encode_crc(ckpt_body_crc(call->op->body), crc);

    bool is_echoed = echo && strcmp(echo, crc) == 0;
    ckpt_s3_learn(call, CKPT_HAS_CRC32C, is_echoed);
    if (call->uses_trailer || !is_echoed)
        ckpt_s3_learn(call, CKPT_HAS_TRAILERS, is_echoed);
    return is_echoed;
}

/* The digits of an ETag that could be an MD5, or NULL. With encryption, one only looks like it. */
static const char *
md5_in_etag(const char *etag, const ckpt_http_exchange *exchange)
{
    const char *digits = etag + (etag[0] == '"');

    if (ckpt_fields_get(&exchange->reply_headers, "x-amz-server-side-encryption") ||
        strspn(digits, "0123456789abcdefABCDEF") != MD5_DIGITS)
        return NULL;
    return digits[MD5_DIGITS] == '\0' || digits[MD5_DIGITS] == '"' ? digits : NULL;
}

static bool
is_confirmed(ckpt_s3_call *call, const ckpt_http_exchange *exchange)
{

    ckpt_body *body = call->op->body;
    const char *digits = md5_in_etag(call->op->object.etag, exchange);
    char ours[MD5_DIGITS + 1];

    if (call->uses_crc && echoes_crc(call, exchange))
        return true;
    /* Without MD5, the signature's hash is the only check that is left. */
    if (!ckpt_s3_can_use_md5(call))
        return call->sha256[0] != '\0';
    if (digits && !call->has_md5 && !ckpt_body_is_on_disk(body) &&
        body->length <= MAX_HASHED_ON_LOOP)
        ckpt_s3_hash_body(call, body, NULL);
    if (!digits || !call->has_md5)
        return call->uses_hash;

    ckpt_hex_encode(call->md5, sizeof call->md5, ours);
    if (strncasecmp(digits, ours, MD5_DIGITS) == 0) {
        ckpt_s3_learn(call, CKPT_HAS_MD5_ETAGS, true);
        return true;
    }

    /* Content-MD5 has no echo, so trust it unless an ETag proves that the store ignored it. */
    return call->uses_hash && !ckpt_s3_has(call, CKPT_HAS_MD5_ETAGS);
}

ckpt_http_verdict
ckpt_s3_confirm_upload(ckpt_s3_call *call, const ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_op *op = call->op;

    op->may_be_damaged = (call->uses_crc || call->uses_hash) && !is_confirmed(call, exchange);
    if (!op->may_be_damaged)
        return CKPT_HTTP_FINAL;
    if (call->repairs++ == MAX_REPAIRS) {
        ckpt_error_set(error, CKPT_REJECTED, "the store keeps other bytes than it is sent");
        return CKPT_HTTP_FINAL;
    }
    ckpt_s3_choose_checksums(call);
    return CKPT_HTTP_AGAIN;
}
