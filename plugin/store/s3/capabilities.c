#include "store/s3/capabilities.h"

enum { UNKNOWN, PRESENT, ABSENT };

bool
ckpt_s3_has(const ckpt_s3_capabilities *known, ckpt_s3_capability capability)
{
    return known->states[capability] == PRESENT;
}

bool
ckpt_s3_lacks(const ckpt_s3_capabilities *known, ckpt_s3_capability capability)
{
    return known->states[capability] == ABSENT;
}

bool
ckpt_s3_learn(ckpt_s3_capabilities *known, ckpt_s3_capability capability, bool has)
{
    int expected = UNKNOWN;

    return atomic_compare_exchange_strong(&known->states[capability], &expected,
                                          has ? PRESENT : ABSENT);
}
