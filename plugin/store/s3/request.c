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

static void
add_range(request_builder *request, const char *name, uint64_t first, uint64_t end)
{
    char range[64];

    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, first, end - 1);
    add_header(request, name, range);
}

static void
add_condition(request_builder *request)
{
    const ckpt_op *op = request->op;

    /* With single_writer, omit conditions: a store that lacks them may reject the headers. */
    if (request->call->s3->options->single_writer)
        return;

    /* Our first write met the condition. Its repair may replace only what that write made. */
    if (op->may_be_damaged && (op->if_absent || op->if_match)) {
        add_header(request, "if-match", op->object.etag);
        return;
    }
    add_header(request, "if-none-match", op->if_absent ? "*" : NULL);
    add_header(request, "if-match", op->if_match);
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
    add_header(request, "x-amz-acl", options->acl);

    if (labels) {
        add_header(request, CKPT_S3_TOKEN_HEADER, labels->token);
        add_header(request, CKPT_S3_MANIFEST_HEADER, labels->manifest);
    }
}

static void
add_copy_source(request_builder *request)
{
    ckpt_buffer source = {0};

    ckpt_buffer_add_text(&source, "/");
    ckpt_percent_encode(&source, ckpt_url_place(request->op->source), "/");
    add_header(request, "x-amz-copy-source", source.data);
    request->exchange->headers.failed |= source.failed;
    ckpt_buffer_free(&source);
}

static void
build_read(request_builder *request)
{
    const ckpt_op *op = request->op;

    /* A retry resumes after the bytes already received, and pins the ETag that they came from. */
    add_range(request, "range", op->offset + ckpt_min(op->received, op->length - 1),
              op->offset + op->length);
    add_header(request, "if-match", op->if_match ? op->if_match : op->object.etag);
    request->exchange->resumed_at = op->received;
    request->exchange->stream_reply = true;
}

static void
build_list(request_builder *request)
{
    const ckpt_op *op = request->op;
    ckpt_fields *query = &request->query;

    request->on_bucket = true;
    ckpt_fields_add(query, "prefix", ckpt_url_key(op->url));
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
        ckpt_fields_add(query, "upload-id-marker", id.data);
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
    ckpt_buffer *document = begin_document(request, "CompleteMultipartUpload");

    for (size_t i = 0; i < op->count; i++) {
        ckpt_buffer_printf(document, "<Part><PartNumber>%zu</PartNumber><ETag>", i + 1);
        ckpt_xml_escape(document, op->receipts[i].etag);
        ckpt_buffer_add_text(document, "</ETag>");
        if (request->call->uses_crc) {
            char crc[CKPT_S3_CRC_SIZE];
            ckpt_s3_encode_crc(op->receipts[i].crc, crc);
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
    if (op->part_number)
        ckpt_fields_add_u64(&request->query, "partNumber", op->part_number);

    switch (op->kind) {
    case CKPT_OP_STAT:
        if (request->call->stat_switches == 1)
            add_range(request, "range", 0, 1);
        else
            exchange->method = "HEAD";
        break;
    case CKPT_OP_FETCH:
        exchange->reply_limit = op->length;
        add_header(request, "x-amz-checksum-mode", request->call->uses_crc ? "ENABLED" : NULL);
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
        break;
    case CKPT_OP_LIST:
    case CKPT_OP_UPLOAD_LIST:
        build_list(request);
        break;
    case CKPT_OP_UPLOAD_BEGIN:
        exchange->method = "POST";
        ckpt_fields_add(&request->query, "uploads", "");
        describe_new_object(request);
        add_header(request, "x-amz-checksum-algorithm", request->call->uses_crc ? "CRC32C" : NULL);
        break;
    case CKPT_OP_UPLOAD_COPY:
        exchange->method = "PUT";
        add_copy_source(request);
        add_range(request, "x-amz-copy-source-range", op->offset, op->offset + op->length);
        if (request->call->recheck != CKPT_S3_UNPINNED)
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
    const char *url = ckpt_s3_is_probing(request->call) && op->source ? op->source : op->url;
    char bucket[CKPT_ROOT_SIZE];

    ckpt_url_root(url, bucket);
    ckpt_endpoint_locate(endpoint, call->region, bucket, &host, &path);
    if (!request->on_bucket || path.length == 0)
        ckpt_buffer_add_text(&path, "/");
    if (!request->on_bucket)
        ckpt_percent_encode(&path, ckpt_url_key(url), "/");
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
            .service = "s3",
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

ckpt_status
ckpt_s3_prepare(ckpt_http_request *http_request, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)http_request;
    request_builder request = {
        .call = call, .op = call->op, .exchange = exchange, .body = call->op->body};

    if (!call->was_sent)
        ckpt_s3_choose_checksums(call);
    exchange->postponed = ckpt_s3_start_md5(call);
    if (exchange->postponed)
        return CKPT_OK;
    ckpt_credentials_release(call->credentials);
    ckpt_status status =
        ckpt_credential_cache_get(call->s3->credential_cache, &call->credentials, error);
    exchange->postponed = !call->credentials;
    if (exchange->postponed)
        return status;
    ckpt_s3_region(call->s3, call->bucket, call->credentials, call->region);
    call->skew_ms = call->s3->skew_ms;
    call->was_sent = true;
    ckpt_s3_attempt_of(exchange)->sent_us = ckpt_unix_time_us();

    exchange->method = "GET";
    exchange->reply_limit = XML_REPLY_LIMIT;
    if (ckpt_s3_is_probing(call))
        add_range(&request, "range", 0, 1);
    else
        build_operation(&request);

    status = ckpt_buffer_check(&call->document, error);
    if (status == CKPT_OK)
        status = ckpt_s3_attach_body(call, exchange, request.body, error);
    if (status == CKPT_OK)
        status = address_and_sign(&request, error);
    ckpt_fields_clear(&request.query);
    return status;
}
