#include "http/pace.h"

#include "base/text.h"

enum {
    USUAL_LIMIT = 16,
    LOWEST_LIMIT = 2,
    CAUTION_MS = 10000, /* After a throttle, the limit grows by one a round trip for this long. */

    MIN_SAMPLES = 3,
    MEAN_WINDOW = 16, /* The window of the running means, in requests. */
    LEAST_PATIENCE_MS = 250,
    SAME_START_MS = 20,
    FIRST_HEDGES = 4,
    MAX_SAVED_HEDGES = 16,
};

static const double HEDGES_PER_REQUEST = 0.1;
static const double CUT_ON_THROTTLE = 0.7;

/*
 * Thresholds on the mean duration, as multiples of the best mean. Below ROOMY, more requests in
 * flight add throughput. Above QUEUEING, they only queue for the link, the store or the CPU.
 */
static const double ROOMY = 1.5;
static const double QUEUEING = 2.5;
static const double JITTER_MS = 2;

/*
 * The best mean drifts up by this factor, in case the network path has changed. That happens only
 * up to USUAL_LIMIT, so that our own queueing does not inflate it.
 */
static const double AGEING = 1.01;

static size_t
size_class(uint64_t bytes)
{
    size_t class = bytes > 0;

    for (bytes /= 64 * CKPT_KIB; bytes > 0 && class < CKPT_PACE_SIZES - 1; bytes /= 2)
        class ++;
    return class;
}

static double
clamp(double value, double least, double most)
{
    return value > most ? most : value < least ? least : value;
}

void
ckpt_pace_init(ckpt_pace *pace, size_t max_in_flight)
{
    *pace = (ckpt_pace){
        .limit = (double)ckpt_min(USUAL_LIMIT, max_in_flight),
        .most = max_in_flight,
        .hedge_credit = FIRST_HEDGES,
    };
}

size_t
ckpt_pace_limit(const ckpt_pace *pace)
{
    return (size_t)pace->limit;
}

static void
add_sample(ckpt_pace_stats *stats, double duration_ms, double ageing)
{
    double difference = duration_ms - stats->mean_ms;

    stats->count += stats->count < MEAN_WINDOW;
    stats->mean_ms += difference / stats->count;
    if (stats->count > 1)
        stats->deviation_ms += ((difference < 0 ? -difference : difference) - stats->deviation_ms) /
                               (stats->count - 1);
    stats->best_mean_ms = stats->count <= MIN_SAMPLES
                              ? stats->mean_ms
                              : clamp(stats->mean_ms, 0, stats->best_mean_ms * ageing);
}

static double
change_of_limit(const ckpt_pace *pace, const ckpt_pace_stats *stats, bool cautious)
{
    double usual_ms = stats ? stats->best_mean_ms + JITTER_MS : 0;

    if (pace->limit < USUAL_LIMIT || (stats && stats->mean_ms <= usual_ms * ROOMY))
        return cautious ? 1 / pace->limit : 1;
    return stats && stats->mean_ms > usual_ms * QUEUEING && pace->limit >= USUAL_LIMIT + 1 ? -0.5
                                                                                           : 0;
}

void
ckpt_pace_note_success(ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes, uint64_t started_ms,
                       uint64_t now_ms, bool crowded)
{
    ckpt_pace_stats *stats = kind ? &pace->stats[kind - 1][size_class(bytes)] : NULL;
    bool cautious = pace->throttled_ms && now_ms < pace->throttled_ms + CAUTION_MS;

    /* Cap the sample at the hedging threshold, so that one long stall cannot skew the mean. */
    if (stats)
        add_sample(stats,
                   (double)ckpt_min(now_ms - started_ms, ckpt_pace_patience_ms(pace, kind, bytes)),
                   ckpt_pace_limit(pace) <= USUAL_LIMIT ? AGEING : 1);
    if (stats)
        stats->latest_start_ms = ckpt_max(stats->latest_start_ms, started_ms);
    if (crowded)
        pace->limit =
            clamp(pace->limit + change_of_limit(pace, stats, cautious), 1, (double)pace->most);
    pace->hedge_credit = clamp(pace->hedge_credit + HEDGES_PER_REQUEST, 0, MAX_SAVED_HEDGES);
}

void
ckpt_pace_note_throttle(ckpt_pace *pace, uint64_t started_ms, uint64_t now_ms)
{
    /* Ignore a request that started before the last cut: it says nothing about the new limit. */
    if (started_ms < pace->throttled_ms)
        return;
    pace->limit = clamp(pace->limit * CUT_ON_THROTTLE, (double)ckpt_min(LOWEST_LIMIT, pace->most),
                        (double)pace->most);
    pace->throttled_ms = now_ms;
    pace->hedge_credit = 0;
}

uint64_t
ckpt_pace_patience_ms(const ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes)
{
    size_t own = size_class(bytes);

    /*
     * With too few samples of this size, use a larger size class as a safe upper bound. As a last
     * resort, use the class of half the size and double the result.
     */
    for (size_t i = own; kind && i <= CKPT_PACE_SIZES; i++) {
        bool smaller = i == CKPT_PACE_SIZES;
        const ckpt_pace_stats *stats = &pace->stats[kind - 1][smaller ? own - (own > 1) : i];

        if (stats->count >= MIN_SAMPLES)
            return (uint64_t)(2 * stats->mean_ms + 4 * stats->deviation_ms) * (smaller ? 2U : 1U) +
                   LEAST_PATIENCE_MS;
    }
    return UINT64_MAX;
}

uint64_t
ckpt_pace_patience_since_ms(const ckpt_pace *pace, ckpt_pace_kind kind, uint64_t bytes,
                            uint64_t started_ms)
{
    uint64_t patience_ms = ckpt_pace_patience_ms(pace, kind, bytes);

    if (patience_ms == UINT64_MAX ||
        started_ms > pace->stats[kind - 1][size_class(bytes)].latest_start_ms + SAME_START_MS)
        return patience_ms;
    return (patience_ms + LEAST_PATIENCE_MS) / 2;
}

bool
ckpt_pace_spend_hedge(ckpt_pace *pace)
{
    if (pace->hedge_credit < 1)
        return false;
    pace->hedge_credit--;
    return true;
}
