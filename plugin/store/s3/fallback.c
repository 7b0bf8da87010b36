/*
 * Learns a bucket's capabilities from its replies.
 *
 * Stores do not agree on how to refuse a header that they lack: Ceph blames the body's hash, and
 * Google the signature. So after any refusal that may mean this, a call withholds one of the
 * optional features that it offered, and is sent again. The bucket lacks that feature only if the
 * store then accepts the request.
 */
#include "store/s3/call.h"

#include "base/text.h"

#include <string.h>

void
ckpt_s3_learn(const ckpt_s3_call *call, ckpt_capability capability, bool has)
{
    if (ckpt_capability_learn(&call->bucket->capabilities, capability, has) && !has)
        ckpt_log(call->s3->observer, CKPT_LOG_INFO, "the bucket %s lacks the ability %s",
                 call->bucket->name, ckpt_capability_name(capability));
}

bool
ckpt_s3_withhold_feature(ckpt_s3_call *call)
{
    for (ckpt_capability each = 0; each <= CKPT_HAS_TAGGING_DIRECTIVE; each++) {
        if ((call->offered & ~call->withheld & 1U << each) && !ckpt_s3_has(call, each)) {
            call->withheld |= 1U << each;

            return true;
        }
    }
    return false;
}

/* The capability that the operation needs, or CKPT_CAPABILITY_COUNT if every store has it. */
static ckpt_capability
needed_by(const ckpt_op *op)
{
    switch (op->kind) {
    case CKPT_OP_COPY:
        return ckpt_url_same_root(op->source, op->url) ? CKPT_HAS_COPY
                                                       : CKPT_HAS_COPY_BETWEEN_BUCKETS;
    case CKPT_OP_UPLOAD_COPY:
        return CKPT_HAS_PART_COPY;
    case CKPT_OP_UPLOAD_LIST:
        return CKPT_HAS_UPLOAD_LISTING;
    case CKPT_OP_DELETE:
        return op->count > 1 ? CKPT_HAS_BATCH_DELETE : CKPT_CAPABILITY_COUNT;
    default:
        return CKPT_CAPABILITY_COUNT;
    }
}

bool
ckpt_s3_lacks_operation(const ckpt_s3_call *call, long http_status, const char *code)
{
    ckpt_capability needed = needed_by(call->op);

    if (needed == CKPT_CAPABILITY_COUNT ||
        (http_status != 400 && http_status != 405 && http_status != 501))
        return false;

    /* A 400 has other causes too. Only between buckets can a copy that has worked be refused. */
    if (http_status == 400 &&
        ((ckpt_s3_has(call, needed) && needed != CKPT_HAS_COPY_BETWEEN_BUCKETS) ||
         ckpt_starts_with(code, "KMS.") || strstr(code, "Token") || strstr(code, "Authorization")))
        return false;
    ckpt_s3_learn(call, needed, false);
    return true;
}

static void
learn_from_headers(const ckpt_s3_call *call, const ckpt_fields *headers)
{
    const char *encryption = ckpt_fields_get(headers, "x-amz-server-side-encryption");
    const char *version = ckpt_fields_get(headers, "x-amz-version-id");

    if (encryption && ckpt_starts_with(encryption, "aws:kms"))
        ckpt_s3_learn(call, CKPT_HAS_STABLE_ETAGS, false);

    /* Garage names a version in the reply to every write, yet keeps none. */
    if (call->op->kind == CKPT_OP_DELETE && version && strcmp(version, "null") != 0 &&
        ckpt_fields_get(headers, "x-amz-delete-marker"))
        ckpt_s3_learn(call, CKPT_HAS_FREEING_DELETES, false);
}

void
ckpt_s3_learn_from_answer(const ckpt_s3_call *call, const ckpt_http_exchange *exchange)
{
    /* These need more than a 200: an upload's checksum counts only if it is echoed. */
    const unsigned checksums = 1U << CKPT_HAS_TRAILERS | 1U << CKPT_HAS_CRC32C;
    bool succeeded = exchange->status / 100 == 2;
    unsigned present = succeeded ? call->offered & ~checksums : 0;
    unsigned absent = call->withheld & (succeeded ? ~0U : ~(1U << CKPT_HAS_QUOTED_IF_MATCH));

    /* A store may accept anything else only because it ignores the condition. */
    if (call->op->kind != CKPT_OP_PUT || call->op->is_probe)
        present &= ~(1U << CKPT_HAS_QUOTED_IF_MATCH);
    for (ckpt_capability each = 0; (present | absent) >> each; each++) {
        if ((present | absent) & 1U << each)
            ckpt_s3_learn(call, each, !(absent & 1U << each));
    }
    if (succeeded && needed_by(call->op) != CKPT_CAPABILITY_COUNT)
        ckpt_s3_learn(call, needed_by(call->op), true);
    if (succeeded)
        learn_from_headers(call, &exchange->reply_headers);
}
