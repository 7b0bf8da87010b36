/* Turns S3's reply into the results of an operation. */
#include "store/s3/call.h"

#include "base/crc.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* After this many bad replies, assume that the cause is not damage in transit. */
enum { MAX_CORRUPT_REPLIES = 3 };

/* The same for a server that has answered as S3 before. The back-off adds up to a few seconds. */
enum { MAX_MALFORMED_REPLIES = 8 };

/* Reading this much of an unwanted reply is cheaper than a new connection. */
enum { DISCARDED_BYTES = 64 * 1024 };

static const char *
header(const ckpt_http_exchange *exchange, const char *name)
{
    const char *value = ckpt_fields_get(&exchange->reply_headers, name);

    return value ? value : "";
}

static ckpt_status
keep_etag(const char *etag, ckpt_object *object, ckpt_error **error)
{
    if (!ckpt_s3_copy_etag(etag, object->etag))
        return ckpt_fail(error, CKPT_REJECTED,
                         "the reply has no usable ETag; is the endpoint an S3 server?");
    return CKPT_OK;
}

static bool
is_archived(const ckpt_http_exchange *exchange)
{
    bool is_in_archive = ckpt_s3_is_archive_class(header(exchange, "x-amz-storage-class")) ||
                         *header(exchange, "x-amz-archive-status");

    /* A GET that succeeds has just read the object. */
    return is_in_archive && strcmp(exchange->method, "HEAD") == 0 &&
           !strstr(header(exchange, "x-amz-restore"), "ongoing-request=\"false\"");
}

/* rclone answers a ranged read with 200, so there the length of the body has to tell. */
static bool
is_partial(const ckpt_http_exchange *exchange)
{
    const char *total = strchr(header(exchange, "content-range"), '/');

    return exchange->status == 206 ||
           (total && strcmp(total + 1, header(exchange, "content-length")) != 0 &&
            *header(exchange, "content-length"));
}

/* Reads what the headers say of the object, and where in it the body starts. */
static ckpt_status
describe_object(const ckpt_http_exchange *exchange, ckpt_object *object, uint64_t *first,
                ckpt_error **error)
{
    const char *range = header(exchange, "content-range");
    const char *total = strchr(range, '/');
    bool sized = is_partial(exchange)
                     ? ckpt_starts_with(range, "bytes ") && ckpt_scan_u64(range + 6, first) &&
                           total && ckpt_parse_u64(total + 1, &object->size)
                     : ckpt_parse_u64(header(exchange, "content-length"), &object->size);

    /* A gateway may send a reply in chunks, and so without its length. */
    if (!sized && (exchange->stream_reply || exchange->status != 200))
        return ckpt_fail(error, CKPT_REJECTED, "the reply does not give the object's size");
    if (!sized)
        object->size = exchange->reply.length;
    object->time_us = ckpt_http_header_time_us(exchange, "last-modified");
    object->is_archived = is_archived(exchange);
    ckpt_text_copy(object->labels.token, CKPT_TOKEN_SIZE, header(exchange, CKPT_S3_TOKEN_HEADER));
    ckpt_text_copy(object->labels.manifest, CKPT_TOKEN_SIZE,
                   header(exchange, CKPT_S3_MANIFEST_HEADER));
    return keep_etag(header(exchange, "etag"), object, error);
}

/* The first reply's will do, since a read is pinned to one version. */
static ckpt_status
keep_sums(ckpt_op *op, const ckpt_http_exchange *exchange, ckpt_error **error)
{
    if (op->wants_sums && op->data.length == 0)
        ckpt_buffer_add_text(&op->data, header(exchange, CKPT_S3_SUMS_HEADER));
    return ckpt_buffer_check(&op->data, error);
}

