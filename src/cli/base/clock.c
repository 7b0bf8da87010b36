/* Reads the monotonic clock, and sleeps. */
#include "cli/base/clock.h"

#include <time.h>

uint64_t
clock_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void
clock_sleep_ms(unsigned duration_ms)
{
    nanosleep(&(struct timespec){duration_ms / 1000, (long)(duration_ms % 1000) * 1000000}, NULL);
}
