/*
 * Request bodies, and the checksums that let the store reject one that was damaged in transit.
 * State is not hashed for the signature, which would cost more than everything else together. Its
 * CRC32C goes in a header. A file is read only as it is sent, so its CRC goes in an aws-chunked
 * trailer, unless the store lacks those. Then it is read beforehand, as it is for a hash.
 */
#include "store/s3/call.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define CHUNK_BYTES CKPT_MIB

static const char TRAILER[] = "\r\n0\r\n" CKPT_S3_CRC_HEADER ":%s\r\n\r\n";

void
ckpt_s3_encode_crc(uint32_t crc, char text[CKPT_S3_CRC_SIZE])
{
    uint8_t bytes[] = {(uint8_t)(crc >> 24), (uint8_t)(crc >> 16), (uint8_t)(crc >> 8),
                       (uint8_t)crc};

    ckpt_base64_encode(bytes, sizeof bytes, text);
}

/* Writes the aws-chunked framing for `position`: a chunk header, or the trailer at the end. */
static size_t
write_frame(char *frame, size_t size, uint64_t position, uint64_t length, uint32_t crc)
{
    char encoded[CKPT_S3_CRC_SIZE];

    if (position < length)
        return (size_t)snprintf(frame, size, "%s%" PRIx64 "\r\n", position ? "\r\n" : "",
                                ckpt_min(CHUNK_BYTES, length - position));
    ckpt_s3_encode_crc(crc, encoded);
    return (size_t)snprintf(frame, size, TRAILER, encoded);
}

static uint64_t
framed_length(uint64_t length)
{
    char frame[64];
    uint64_t total = length + write_frame(frame, sizeof frame, length, length, 0);

    for (uint64_t position = 0; position < length; position += CHUNK_BYTES)
        total += write_frame(frame, sizeof frame, position, length, 0);
    return total;
}

typedef struct {
    ckpt_digest digest;
    const ckpt_op *op;
} hashing;

static ckpt_status
hash_piece(void *context, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    hashing *state = context;

    (void)position;
    if (state->op->cancelled && *state->op->cancelled)
        return ckpt_fail(error, CKPT_CANCELLED, "cancelled");
    ckpt_digest_add(&state->digest, data, size);
    return CKPT_OK;
}

ckpt_status
ckpt_s3_hash_body(ckpt_s3_call *call, ckpt_body *body, ckpt_error **error)
{
    bool is_md5 = ckpt_s3_can_use_md5(call);
    uint8_t hash[CKPT_SHA256_BYTES];
    hashing state = {.op = call->op};

    ckpt_digest_begin(&state.digest, is_md5 ? CKPT_MD5 : CKPT_SHA256);
    ckpt_status status = ckpt_body_copy(body, hash_piece, &state, error);
    ckpt_status ended = ckpt_digest_end(&state.digest, status == CKPT_OK ? hash : NULL, error);
    if (status != CKPT_OK || ended != CKPT_OK)
        return status != CKPT_OK ? status : ended;

    if (is_md5)
        memcpy(call->md5, hash, sizeof call->md5);
    else
        ckpt_hex_encode(hash, sizeof hash, call->sha256);
    call->has_md5 = is_md5;
    return CKPT_OK;
}

static bool
lacks_hash(const ckpt_s3_call *call)
{
    return call->uses_hash && !(ckpt_s3_can_use_md5(call) ? call->has_md5 : call->sha256[0]);
}

ckpt_status
ckpt_s3_hash_bytes(ckpt_s3_call *call, ckpt_error **error)
{
    ckpt_body *body = call->op->body;

    if (!body || !body->bytes)
        return CKPT_OK;
    ckpt_status status = ckpt_sha256_hex(body->bytes, body->length, call->sha256, error);
    return status == CKPT_OK && lacks_hash(call) ? ckpt_s3_hash_body(call, body, error) : status;
}

static ckpt_status
run_hashing_job(ckpt_http_request *request, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    ckpt_body *body = call->op->body;

    /* With no digest begun, the pass only finds the CRC. */
    call->has_read_body = true;
    return call->uses_hash ? ckpt_s3_hash_body(call, body, error)
                           : ckpt_body_copy(body, hash_piece, &(hashing){.op = call->op}, error);
}

bool
ckpt_s3_start_hashing(ckpt_s3_call *call)
{
    static const ckpt_http_job job = {.run = run_hashing_job};
    const ckpt_body *body = call->op->body;
    bool lacks_crc = body && call->uses_crc && !call->uses_trailer && ckpt_body_is_file(body) &&
                     !call->has_read_body;

    if (!lacks_crc && !lacks_hash(call))
        return false;

    /* An abandoned attempt may still be reading ahead. We are called again when that ends. */
    if (!ckpt_http_is_offloaded(&call->request))
        ckpt_http_offload(&call->request, &job);
    return true;
}