/* A whole object's checksum would be taken for the part's. */
static ckpt_status
check_part(const ckpt_op *op, const ckpt_http_exchange *exchange, ckpt_object *object,
           ckpt_error **error)
{
    char range[64];

    (void)snprintf(range, sizeof range, "bytes %" PRIu64 "-%" PRIu64 "/", op->offset,
                   op->offset + op->length - 1);
    if (!ckpt_starts_with(header(exchange, "content-range"), range))
        return ckpt_fail(error, CKPT_UNSUPPORTED, "its parts are not where they were written");
    if (strcmp(header(exchange, "x-amz-checksum-type"), "FULL_OBJECT") != 0)
        ckpt_text_copy(object->checksum, sizeof object->checksum,
                       header(exchange, CKPT_S3_CRC_HEADER));
    return CKPT_OK;
}

static ckpt_status
begin_receiving(ckpt_op *op, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_s3_attempt *attempt = ckpt_s3_attempt_of(exchange);
    const char *pinned = op->if_match ? op->if_match : op->object.etag;
    ckpt_object object = {0};

    if (attempt->receiving)
        return CKPT_OK;
    attempt->receiving = true;

    ckpt_status status = describe_object(exchange, &object, &attempt->reply_position, error);
    if (status != CKPT_OK)
        return status;
    if (*pinned && strcmp(pinned, object.etag) != 0)
        return ckpt_fail(error, CKPT_CONFLICT, "it was replaced while it was being read");
    memcpy(object.checksum, op->object.checksum, sizeof object.checksum);
    if (op->part_number && exchange->resumed_at == 0 &&
        (status = check_part(op, exchange, &object, error)) != CKPT_OK)
        return status;
    if (attempt->reply_position > op->offset + op->received)
        return ckpt_fail(error, CKPT_REJECTED, "the reply has another range than was asked for");
    op->object = object;
    return keep_sums(op, exchange, error);
}

/* Passes on only the bytes that are new and wanted: a server may send more than the range. */
ckpt_status
ckpt_s3_receive(ckpt_http_request *request, ckpt_http_exchange *exchange, const char *data,
                size_t size, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    ckpt_s3_attempt *attempt = ckpt_s3_attempt_of(exchange);
    ckpt_op *op = call->op;
    bool is_read = op->kind == CKPT_OP_READ;
    ckpt_status status = is_read ? begin_receiving(op, exchange, error) : CKPT_OK;
    uint64_t start = attempt->reply_position;
    uint64_t first = op->offset + op->received;
    uint64_t wanted_end = is_read ? op->offset + op->length : 0;
    uint64_t end = ckpt_min(start + size, wanted_end);

    if (status != CKPT_OK || first >= end) {
        attempt->reply_position += size;
        exchange->is_satisfied = start > wanted_end + DISCARDED_BYTES;
        return status;
    }
    data += first - start;
    status = op->consume_blocks ? ckpt_s3_write_behind(call, exchange, data, end - first, error)
                                : op->consume(op->context, op->received, data, end - first, error);
    if (exchange->deferred)
        return status;
    attempt->reply_position += size;
    op->received += end - first;
    call->s3->observer->bytes_received += end - first;
    return status;
}

static ckpt_http_verdict
accept_read(ckpt_op *op, ckpt_http_exchange *exchange, ckpt_error **error)
{
    if (begin_receiving(op, exchange, error) != CKPT_OK ||
        op->offset + op->received >= ckpt_min(op->offset + op->length, op->object.size))
        return CKPT_HTTP_FINAL;
    ckpt_error_set(error, CKPT_UNREACHABLE, "the reply was cut short");
    return CKPT_HTTP_RETRY;
}

