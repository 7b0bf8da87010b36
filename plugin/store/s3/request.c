/* Turns an operation into a signed S3 request. */
#include "store/s3/call.h"

#include "aws/sigv4.h"
#include "aws/xml.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A page of a thousand keys, each 1,024 bytes and percent-encoded, takes under 4 MiB. */
#define XML_REPLY_LIMIT (16 * CKPT_MIB)

typedef struct {
    ckpt_s3_call *call;
    const ckpt_op *op;
    ckpt_http_exchange *exchange;
    ckpt_fields query;
    bool on_bucket; /* The request names no object. */
    ckpt_body *body;
} request_builder;

static void
add_header(request_builder *request, const char *name, const char *value)
{
    ckpt_fields_add(&request->exchange->headers, name, value && *value ? value : NULL);
}

/* Adds a header that not every store knows; see fallback.c. */
static void
offer_header(request_builder *request, ckpt_capability capability, const char *name,
             const char *value)
{
    request->call->offered |= 1U << capability;
    add_header(request, name, value);
}

static void
add_range(request_builder *request, const char *name, uint64_t first, uint64_t end)
{
    char range[64];

    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, first, end - 1);
    add_header(request, name, range);
}

static void
add_if_match(request_builder *request, const char *etag)
{
    char bare[CKPT_ETAG_SIZE];

    if (ckpt_s3_may_use(request->call, CKPT_HAS_QUOTED_IF_MATCH)) {
        offer_header(request, CKPT_HAS_QUOTED_IF_MATCH, "if-match", etag);
        return;
    }
    etag += *etag == '"';
    ckpt_text_copy(bare, ckpt_min(strcspn(etag, "\"") + 1, sizeof bare), etag);
    add_header(request, "if-match", bare);
}

static void
add_condition(request_builder *request)
{
    const ckpt_op *op = request->op;

    /* With single_writer, omit conditions: a store that lacks them may reject the headers. */
    if (request->call->s3->options->single_writer)
        return;

    /* Our first write met the condition. Its repair may replace only what that write made. */
    if (op->may_be_damaged && (op->if_absent || op->if_match))
        add_if_match(request, op->object.etag);
    else if (op->if_absent)
        add_header(request, "if-none-match", "*");
    else if (op->if_match)
        add_if_match(request, op->if_match);
}

static void
add_encryption(request_builder *request, const ckpt_options *options)
{
    static const char *const algorithms[] = {
        [CKPT_SSE_DEFAULT] = NULL, [CKPT_SSE_S3] = "AES256", [CKPT_SSE_KMS] = "aws:kms"};
    size_t length = options->sse_kms_context ? strlen(options->sse_kms_context) : 0;
    char *context = length ? malloc(CKPT_BASE64_SIZE(length)) : NULL;

    if (context)
        ckpt_base64_encode(options->sse_kms_context, length, context);
    request->exchange->headers.failed |= length && !context;
    add_header(request, "x-amz-server-side-encryption", algorithms[options->sse]);
    add_header(request, "x-amz-server-side-encryption-aws-kms-key-id", options->sse_kms_key_id);
    add_header(request, "x-amz-server-side-encryption-context", context);
    free(context);
}

static void
describe_new_object(request_builder *request)
{
    const ckpt_options *options = request->call->s3->options;
    const ckpt_labels *labels = request->op->labels;

    add_encryption(request, options);
    add_header(request, "x-amz-storage-class", options->storage_class);

    /* A directory bucket has no ACLs: its owner owns every object. */
    add_header(request, "x-amz-acl", ckpt_s3_is_directory(request->call) ? NULL : options->acl);

    add_header(request, CKPT_S3_SUMS_HEADER, request->op->sums);
    if (labels) {
        add_header(request, CKPT_S3_TOKEN_HEADER, labels->token);
        add_header(request, CKPT_S3_MANIFEST_HEADER, labels->manifest);
    }
}

static void
add_copy_source(request_builder *request)
{
    const char *url = request->op->source;
    ckpt_buffer source = {0};
    char root[CKPT_ROOT_SIZE];

    ckpt_url_root(url, root);
    bool is_arn = ckpt_starts_with(root, "arn:");
    char *separator = is_arn && !strchr(root, '/') ? strrchr(root, ':') : NULL;
    if (separator)
        *separator = '/';
    ckpt_buffer_add_text(&source, is_arn ? "" : "/");
    ckpt_percent_encode(&source, root, "/");
    ckpt_buffer_add_text(&source, is_arn ? "/object/" : "/");
    ckpt_percent_encode(&source, ckpt_url_key(url), "/");
    add_header(request, "x-amz-copy-source", source.data);
    request->exchange->headers.failed |= source.failed;
    ckpt_buffer_free(&source);
}