ckpt_status
ckpt_s3_attach_body(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_body *body,
                    ckpt_error **error)
{
    ckpt_s3_attempt *attempt = ckpt_s3_attempt_of(exchange);
    ckpt_fields *headers = &exchange->headers;
    bool is_object = call->op->body != NULL;
    /* A batch delete must have one checksum or another. */
    bool is_batch = body && call->op->kind == CKPT_OP_DELETE;
    bool with_crc = is_object ? call->uses_crc : is_batch && !ckpt_s3_can_use_md5(call);
    char hash[CKPT_SHA256_HEX] = "UNSIGNED-PAYLOAD";
    ckpt_status status = CKPT_OK;

    exchange->has_body = exchange->method[0] == 'P';
    if (call->sha256[0])
        memcpy(hash, call->sha256, sizeof hash);
    else if (!is_object)
        status = ckpt_sha256_hex(body ? body->bytes : "", body ? body->length : 0, hash, error);
    if (body) {
        attempt->pass.body = body;
        attempt->framed = call->uses_trailer;
        exchange->body_length = attempt->framed ? framed_length(body->length) : body->length;
    }

    if (body && attempt->framed) {
        ckpt_text_copy(hash, sizeof hash, "STREAMING-UNSIGNED-PAYLOAD-TRAILER");
        ckpt_fields_add(headers, "content-encoding", "aws-chunked");
        ckpt_fields_add(headers, "x-amz-trailer", CKPT_S3_CRC_HEADER);
        ckpt_fields_add_u64(headers, "x-amz-decoded-content-length", body->length);
    } else if (body && with_crc) {
        char crc[CKPT_S3_CRC_SIZE];
        ckpt_s3_encode_crc(ckpt_body_crc(body), crc);
        ckpt_fields_add(headers, CKPT_S3_CRC_HEADER, crc);
    } else if (is_batch && status == CKPT_OK) {
        status = ckpt_s3_hash_body(call, body, error);
    }
    if (is_batch && with_crc)
        ckpt_fields_add(headers, "x-amz-sdk-checksum-algorithm", "CRC32C");
    call->offered |= (unsigned)attempt->framed << CKPT_HAS_TRAILERS;
    call->offered |= (unsigned)(with_crc && call->op->kind == CKPT_OP_PUT) << CKPT_HAS_CRC32C;
    if (call->has_md5) {
        char md5[CKPT_BASE64_SIZE(CKPT_MD5_BYTES)];
        ckpt_base64_encode(call->md5, sizeof call->md5, md5);
        ckpt_fields_add(headers, "content-md5", md5);
    }
    ckpt_fields_add(headers, "x-amz-content-sha256", hash);
    return status;
}

static ckpt_status
send_framed(ckpt_s3_call *call, ckpt_http_exchange *exchange, char *data, size_t *size,
            ckpt_error **error)
{
    ckpt_s3_attempt *attempt = ckpt_s3_attempt_of(exchange);
    const ckpt_body_pass *pass = &attempt->pass;
    ckpt_status status = CKPT_OK;
    size_t done = 0;

    for (size_t step = 1; status == CKPT_OK && step > 0 && done < *size; done += step) {
        if (attempt->frame_at == attempt->frame_length && attempt->chunk_left == 0) {
            uint64_t length = pass->body->length;
            uint32_t crc = pass->position == length ? ckpt_body_crc(pass->body) : 0;

            attempt->frame_at = 0;
            attempt->frame_length = (uint8_t)write_frame(attempt->frame, sizeof attempt->frame,
                                                         pass->position, length, crc);
            attempt->chunk_left = ckpt_min(CHUNK_BYTES, length - pass->position);
        }
        if (attempt->frame_at < attempt->frame_length) {
            step = ckpt_min(*size - done, (size_t)(attempt->frame_length - attempt->frame_at));
            memcpy(data + done, attempt->frame + attempt->frame_at, step);
            attempt->frame_at = (uint8_t)(attempt->frame_at + step);
        } else {
            step = ckpt_min(*size - done, attempt->chunk_left);
            status = ckpt_s3_read_body(call, exchange, data + done, &step, error);
            attempt->chunk_left -= step;
        }
    }
    *size = done;
    return status;
}

ckpt_status
ckpt_s3_send(ckpt_http_request *request, ckpt_http_exchange *exchange, char *data, size_t *size,
             ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    ckpt_s3_attempt *attempt = ckpt_s3_attempt_of(exchange);
    ckpt_status status = attempt->framed ? send_framed(call, exchange, data, size, error)
                                         : ckpt_s3_read_body(call, exchange, data, size, error);

    /* Bytes that are sent again count once, so that the counter measures progress. */
    if (call->op->body && attempt->pass.position > call->counted_bytes) {
        call->s3->observer->bytes_sent += attempt->pass.position - call->counted_bytes;
        call->counted_bytes = attempt->pass.position;
    }
    return status;
}
