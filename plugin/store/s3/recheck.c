/*
 * Some refusals of a read or a copy do not show what became of its source. SeaweedFS answers
 *
 *   - 412 to a pinned read of an object that is gone,
 *   - 400 InvalidArgument to a copy of one, and
 *   - 412 to a pinned copy of an unchanged object, for most that were uploaded in parts.
 *
 * ("Pinned" means conditional on an ETag.) After one of these, the call probes the source with a
 * GET of its first byte. If the source is missing, the call fails as not found. If it has the
 * pinned ETag, the copy is made without the pin and confirmed by a second probe. Otherwise the
 * request is sent again, and that answer is final.
 */
#include "store/s3/call.h"

#include <string.h>

bool
ckpt_s3_is_probing(const ckpt_s3_call *call)
{
    return call->recheck == CKPT_S3_PROBING || call->recheck == CKPT_S3_CONFIRMING;
}

static ckpt_http_verdict
enter_stage(ckpt_s3_call *call, ckpt_s3_recheck stage)
{
    call->recheck = stage;
    return CKPT_HTTP_AGAIN;
}

ckpt_http_verdict
ckpt_s3_recheck_refusal(ckpt_s3_call *call, const char *code, ckpt_status status)
{
    ckpt_op_kind kind = call->op->kind;
    bool pinned = kind == CKPT_OP_READ || kind == CKPT_OP_UPLOAD_COPY;
    bool copies = kind == CKPT_OP_COPY || kind == CKPT_OP_UPLOAD_COPY;
    bool unclear = (pinned && status == CKPT_CONFLICT) ||
                   (copies && code && strcmp(code, "InvalidArgument") == 0);

    if (call->recheck == CKPT_S3_NO_RECHECK && unclear)
        return enter_stage(call, CKPT_S3_PROBING);
    if (ckpt_s3_is_probing(call) && status != CKPT_NOT_FOUND)
        return enter_stage(call, CKPT_S3_REPEATING);
    return CKPT_HTTP_FINAL;
}

ckpt_http_verdict
ckpt_s3_recheck_source(ckpt_s3_call *call, const char *etag)
{
    const ckpt_op *op = call->op;

    if (op->kind != CKPT_OP_UPLOAD_COPY || !op->if_match || strcmp(op->if_match, etag) != 0)
        return enter_stage(call, CKPT_S3_REPEATING);
    return call->recheck == CKPT_S3_PROBING ? enter_stage(call, CKPT_S3_UNPINNED) : CKPT_HTTP_FINAL;
}
