#include "store/capabilities.h"

bool
ckpt_capability_learn(ckpt_capabilities *known, ckpt_capability capability, bool has)
{
    _Atomic ckpt_answer *answer = &known->answers[capability];
    ckpt_answer unknown = CKPT_UNKNOWN;

    if (has)
        return atomic_compare_exchange_strong(answer, &unknown, CKPT_PRESENT);
    return atomic_exchange(answer, CKPT_ABSENT) != CKPT_ABSENT;
}

const char *
ckpt_capability_name(ckpt_capability capability)
{
    static const char *const names[CKPT_CAPABILITY_COUNT] = {
        [CKPT_HAS_TRAILERS] = "trailing_checksums",
        [CKPT_HAS_MULTIPART_CRC32C] = "multipart_crc32c",
        [CKPT_HAS_CRC32C] = "crc32c",
        [CKPT_HAS_CHECKSUM_MODE] = "checksum_mode",
        [CKPT_HAS_TAGGING_DIRECTIVE] = "tagging_directive",
        [CKPT_HAS_MD5_ETAGS] = "md5_etags",
        [CKPT_HAS_STABLE_ETAGS] = "stable_part_etags",
        [CKPT_HAS_IF_NONE_MATCH] = "if_none_match",
        [CKPT_HAS_IF_MATCH] = "if_match",
        [CKPT_HAS_QUOTED_IF_MATCH] = "quoted_if_match",
        [CKPT_HAS_COMPLETE_IF_NONE_MATCH] = "complete_if_none_match",
        [CKPT_HAS_COMPLETE_IF_MATCH] = "complete_if_match",
        [CKPT_HAS_COPY] = "copy",
        [CKPT_HAS_COPY_BETWEEN_BUCKETS] = "copy_between_buckets",
        [CKPT_HAS_PART_COPY] = "part_copy",
        [CKPT_HAS_BATCH_DELETE] = "batch_delete",
        [CKPT_HAS_UPLOAD_LISTING] = "upload_listing",
        [CKPT_HAS_FREEING_DELETES] = "deletes_free_space",
    };

    return names[capability];
}
