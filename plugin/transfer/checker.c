#include "transfer/checker.h"

#include <arpa/inet.h>
#include <string.h>

void
ckpt_checker_learn(ckpt_checker *checker, const ckpt_op *op)
{
    checker->is_known = true;
    checker->size = op->object.size;
    checker->part.length = 0;
    (void)ckpt_sums_parse(ckpt_buffer_text(&op->data), &checker->label);
    if (checker->label.part_bytes % CKPT_BLOCK_BYTES != 0)
        checker->label.part_bytes = 0;
}

/* The sums that cover the byte at `position`, or NULL. *origin gets where they start. */
static const ckpt_sums *
sums_at(const ckpt_checker *checker, uint64_t position, uint64_t *origin)
{
    bool is_in_part =
        position >= checker->part_start && position - checker->part_start < checker->part.length;

    *origin = is_in_part ? checker->part_start : 0;
    return is_in_part ? &checker->part : position < checker->label.length ? &checker->label : NULL;
}

ckpt_fetch_plan
ckpt_checker_plan(const ckpt_checker *checker, uint64_t start, uint64_t length, bool is_random)
{
    uint64_t part_bytes = checker->label.part_bytes;
    uint64_t origin;
    const ckpt_sums *sums = sums_at(checker, start, &origin);

    if (sums) {
        uint64_t block = ckpt_sums_block(sums);
        uint64_t first = start - (start - origin) % block;
        uint64_t end = ckpt_min(ckpt_pieces(start + length - origin, block) * block, sums->length);

        return (ckpt_fetch_plan){first, origin + end - first, 0};
    }
    if (part_bytes == 0 || is_random || start >= checker->size)
        return (ckpt_fetch_plan){start, length, 0};

    uint64_t first = start - start % part_bytes;
    return (ckpt_fetch_plan){first, ckpt_min(part_bytes, checker->size - first),
                             (unsigned)(start / part_bytes) + 1};
}

static ckpt_status
judge_part(ckpt_checker *checker, const ckpt_op *op, const ckpt_spool *spool,
           ckpt_range_verdict *verdict, ckpt_error **error)
{
    ckpt_sums sums = {0};
    uint64_t parts;
    uint32_t crc;

    if (!ckpt_checksum_parse(op->object.checksum, &crc, &parts) || parts > 0) {
        checker->label.part_bytes = 0;
        *verdict = CKPT_RANGE_UNCHECKED;
        return CKPT_OK;
    }

    ckpt_status status = ckpt_spool_visit(spool, 0, spool->length, ckpt_sums_consume, &sums, error);
    *verdict = ckpt_sums_total(&sums) == crc ? CKPT_RANGE_SOUND : CKPT_RANGE_MISMATCH;
    if (status == CKPT_OK && *verdict == CKPT_RANGE_SOUND) {
        checker->part = sums;
        checker->part_start = op->offset;
    }
    return status;
}

static ckpt_status
extend_crc(void *crc, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)position, (void)error;
    *(uint32_t *)crc = ckpt_crc(*(uint32_t *)crc, data, size);
    return CKPT_OK;
}

ckpt_status
ckpt_checker_judge(ckpt_checker *checker, const ckpt_op *op, ckpt_spool *spool, bool is_random,
                   ckpt_range_verdict *verdict, ckpt_error **error)
{
    uint64_t origin;
    const ckpt_sums *sums = sums_at(checker, op->offset, &origin);
    ckpt_status status = CKPT_OK;

    if (checker->size < checker->label.length)
        return ckpt_fail_at(error, CKPT_DAMAGED, op->url, "is shorter than its checksums say");
    if (op->part_number)
        return judge_part(checker, op, spool, verdict, error);
    if (!sums) {
        bool needs_part = checker->label.part_bytes > 0 && !is_random && spool->length > 0;

        *verdict = needs_part ? CKPT_RANGE_MISPLANNED : CKPT_RANGE_UNCHECKED;
        return CKPT_OK;
    }

    uint64_t block = ckpt_sums_block(sums);
    uint64_t first = op->offset - origin;
    uint64_t end = ckpt_min(first + spool->length, sums->length);
    end -= end < sums->length ? end % block : 0;
    *verdict = first % block != 0 || end <= first ? CKPT_RANGE_MISPLANNED : CKPT_RANGE_SOUND;
    for (uint64_t at = first; status == CKPT_OK && *verdict == CKPT_RANGE_SOUND && at < end;
         at += block) {
        uint32_t crc = 0;

        status =
            ckpt_spool_visit(spool, at - first, ckpt_min(block, end - at), extend_crc, &crc, error);
        if (crc != sums->crcs[at / block])
            *verdict = CKPT_RANGE_MISMATCH;
    }
    if (*verdict == CKPT_RANGE_SOUND)
        ckpt_spool_truncate(spool, end - first);
    return status;
}

/* Other refusals, such as that of an expired token, must not turn the checks off. */
static bool
is_about_parts(const ckpt_error *error)
{
    const char *code = error->details.s3_code;

    return error->status == CKPT_UNSUPPORTED ||
           (error->status == CKPT_REJECTED && code &&
            (ckpt_starts_with(code, "InvalidPart") || strcmp(code, "InvalidArgument") == 0 ||
             strcmp(code, "InvalidRequest") == 0));
}

/* A copy by another tool keeps the label, but not the parts. */
bool
ckpt_checker_gives_up_parts(ckpt_checker *checker, const ckpt_op *op)
{
    bool gives_up =
        op->part_number && (op->error ? is_about_parts(op->error) : op->received < op->length);

    if (gives_up)
        checker->label.part_bytes = 0;
    return gives_up;
}

/* S3's checksum of an upload in parts: the CRC of the parts' CRCs. */
static uint32_t
composite_of(const ckpt_checker *checker, const uint32_t *crcs)
{
    uint64_t part_bytes = checker->label.part_bytes;
    uint32_t composite = 0;

    for (uint64_t at = 0; at < checker->size; at += part_bytes) {
        uint32_t crc = htonl(ckpt_crc_join(crcs, 0, at, ckpt_min(part_bytes, checker->size - at)));

        composite = ckpt_crc(composite, &crc, sizeof crc);
    }
    return composite;
}

bool
ckpt_checker_passes_whole(const ckpt_checker *checker, const uint32_t *crcs, const char *checksum,
                          uint64_t *checked)
{
    const ckpt_sums *label = &checker->label;
    uint64_t parts;
    uint32_t crc;

    *checked = checker->size;
    if (label->length > checker->size)
        return false;

    /* Garage leaves the count off a composite, and a copy has one CRC for all its bytes. */
    if (label->part_bytes > 0 && ckpt_checksum_parse(checksum, &crc, &parts))
        return crc == composite_of(checker, crcs) ||
               crc == ckpt_crc_join(crcs, 0, 0, checker->size);
    *checked = label->length;
    return (label->length == checker->size || label->length % CKPT_BLOCK_BYTES == 0) &&
           ckpt_sums_total(label) == ckpt_crc_join(crcs, 0, 0, label->length);
}
