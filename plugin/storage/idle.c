#include "storage/idle.h"

#include "base/clock.h"

enum {
    STALE_MS = 1000, /* A stream that pauses this long has stopped. */

    /* A stream is taken to have stopped much sooner, if this many have been read since. */
    CROWD = 8,
    CROWDED_STALE_MS = 20,
};

static void
forget(ckpt_idle_reader *reader)
{
    LIST_REMOVE(reader, link);
    reader->prefetcher = NULL;
}

void
ckpt_idle_wake(ckpt_idle_readers *idle, ckpt_idle_reader *reader)
{
    pthread_mutex_lock(&idle->mutex);
    if (reader->prefetcher)
        forget(reader);
    pthread_mutex_unlock(&idle->mutex);
}

/* Readers that are not streaming may keep a quarter of the budget between them. */
static void
release_surplus(ckpt_idle_reader *newest)
{
    uint64_t allowance = newest->prefetcher->batch.store->options->memory_budget_bytes / 4;
    uint64_t held = 0;
    size_t rank = 0;

    for (ckpt_idle_reader *each = LIST_NEXT(newest, link), *next; each; each = next) {
        uint64_t stale_ms = ++rank > CROWD ? CROWDED_STALE_MS : STALE_MS;

        next = LIST_NEXT(each, link);
        if (ckpt_prefetcher_is_streaming(each->prefetcher) &&
            newest->since_ms < each->since_ms + stale_ms)
            continue;
        held += ckpt_prefetcher_held_bytes(each->prefetcher);
        if (held > allowance) {
            ckpt_prefetcher_release(each->prefetcher);
            forget(each);
        }
    }
}

void
ckpt_idle_rest(ckpt_idle_readers *idle, ckpt_idle_reader *reader, ckpt_prefetcher *prefetcher,
               bool has_fetched)
{
    if (ckpt_prefetcher_held_bytes(prefetcher) == 0)
        return;
    pthread_mutex_lock(&idle->mutex);
    reader->prefetcher = prefetcher;
    reader->since_ms = ckpt_clock_ms();
    LIST_INSERT_HEAD(&idle->readers, reader, link);
    if (has_fetched)
        release_surplus(reader);
    pthread_mutex_unlock(&idle->mutex);
}