static void
ask_for_checksum(request_builder *request)
{
    if (ckpt_s3_may_use(request->call, CKPT_HAS_CHECKSUM_MODE))
        offer_header(request, CKPT_HAS_CHECKSUM_MODE, "x-amz-checksum-mode", "ENABLED");
}

static void
build_fetch(request_builder *request)
{
    const ckpt_s3_call *call = request->call;

    request->exchange->reply_limit = request->op->length;
    if (call->uses_crc)
        ask_for_checksum(request);
    if (call->purpose == CKPT_S3_FOR_PARTS)
        ckpt_fields_add(&request->query, "part-number-marker", request->op->cursor);
    if (call->purpose < CKPT_S3_FOR_SESSION)
        return;

    request->on_bucket = true;
    ckpt_fields_add(&request->query, "session", "");
    if (call->purpose == CKPT_S3_FOR_READ_ONLY_SESSION)
        add_header(request, "x-amz-create-session-mode", "ReadOnly");
    else
        add_encryption(request, call->s3->options);
}

static void
build_read(request_builder *request)
{
    const ckpt_op *op = request->op;

    /* A retry resumes after the bytes already received, and pins the ETag that they came from. */
    if (op->part_number && op->received == 0) {
        ckpt_fields_add_u64(&request->query, "partNumber", op->part_number);
        ask_for_checksum(request);
    } else {
        add_range(request, "range", op->offset + ckpt_min(op->received, op->length - 1),
                  op->offset + op->length);
    }
    add_header(request, "if-match", op->if_match ? op->if_match : op->object.etag);
    request->exchange->resumed_at = op->received;
    request->exchange->stream_reply = true;
}

static void
build_list(request_builder *request)
{
    const ckpt_op *op = request->op;
    ckpt_fields *query = &request->query;

    const char *key = ckpt_url_key(op->url);
    char *prefix = strndup(key, ckpt_s3_listed_prefix_length(request->call));

    request->on_bucket = true;
    ckpt_fields_add(query, "prefix", prefix);
    query->failed |= !prefix;
    free(prefix);
    if (op->kind == CKPT_OP_LIST) {
        /* Only for objects: SeaweedFS labels upload keys as encoded but does not encode them. */
        ckpt_fields_add(query, "encoding-type", "url");
        ckpt_fields_add(query, "list-type", "2");
        ckpt_fields_add(query, "delimiter", op->recursive ? NULL : "/");
        ckpt_fields_add(query, "continuation-token", op->cursor);
        if (op->page_size)
            ckpt_fields_add_u64(query, "max-keys", op->page_size);
        if (request->call->asks_restore_status)
            add_header(request, "x-amz-optional-object-attributes", "RestoreStatus");
        return;
    }

    ckpt_fields_add(query, "uploads", "");
    if (op->cursor) {
        /* The cursor is the upload id, a line break and the key. */
        size_t id_length = strcspn(op->cursor, "\n");
        ckpt_buffer id = {0};

        ckpt_buffer_add(&id, op->cursor, id_length);
        ckpt_fields_add(query, "upload-id-marker", id_length ? id.data : NULL);
        ckpt_fields_add(query, "key-marker", op->cursor + id_length + 1);
        query->failed |= id.failed;
        ckpt_buffer_free(&id);
    }
}

