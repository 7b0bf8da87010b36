/* The input is an object's label of checksums. What is read must survive being written again. */
#include "support/fuzz.h"

#include "transfer/checker.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_op op = {.data = fuzz_copy(data, size), .object.size = 1 << 30};
    char label[CKPT_SUMS_LABEL_SIZE];
    ckpt_checker checker = {0};
    ckpt_sums again;
    uint64_t parts;
    uint32_t crc;

    (void)ckpt_checksum_parse(ckpt_buffer_text(&op.data), &crc, &parts);
    ckpt_checker_learn(&checker, &op);
    ckpt_sums_render(&checker.label, label);
    REQUIRE(ckpt_sums_parse(label, &again) && again.length == checker.label.length);
    REQUIRE(ckpt_sums_total(&again) == ckpt_sums_total(&checker.label));

    ckpt_fetch_plan plan = ckpt_checker_plan(&checker, size, 1, false);
    REQUIRE(plan.start <= size && size - plan.start < plan.length);
    ckpt_op_clear(&op);
    return 0;
}
