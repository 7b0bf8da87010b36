/* Clocks, retry back-off and time parsing. */
#ifndef CKPT_BASE_CLOCK_H
#define CKPT_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* A monotonic clock that keeps running while the machine is suspended, as leases require. */
uint64_t ckpt_clock_us(void);

static inline uint64_t
ckpt_clock_ms(void)
{
    return ckpt_clock_us() / 1000;
}

int64_t ckpt_unix_time_us(void);

/* How long to wait after the given number of failures: exponential, capped and jittered. */
uint64_t ckpt_backoff_ms(unsigned failures);

/* Reads a time such as 2024-05-01T12:00:00.250Z, with Z or a numeric offset, as Unix time. */
bool ckpt_parse_iso_time(const char *text, int64_t *time_us);

#endif
