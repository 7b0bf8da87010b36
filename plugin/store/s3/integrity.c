/*
 * An upload counts only when the store has shown that it holds those bytes. A 200 does not show it:
 * Ceph and SeaweedFS ignore a CRC32C, and rclone stores the framing of a trailer with the object.
 *
 * A store that has checked a CRC32C echoes it. Once a reply lacks the echo, the bucket's uploads
 * carry Content-MD5 and no trailer. The upload that got such a reply counts if its ETag is its MD5.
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

void
ckpt_s3_choose_checksums(ckpt_s3_call *call)
{
    const ckpt_s3_capabilities *known = &call->bucket->capabilities;
    uint64_t wanted = call->s3->options->upload_checksum;

    /* MinIO refuses to copy a part into an upload that declares a checksum. */
    call->uses_crc = wanted == CKPT_CHECKSUM_CRC32C && !call->op->has_copied_parts &&
                     !ckpt_s3_lacks(known, CKPT_S3_TAKES_CRC);
    call->uses_md5 = call->op->body && wanted != CKPT_CHECKSUM_NONE &&
                     (!call->uses_crc || ckpt_s3_lacks(known, CKPT_S3_ALWAYS_CHECKS_CRC));
}

static void
distrust_crc(ckpt_s3_call *call)
{
    if (ckpt_s3_learn(&call->bucket->capabilities, CKPT_S3_ALWAYS_CHECKS_CRC, false))
        ckpt_log(call->s3->observer, CKPT_LOG_INFO,
                 "the bucket %s does not confirm CRC32C checksums, so uploads use MD5",
                 call->bucket->name);
}

bool
ckpt_s3_drop_trailer(ckpt_s3_call *call, const ckpt_http_exchange *exchange, const char *code)
{
    /* Ceph takes the word that announces a trailer for the body's hash. */
    bool is_unknown_to_store =
        exchange->status == 501 || (code && strcmp(code, "XAmzContentSHA256Mismatch") == 0);

    if (!is_unknown_to_store || !ckpt_fields_get(&exchange->headers, "x-amz-trailer"))
        return false;
    distrust_crc(call);
    ckpt_s3_choose_checksums(call);
    return true;
}

static bool
echoes_crc(ckpt_s3_call *call, const ckpt_http_exchange *exchange)
{
    const char *echo = ckpt_fields_get(&exchange->reply_headers, CKPT_S3_CRC_HEADER);
    char crc[CKPT_S3_CRC_SIZE];

    ckpt_s3_encode_crc(ckpt_body_crc(call->op->body), crc);

    bool is_echoed = echo && strcmp(echo, crc) == 0;
    ckpt_s3_learn(&call->bucket->capabilities, CKPT_S3_TAKES_CRC, is_echoed);
    if (!is_echoed)
        distrust_crc(call);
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
    ckpt_s3_capabilities *known = &call->bucket->capabilities;
    ckpt_body *body = call->op->body;
    const char *digits = md5_in_etag(call->op->object.etag, exchange);
    char ours[MD5_DIGITS + 1];

    if (call->uses_crc && echoes_crc(call, exchange))
        return true;
    if (digits && !call->has_md5 && !ckpt_body_is_on_disk(body) &&
        body->length <= MAX_HASHED_ON_LOOP)
        ckpt_s3_compute_md5(call, body, NULL);
    if (!digits || !call->has_md5)
        return call->uses_md5;

    ckpt_hex_encode(call->md5, sizeof call->md5, ours);
    if (strncasecmp(digits, ours, MD5_DIGITS) == 0) {
        ckpt_s3_learn(known, CKPT_S3_ETAG_IS_MD5, true);
        return true;
    }

    /* Content-MD5 has no echo, so trust it unless an ETag proves that the store ignored it. */
    return call->uses_md5 && !ckpt_s3_has(known, CKPT_S3_ETAG_IS_MD5);
}

ckpt_http_verdict
ckpt_s3_confirm_upload(ckpt_s3_call *call, const ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_op *op = call->op;

    op->may_be_damaged = (call->uses_crc || call->uses_md5) && !is_confirmed(call, exchange);
    if (!op->may_be_damaged)
        return CKPT_HTTP_FINAL;
    if (call->repairs++ == MAX_REPAIRS) {
        ckpt_error_set(error, CKPT_REJECTED, "the store keeps other bytes than it is sent");
        return CKPT_HTTP_FINAL;
    }
    ckpt_s3_choose_checksums(call);
    return CKPT_HTTP_AGAIN;
}
