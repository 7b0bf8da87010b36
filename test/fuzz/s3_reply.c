/*
 * The input is a whole reply: a line with a letter for the kind of operation and the HTTP status,
 * then headers, an empty line and the body. Success and "not found" must be reported only if the
 * reply says so, and a read must deliver the requested bytes once each and in order.
 */
#include "support/fuzz.h"

#include "store/s3/call.h"

enum { KINDS = CKPT_OP_UPLOAD_LIST + 1, READ_OFFSET = 4, READ_LENGTH = 12, PIECE = 5 };

static ckpt_status
consume(void *next, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    char copy[READ_LENGTH];

    (void)error;
    REQUIRE(position == *(uint64_t *)next && size <= READ_LENGTH - position);
    memcpy(copy, data, size);
    *(uint64_t *)next += size;
    return CKPT_OK;
}

/* Parses the status and the headers. Returns the offset of the body. */
static size_t
read_head(const ckpt_buffer *input, ckpt_http_exchange *exchange)
{
    const char *at = input->data;

    exchange->status = 200 + (long)((strtoul(at + 1, NULL, 10) - 200) % 400);
    for (const char *end; *at != '\n' && (end = strchr(at, '\n')); at = end + 1)
        ckpt_fields_add_line(&exchange->reply_headers, at, (size_t)(end + 1 - at));
    return (size_t)(at - input->data) + (*at == '\n');
}

static ckpt_http_verdict
deliver(ckpt_s3_call *call, ckpt_http_exchange *exchange, const char *body, size_t size,
        ckpt_error **error)
{
    if (call->op->kind != CKPT_OP_READ || exchange->status / 100 != 2) {
        exchange->reply = fuzz_copy(body, size);
        size = 0;
    }
    for (size_t at = 0; at < size && !*error; at += PIECE)
        ckpt_s3_receive(&call->request, exchange, body + at, ckpt_min(PIECE, size - at), error);
    return *error ? CKPT_HTTP_FINAL : ckpt_s3_classify(&call->request, exchange, error);
}

static void
require_true_success(const ckpt_op *op, long status)
{
    bool absence_is_fine = op->kind == CKPT_OP_DELETE || op->kind == CKPT_OP_UPLOAD_ABORT ||
                           op->kind == CKPT_OP_UPLOAD_LIST;

    REQUIRE(status / 100 == 2 || absence_is_fine || (op->kind == CKPT_OP_READ && status == 416));
    if (op->body || op->kind <= CKPT_OP_FETCH || op->kind == CKPT_OP_UPLOAD_COMPLETE)
        REQUIRE(*op->object.etag && ckpt_text_is_printable(op->object.etag));
    if (op->kind == CKPT_OP_READ && op->object.size >= READ_OFFSET + READ_LENGTH)
        REQUIRE(op->received == READ_LENGTH);
    if (op->kind == CKPT_OP_UPLOAD_BEGIN)
        REQUIRE(op->data.length > 0);
    if (op->kind == CKPT_OP_UPLOAD_LIST && op->next_cursor)
        REQUIRE(strchr(op->next_cursor, '\n'));
    for (size_t i = 0; op->kind == CKPT_OP_UPLOAD_LIST && i < op->listing.entries.count; i++)
        REQUIRE(op->listing.entries.items[i].upload_id);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    ckpt_buffer input = fuzz_copy(data, size);
    uint64_t next_position = 0;
    ckpt_body body = ckpt_body_of(NULL, 0);
    ckpt_op op = {
        .kind = (ckpt_op_kind)((uint8_t)(data[0] - 'a') % KINDS),
        .url = "s3://bucket/job/",
        .source = "s3://bucket/source",
        .offset = READ_OFFSET,
        .length = READ_LENGTH,
        .consume = consume,
        .context = &next_position,
        .count = 2,
    };
    ckpt_s3 s3 = {.options = &(ckpt_options){0}, .observer = &(ckpt_observer){0}};
    ckpt_s3_call call = {.s3 = &s3, .bucket = &(ckpt_s3_bucket){0}, .op = &op};
    ckpt_http_exchange exchange = {.method = op.kind == CKPT_OP_STAT ? "HEAD" : "GET"};
    size_t body_at = read_head(&input, &exchange);
    ckpt_error *error = NULL;

    op.body = op.kind == CKPT_OP_PUT || op.kind == CKPT_OP_UPLOAD_PART ? &body : NULL;
    ckpt_http_verdict verdict =
        deliver(&call, &exchange, input.data + body_at, size - body_at, &error);
    ckpt_status status = error ? error->status : CKPT_OK;

    REQUIRE(op.received == next_position);
    REQUIRE(status != CKPT_NOT_FOUND || (exchange.status != 403 && op.kind != CKPT_OP_LIST));
    if (fuzz_succeeded(status, &error) && verdict != CKPT_HTTP_AGAIN) {
        REQUIRE(verdict == CKPT_HTTP_FINAL);
        require_true_success(&op, exchange.status);
    }
    ckpt_op_clear(&op);
    ckpt_fields_clear(&exchange.reply_headers);
    ckpt_buffer_free(&exchange.reply);
    ckpt_buffer_free(&input);
    return 0;
}