static ckpt_http_verdict
accept_fetch(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_op *op = call->op;
    const char *stored_crc = header(exchange, CKPT_S3_CRC_HEADER);
    char crc[CKPT_S3_CRC_SIZE];

    if (call->purpose < CKPT_S3_FOR_PARTS &&
        describe_object(exchange, &op->object, &(uint64_t){0}, error) != CKPT_OK)
        return CKPT_HTTP_FINAL;

    /* A multipart object's checksum is over those of its parts. It ends in "-COUNT" on AWS, and so
     * does the ETag, except in a directory bucket. */
    bool is_composite = strchr(stored_crc, '-') || strchr(op->object.etag, '-');
    ckpt_s3_encode_crc(ckpt_crc(0, exchange->reply.data, exchange->reply.length), crc);
    if (*stored_crc && !is_composite && strcmp(stored_crc, crc) != 0) {
        ckpt_error_set(error, CKPT_DAMAGED, "its bytes do not match the store's checksum");
        return ++call->corrupt_replies < MAX_CORRUPT_REPLIES ? CKPT_HTTP_RETRY : CKPT_HTTP_FINAL;
    }
    call->s3->observer->bytes_received += exchange->reply.length;
    op->data = exchange->reply;
    exchange->reply = (ckpt_buffer){0};
    return CKPT_HTTP_FINAL;
}

/* Some gateways leave the length out of the reply to a HEAD. That to a range always has it. */
static ckpt_http_verdict
accept_stat(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_object *object = &call->op->object;

    /* This GET follows a 416, so its body is empty unless the object has just been replaced. */
    if (call->stat_form == CKPT_S3_STAT_BY_GET && ckpt_s3_attempt_of(exchange)->reply_position == 0)
        exchange->stream_reply = false;
    if (describe_object(exchange, object, &(uint64_t){0}, error) == CKPT_OK) {
        if (call->op->wants_checksum && !is_partial(exchange))
            ckpt_text_copy(object->checksum, sizeof object->checksum,
                           header(exchange, CKPT_S3_CRC_HEADER));
        keep_sums(call->op, exchange, error);
        return CKPT_HTTP_FINAL;
    }
    if (call->stat_form != CKPT_S3_STAT_BY_HEAD)
        return CKPT_HTTP_FINAL;
    call->stat_form = CKPT_S3_STAT_BY_RANGE;
    return CKPT_HTTP_AGAIN;
}

/* Intelligent-Tiering archives nothing that was written or read in the last 90 days. */
static void
rule_out_young_objects(ckpt_listing *listing)
{
    const int64_t least_age_us = INT64_C(89) * 24 * 3600 * 1000000;

    for (size_t i = 0; listing->store_time_us && i < listing->entries.count; i++) {
        ckpt_entry *entry = &listing->entries.items[i];

        entry->may_be_archived &= entry->time_us <= listing->store_time_us - least_age_us;
    }
}

/*
 * A listing says which archived objects have been restored only if it is asked to. Not every store
 * knows the header for that, so it is sent only for a page that has such objects.
 */
static bool
needs_restore_status(const ckpt_s3_call *call, const ckpt_listing *page)
{
    for (size_t i = 0; !call->asks_restore_status && i < page->entries.count; i++) {
        if (page->entries.items[i].is_archived)
            return call->op->kind == CKPT_OP_LIST;
    }
    return false;
}

/* Cuts `prefix` from each name, and drops the entries that lack it. */
static void
strip_prefix(ckpt_listing *listing, const char *prefix)
{
    size_t length = strlen(prefix);
    size_t kept = 0;

    for (size_t i = 0; i < listing->entries.count; i++) {
        ckpt_entry entry = listing->entries.items[i];

        if (ckpt_starts_with(entry.name, prefix)) {
            memmove(entry.name, entry.name + length, strlen(entry.name + length) + 1);
            listing->entries.items[kept++] = entry;
        } else {
            free(entry.name);
            free(entry.upload_id);
        }
    }
    listing->entries.count = kept;
}

