/* The monotonic clock, and sleeping. */
#ifndef CLI_BASE_CLOCK_H
#define CLI_BASE_CLOCK_H

#include <stdint.h>

/* Monotonic, from an arbitrary start. */
uint64_t clock_us(void);

void clock_sleep_ms(unsigned duration_ms);

#endif
