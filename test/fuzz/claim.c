/*
 * The input is a claim. Any non-empty claim must count as taken, and its parsed fields must survive
 * being written and read again.
 */
#include "support/fuzz.h"

#include "checkpoint/claim/claim.h"

/* Takes ownership of `bytes`. */
static ckpt_claim
read_claim(ckpt_buffer bytes)
{
    ckpt_op op = {.data = bytes};
    ckpt_claim claim;

    REQUIRE(ckpt_claim_from_op(&op, &claim, NULL) == CKPT_OK);
    REQUIRE(bytes.length > 0 ? ckpt_claim_is_taken(&claim) : claim.state == CKPT_CLAIM_RELEASED);
    ckpt_op_clear(&op);
    return claim;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_claim claim = read_claim(fuzz_copy(data, size));
    ckpt_buffer written = {0};

    /* The collector converts it to microseconds and adds it to a time, which must not overflow. */
    REQUIRE(claim.lease_ms < INT64_MAX / 2000);
    REQUIRE(ckpt_claim_render(&claim, claim.token, &written, NULL) == CKPT_OK);

    ckpt_claim again = read_claim(written);
    REQUIRE(again.lease_ms == claim.lease_ms && strcmp(again.token, claim.token) == 0);
    REQUIRE(again.epoch == claim.epoch && (size == 0 || again.state == claim.state));
    return 0;
}
