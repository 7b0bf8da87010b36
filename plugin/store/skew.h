/* How far a store's clock is from this machine's, judged by the times that the store reports. */
#ifndef CKPT_STORE_SKEW_H
#define CKPT_STORE_SKEW_H

#include <stdint.h>

/* A store read its clock at some moment between two readings of ours. All are Unix times. */
typedef struct {
    int64_t before_us;
    int64_t store_us;
    int64_t after_us;
    int64_t resolution_us; /* The store may have rounded down by this much. */
} ckpt_clock_reading;

/*
 * What to add to our clock, given that it was `skew_us` so far. It changes only when the reading
 * clearly contradicts it, so that corrected times keep the order and precision of our own.
 */
int64_t ckpt_skew_revise(int64_t skew_us, const ckpt_clock_reading *reading);

#endif
