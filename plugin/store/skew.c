#include "store/skew.h"

#include <stdbool.h>

static bool
explains(int64_t skew_us, const ckpt_clock_reading *reading)
{
    return reading->store_us >= reading->before_us + skew_us - 2 * reading->resolution_us &&
           reading->store_us <= reading->after_us + skew_us + reading->resolution_us;
}

int64_t
ckpt_skew_revise(int64_t skew_us, const ckpt_clock_reading *reading)
{
    if (explains(skew_us, reading))
        return skew_us;

    /* Err towards an early time: then no claim is taken for expired before it is. */
    return explains(0, reading) ? 0 : reading->store_us - reading->after_us;
}