static ckpt_buffer *
begin_document(request_builder *request, const char *root)
{
    ckpt_buffer *document = &request->call->document;

    ckpt_buffer_reset(document);
    ckpt_buffer_printf(document, "<%s xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">", root);
    return document;
}

static void
end_document(request_builder *request, const char *root)
{
    ckpt_s3_call *call = request->call;

    ckpt_buffer_printf(&call->document, "</%s>", root);
    call->document_body = ckpt_body_of(call->document.data, call->document.length);
    request->body = &call->document_body;
    request->exchange->method = "POST";
    add_header(request, "content-type", "application/xml");
}

/* A batch delete is XML, so a key that XML cannot represent must be deleted on its own. */
bool
ckpt_s3_can_batch(const char *prefix, const char *name)
{
    return ckpt_xml_can_carry(prefix) && ckpt_xml_can_carry(name);
}

static void
build_batch_delete(request_builder *request)
{
    const ckpt_op *op = request->op;
    ckpt_buffer *document = begin_document(request, "Delete");

    /* Only the full reply tells whether old versions stay, so ask for it until that is known. */
    if (request->call->bucket->capabilities.answers[CKPT_HAS_FREEING_DELETES] != CKPT_UNKNOWN)
        ckpt_buffer_add_text(document, "<Quiet>true</Quiet>");
    for (size_t i = 0; i < op->count; i++) {
        ckpt_buffer_add_text(document, "<Object><Key>");
        ckpt_xml_escape(document, ckpt_url_key(op->url));
        ckpt_xml_escape(document, op->names[i]);
        ckpt_buffer_add_text(document, "</Key></Object>");
    }
    end_document(request, "Delete");
    ckpt_fields_add(&request->query, "delete", "");
    request->on_bucket = true;
}

static void
build_complete(request_builder *request)
{
    const ckpt_op *op = request->op;
    const ckpt_part_receipt *receipts =
        request->call->receipts ? request->call->receipts : op->receipts;
    ckpt_buffer *document = begin_document(request, "CompleteMultipartUpload");

    for (size_t i = 0; i < op->count; i++) {
        ckpt_buffer_printf(document, "<Part><PartNumber>%zu</PartNumber><ETag>", i + 1);
        ckpt_xml_escape(document, receipts[i].etag);
        ckpt_buffer_add_text(document, "</ETag>");
        if (request->call->uses_crc) {
            char crc[CKPT_S3_CRC_SIZE];
            ckpt_s3_encode_crc(receipts[i].crc, crc);
            ckpt_buffer_printf(document, "<ChecksumCRC32C>%s</ChecksumCRC32C>", crc);
        }
        ckpt_buffer_add_text(document, "</Part>");
    }
    end_document(request, "CompleteMultipartUpload");
    add_condition(request);
}

static void
build_operation(request_builder *request)
{
    const ckpt_op *op = request->op;
    ckpt_http_exchange *exchange = request->exchange;

    ckpt_fields_add(&request->query, "uploadId", op->upload_id);
    if (op->part_number && op->upload_id)
        ckpt_fields_add_u64(&request->query, "partNumber", op->part_number);

    switch (op->kind) {
    case CKPT_OP_STAT:
        if (request->call->stat_form == CKPT_S3_STAT_BY_HEAD)
            exchange->method = "HEAD";
        if (op->wants_checksum)
            ask_for_checksum(request);
        exchange->stream_reply = true;
        break;
    case CKPT_OP_FETCH:
        build_fetch(request);
        break;
    case CKPT_OP_READ:
        build_read(request);
        break;
    case CKPT_OP_PUT:
    case CKPT_OP_UPLOAD_PART:
        exchange->method = "PUT";
        if (op->kind == CKPT_OP_PUT)
            describe_new_object(request);
        add_condition(request);
        break;
    case CKPT_OP_COPY:
        exchange->method = "PUT";
        describe_new_object(request);
        add_copy_source(request);
        add_header(request, "x-amz-metadata-directive", "REPLACE");
        add_header(request, "x-amz-copy-source-if-match",
                   request->call->is_unpinned ? NULL : op->source_etag);

        /* Copying the source's tags would take two more permissions. */
        if (ckpt_s3_may_use(request->call, CKPT_HAS_TAGGING_DIRECTIVE))
            offer_header(request, CKPT_HAS_TAGGING_DIRECTIVE, "x-amz-tagging-directive", "REPLACE");
        break;
    case CKPT_OP_LIST:
    case CKPT_OP_UPLOAD_LIST:
        build_list(request);
        break;
    case CKPT_OP_UPLOAD_BEGIN:
        exchange->method = "POST";
        ckpt_fields_add(&request->query, "uploads", "");
        describe_new_object(request);
        if (request->call->uses_crc)
            offer_header(request, CKPT_HAS_MULTIPART_CRC32C, "x-amz-checksum-algorithm", "CRC32C");
        break;
    case CKPT_OP_UPLOAD_COPY:
        exchange->method = "PUT";
        add_copy_source(request);
        add_range(request, "x-amz-copy-source-range", op->offset, op->offset + op->length);
        if (!request->call->is_unpinned)
            add_header(request, "x-amz-copy-source-if-match", op->if_match);
        break;
    case CKPT_OP_UPLOAD_COMPLETE:
        build_complete(request);
        break;
    case CKPT_OP_DELETE:
    case CKPT_OP_UPLOAD_ABORT:
    case CKPT_OP_REMOVE_FOLDERS:
        exchange->method = "DELETE";
        if (op->count > 1)
            build_batch_delete(request);
        break;
    }
}

static ckpt_status
address_and_sign(request_builder *request, ckpt_error **error)
{
    const ckpt_s3_call *call = request->call;
    const ckpt_endpoint *endpoint = &call->s3->settings.endpoint;
    const ckpt_op *op = request->op;
    ckpt_http_exchange *exchange = request->exchange;
    ckpt_buffer host = {0};
    ckpt_buffer path = {0};
    ckpt_buffer query = {0};
    ckpt_status status;

    ckpt_endpoint_locate(endpoint, call->region, call->bucket->name, &host, &path);
    if (!request->on_bucket || path.length == 0)
        ckpt_buffer_add_text(&path, "/");
    if (!request->on_bucket)
        ckpt_percent_encode(&path, ckpt_url_key(op->url), "/");
    if (!request->on_bucket && op->kind == CKPT_OP_DELETE)
        ckpt_percent_encode(&path, op->names[0], "/");
    ckpt_fields_write_query(&request->query, &query);
    add_header(request, "host", host.data);
    add_header(request, "x-amz-request-payer",
               call->s3->options->requester_pays ? "requester" : NULL);

    if (host.failed || path.failed || query.failed || exchange->headers.failed) {
        status = ckpt_no_memory(error);
    } else {
        ckpt_sigv4_request signing = {
            .method = exchange->method,
            .path = path.data,
            .query = ckpt_buffer_text(&query),
            .payload_hash = ckpt_fields_get(&exchange->headers, "x-amz-content-sha256"),
            .region = call->region,
            .service = ckpt_s3_is_directory(call) ? "s3express" : "s3",
            .token_header = ckpt_s3_uses_session(call) ? CKPT_S3_SESSION_HEADER : NULL,
            .time_s = (ckpt_unix_time_us() / 1000 + call->skew_ms) / 1000,
        };
        ckpt_buffer_printf(&exchange->url, "%s://%s%s%s%s", endpoint->secure ? "https" : "http",
                           host.data, path.data, query.length ? "?" : "", signing.query);
        status = call->credentials->access_key_id
                     ? ckpt_sigv4_sign(&signing, call->credentials, &exchange->headers, error)
                     : CKPT_OK;
    }
    ckpt_buffer_free(&host);
    ckpt_buffer_free(&path);
    ckpt_buffer_free(&query);
    return status;
}

/* A proxy may drop these headers, which does no harm unless they are signed. */
static void
add_unsigned_headers(request_builder *request)
{
    if (request->call->stat_form == CKPT_S3_STAT_BY_RANGE)
        add_range(request, "range", 0, 1);

    /* Claims and pointers change, so a cache must not answer for the store. */
    if (request->op->kind <= CKPT_OP_FETCH || request->op->kind == CKPT_OP_LIST)
        add_header(request, "cache-control", "no-cache");
}

ckpt_status
ckpt_s3_prepare(ckpt_http_request *http_request, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)http_request;
    request_builder request = {
        .call = call, .op = call->op, .exchange = exchange, .body = call->op->body};

    if (!call->was_sent)
        ckpt_s3_choose_checksums(call);
    exchange->postponed = ckpt_s3_start_hashing(call);
    if (exchange->postponed)
        return CKPT_OK;
    ckpt_credentials_release(call->credentials);
    call->credentials = NULL;
    ckpt_status status =
        ckpt_s3_uses_session(call)
            ? ckpt_s3_session_get(call, error)
            : ckpt_credential_cache_get(call->s3->credential_cache, &call->credentials, error);
    exchange->postponed = !call->credentials;
    if (exchange->postponed)
        return status;
    ckpt_s3_region(call->s3, call->bucket, call->credentials, call->region);
    call->skew_ms = call->s3->skew_ms;
    call->was_sent = true;
    call->offered = 0;
    ckpt_s3_attempt_of(exchange)->sent_us = ckpt_unix_time_us();

    exchange->method = "GET";
    exchange->reply_limit = XML_REPLY_LIMIT;
    build_operation(&request);

    status = ckpt_buffer_check(&call->document, error);
    if (status == CKPT_OK)
        status = ckpt_s3_attach_body(call, exchange, request.body, error);
    if (status == CKPT_OK)
        status = address_and_sign(&request, error);
    add_unsigned_headers(&request);
    ckpt_fields_clear(&request.query);
    return status;
}
