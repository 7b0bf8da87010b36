/*
 * The readers of plain objects that hold bytes between two calls. An engine may keep hundreds open,
 * so those that are not streaming give their memory up, least recently used first.
 */
#ifndef CKPT_STORAGE_IDLE_H
#define CKPT_STORAGE_IDLE_H

#include "transfer/prefetch.h"

/* Starts zeroed. */
typedef struct ckpt_idle_reader {
    ckpt_prefetcher *prefetcher; /* NULL unless it is in the list. */
    uint64_t since_ms;
    LIST_ENTRY(ckpt_idle_reader) link;
} ckpt_idle_reader;

typedef struct {
    pthread_mutex_t mutex;
    LIST_HEAD(, ckpt_idle_reader) readers; /* The most recently used first. */
} ckpt_idle_readers;

/* Call this before each use of the prefetcher. It may have lost its window meanwhile. */
void ckpt_idle_wake(ckpt_idle_readers *idle, ckpt_idle_reader *reader);

/* Call this after each use. With `has_fetched`, other readers may have to give memory up. */
void ckpt_idle_rest(ckpt_idle_readers *idle, ckpt_idle_reader *reader, ckpt_prefetcher *prefetcher,
                    bool has_fetched);

#endif
