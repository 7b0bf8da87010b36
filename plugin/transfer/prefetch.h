/* Random access to a source, with parallel read-ahead while reads are sequential. */
#ifndef CKPT_TRANSFER_PREFETCH_H
#define CKPT_TRANSFER_PREFETCH_H

#include "transfer/checker.h"
#include "transfer/range.h"

typedef struct {
    ckpt_source source;
    char etag[CKPT_ETAG_SIZE];
    bool is_measured; /* The object with that ETag is known to have the length of the source. */
    ckpt_batch batch;
    TAILQ_HEAD(ckpt_segments, ckpt_segment) window; /* Adjacent ranges, in order. */
    uint64_t run_start;                             /* Of the current run of sequential reads. */
    uint64_t run_end;
    bool has_jumped;  /* A read has started a new run. */
    uint64_t fetches; /* How many ranges it has asked for. */

    ckpt_checker checker; /* For a source without CRCs. */
    uint64_t random_end;  /* Not 0 while the window is for one random read, which ends there. */
    bool is_frugal; /* It has had to drop its window, so it starts a run with small requests. */
} ckpt_prefetcher;

void ckpt_prefetcher_init(ckpt_prefetcher *prefetcher, ckpt_store *store,
                          const ckpt_source *source);

/* For a source that is a whole object: learns its length, with the request for the bytes at
 * `position`. With a `size` other than 0, they are for a random read of that many. */
ckpt_status ckpt_prefetcher_measure(ckpt_prefetcher *prefetcher, uint64_t position, size_t size,
                                    const ckpt_deadline *deadline, ckpt_error **error);

/* Requests the first block early, if the pool can spare the memory. */
void ckpt_prefetcher_read_ahead(ckpt_prefetcher *prefetcher);

/* Reads exactly `size` bytes, which the source must have. It can be used again after a failure. */
ckpt_status ckpt_prefetcher_read(ckpt_prefetcher *prefetcher, uint64_t position, void *data,
                                 size_t size, const ckpt_deadline *deadline, ckpt_error **error);

/* The same, but it reads nothing ahead and keeps nothing. */
ckpt_status ckpt_prefetcher_read_at(ckpt_prefetcher *prefetcher, uint64_t position, void *data,
                                    size_t size, const ckpt_deadline *deadline, ckpt_error **error);

uint64_t ckpt_prefetcher_held_bytes(const ckpt_prefetcher *prefetcher);

/* Whether it has read enough in order to be reading ahead. */
bool ckpt_prefetcher_is_streaming(const ckpt_prefetcher *prefetcher);

/* Frees its window. It can still be used. */
void ckpt_prefetcher_release(ckpt_prefetcher *prefetcher);
void ckpt_prefetcher_destroy(ckpt_prefetcher *prefetcher);

#endif