static ckpt_status
accept_listing(ckpt_s3_call *call, ckpt_s3_document *document, const ckpt_http_exchange *exchange,
               ckpt_error **error)
{
    ckpt_op *op = call->op;
    const char *prefix = ckpt_url_key(op->url);
    size_t length = ckpt_s3_listed_prefix_length(call);

    for (size_t i = 0; i < document->listing.entries.count; i++) {
        const char *key = document->listing.entries.items[i].name;
        const char *upload_id = document->listing.entries.items[i].upload_id;

        /* Aborting an upload with no id would send a plain DELETE, which deletes the object. */
        if (op->kind == CKPT_OP_UPLOAD_LIST && (!upload_id || !*upload_id))
            return ckpt_fail(error, CKPT_DAMAGED, "the reply lists an upload without its id");
        if (strncmp(key, prefix, length) != 0)
            return ckpt_fail(error, CKPT_DAMAGED, "the reply lists '%s', outside the prefix", key);
    }
    if (op->kind == CKPT_OP_UPLOAD_LIST && document->next_cursor &&
        !strchr(document->next_cursor, '\n'))
        return ckpt_fail(error, CKPT_DAMAGED, "the reply has a malformed marker");

    strip_prefix(&document->listing, prefix);
    op->listing = document->listing;
    op->listing.store_time_us = ckpt_http_header_time_us(exchange, "date");
    rule_out_young_objects(&op->listing);
    op->next_cursor = document->next_cursor;
    document->listing = (ckpt_listing){0};
    document->next_cursor = NULL;
    return CKPT_OK;
}

static ckpt_status
accept_document(ckpt_s3_call *call, ckpt_s3_document *document, const ckpt_http_exchange *exchange,
                ckpt_error **error)
{
    ckpt_op *op = call->op;

    if (call->is_unpinned)
        call->question = CKPT_S3_ASK_SOURCE;
    switch (op->kind) {
    case CKPT_OP_LIST:
    case CKPT_OP_UPLOAD_LIST:
        return accept_listing(call, document, exchange, error);
    case CKPT_OP_UPLOAD_BEGIN:
        if (!document->upload_id || !*document->upload_id)
            return ckpt_fail(error, CKPT_DAMAGED, "the reply has no upload id");
        op->upload_has_crc = call->uses_crc;
        ckpt_buffer_add_text(&op->data, document->upload_id);
        return ckpt_buffer_check(&op->data, error);
    case CKPT_OP_DELETE:
        ckpt_s3_learn(call, CKPT_HAS_FREEING_DELETES, !document->has_delete_marker);
        return CKPT_OK;
    case CKPT_OP_UPLOAD_COPY:
        return keep_etag(document->etag, &op->object, error);
    default:
        if (document->etag && document->etag[strspn(document->etag, "\"")])
            return keep_etag(document->etag, &op->object, error);

        /* State is never written again, so its ETag is not worth a request. */
        ckpt_text_copy(op->object.etag, CKPT_ETAG_SIZE, CKPT_S3_UNKNOWN_ETAG);
        if (!op->is_state && !call->is_unpinned)
            call->question = CKPT_S3_ASK_ETAG;
        return CKPT_OK;
    }
}

/* The outermost element of the operation's successful reply, or NULL if that has no XML. */
static const char *
expected_root(const ckpt_op *op)
{
    switch (op->kind) {
    case CKPT_OP_LIST:
        return "ListBucketResult";
    case CKPT_OP_UPLOAD_LIST:
        return "ListMultipartUploadsResult";
    case CKPT_OP_UPLOAD_BEGIN:
        return "InitiateMultipartUploadResult";
    case CKPT_OP_UPLOAD_COMPLETE:
        return "CompleteMultipartUploadResult";
    case CKPT_OP_COPY:
        return "CopyObjectResult";
    case CKPT_OP_UPLOAD_COPY:
        return "CopyPartResult";
    case CKPT_OP_DELETE:
        return op->count > 1 ? "DeleteResult" : NULL;
    default:
        return NULL;
    }
}

static bool
has_expected_root(const ckpt_op *op, const ckpt_s3_document *document)
{
    const char *root = expected_root(op);

    /* rclone leaves "Result" off this one. */
    if (op->kind == CKPT_OP_UPLOAD_BEGIN && strcmp(document->root, "InitiateMultipartUpload") == 0)
        return true;
    return root && strcmp(document->root, root) == 0;
}

