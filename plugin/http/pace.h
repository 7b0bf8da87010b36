/*
 * Adaptive concurrency and hedging. From request durations, a loop learns how many requests to have
 * in flight, and when one is so much slower than similar requests that it should be hedged. Pure:
 * it reads no clock.
 */
#ifndef CKPT_HTTP_PACE_H
#define CKPT_HTTP_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Requests are similar if they have the same kind and are within a factor of two in size. */
typedef enum { CKPT_PACE_NONE, CKPT_PACE_READ, CKPT_PACE_WRITE } ckpt_pace_kind;

enum { CKPT_PACE_SIZES = 18 };

typedef struct {
    unsigned count;
    double mean_ms;
    double deviation_ms;
    double best_mean_ms;
    uint64_t latest_start_ms; /* Of those that have been answered. */
} ckpt_pace_stats;

typedef struct {
    ckpt_pace_stats stats[2][CKPT_PACE_SIZES];
    double limit;
    size_t most;
    uint64_t throttled_ms; /* When the limit was last cut, or 0. */
    double hedge_credit;
} ckpt_pace;

void ckpt_pace_init(ckpt_pace *pace, size_t max_in_flight);
size_t ckpt_pace_limit(const ckpt_pace *pace);

/* Records an answered attempt. `crowded`: other requests were waiting for a connection. */
void ckpt_pace_note_success(ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes,
                            uint64_t started_ms, uint64_t now_ms, bool crowded);
void ckpt_pace_note_throttle(ckpt_pace *pace, uint64_t started_ms, uint64_t now_ms);

/* How long such a request may take before it counts as slow; UINT64_MAX with too few samples. */
uint64_t ckpt_pace_patience_ms(const ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes);

/* The same for one that began at `started_ms`. It is less once a similar request that began no
 * earlier has been answered, since a slower store would have held that up too. */
uint64_t ckpt_pace_patience_since_ms(const ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes,
                                     uint64_t started_ms);

/* Takes one hedge out of the budget, if there is one left. */
bool ckpt_pace_spend_hedge(ckpt_pace *pace);

#endif