/* S3 sends "200 OK" before slow work ends, so success also needs a complete result document. */
static ckpt_http_verdict
classify_document(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_s3_document document = {0};
    ckpt_http_verdict verdict = CKPT_HTTP_FINAL;
    ckpt_status status = ckpt_s3_document_parse(ckpt_buffer_text(&exchange->reply),
                                                exchange->reply.length, &document, error);

    if (status == CKPT_NO_MEMORY)
        goto out;
    if (exchange->status / 100 != 2 || (status == CKPT_OK && document.code)) {
        if (status != CKPT_OK)
            ckpt_s3_document_clear(&document);
        ckpt_error_clear(error);
        verdict = ckpt_s3_classify_failure(call, exchange, &document, error);
        goto out;
    }

    if (status == CKPT_OK && !has_expected_root(call->op, &document))
        status = ckpt_fail(error, CKPT_DAMAGED, "the reply is a <%s>", document.root);
    if (status == CKPT_OK && needs_restore_status(call, &document.listing)) {
        call->asks_restore_status = true;
        verdict = CKPT_HTTP_AGAIN;
        goto out;
    }
    if (status == CKPT_OK)
        status = accept_document(call, &document, exchange, error);
    if (status == CKPT_DAMAGED) {
        bool plausible =
            ++call->corrupt_replies <
            (call->bucket->exists ? (unsigned)MAX_MALFORMED_REPLIES : MAX_CORRUPT_REPLIES);
        ckpt_error_wrap(error, CKPT_REJECTED, "the endpoint does not answer as S3 does");
        verdict = plausible ? CKPT_HTTP_RETRY : CKPT_HTTP_FINAL;
    }
out:
    ckpt_s3_document_clear(&document);
    return verdict;
}

static ckpt_http_verdict
classify_success(ckpt_s3_call *call, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_op *op = call->op;

    switch (op->kind) {
    case CKPT_OP_READ:
        return accept_read(op, exchange, error);
    case CKPT_OP_FETCH:
        return accept_fetch(call, exchange, error);
    case CKPT_OP_STAT:
        return accept_stat(call, exchange, error);
    case CKPT_OP_UPLOAD_COPY:
        if (exchange->reply.length > 0 || !*header(exchange, "etag"))
            break;
        ckpt_s3_learn(call, CKPT_HAS_PART_COPY, false);
        ckpt_error_set(error, CKPT_UNSUPPORTED, "the store took the copy for an empty part");
        return CKPT_HTTP_FINAL;
    default:
        break;
    }
    if (expected_root(op) || memmem(ckpt_buffer_text(&exchange->reply), exchange->reply.length,
                                    "<Error>", strlen("<Error>")))
        return classify_document(call, exchange, error);
    if (!op->body)
        return CKPT_HTTP_FINAL;
    if (keep_etag(header(exchange, "etag"), &op->object, error) == CKPT_OK)
        return ckpt_s3_confirm_upload(call, exchange, error);
    call->request.in_doubt = true;
    return CKPT_HTTP_FINAL;
}

ckpt_http_verdict
ckpt_s3_classify(ckpt_http_request *request, ckpt_http_exchange *exchange, ckpt_error **error)
{
    ckpt_s3_call *call = (ckpt_s3_call *)request;
    bool success = exchange->status / 100 == 2;

    ckpt_http_verdict verdict = success ? classify_success(call, exchange, error)
                                        : classify_document(call, exchange, error);

    ckpt_s3_read_date(call->s3, exchange);
    if (success && !*error)
        call->bucket->exists = true;
    if (verdict == CKPT_HTTP_FINAL &&
        (!*error || (*error)->status == CKPT_NOT_FOUND || exchange->status == 412)) {
        call->bucket->accepted_keys = (uintptr_t)call->credentials;
        ckpt_s3_learn_from_answer(call, exchange);
    }
    return verdict;
}
