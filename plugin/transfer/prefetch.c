#include "transfer/prefetch.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_SEGMENT (4 * CKPT_BLOCK_BYTES)
#define LARGEST_WINDOW (32 * CKPT_BLOCK_BYTES)

typedef struct ckpt_segment {
    ckpt_range range; /* First member, so an ended operation can be cast to this. */
    ckpt_spool spool;
    bool ended;
    atomic_bool abandoned; /* It has left the window, and is freed when it ends. */
    ckpt_error *error;
    TAILQ_ENTRY(ckpt_segment) link;
} segment;

void
ckpt_prefetcher_init(ckpt_prefetcher *prefetcher, ckpt_store *store, const ckpt_source *source)
{
    *prefetcher = (ckpt_prefetcher){.source = *source};
    ckpt_batch_init(&prefetcher->batch, store);
    TAILQ_INIT(&prefetcher->window);
}

static void
free_segment(segment *each)
{
    ckpt_op_clear(&each->range.op);
    ckpt_spool_clear(&each->spool);
    ckpt_error_free(each->error);
    free(each);
}

static uint64_t
end_of(const segment *each)
{
    return each->range.start + each->range.length;
}

/* Drops segments until the first holds `position`. */
static void
trim_window(ckpt_prefetcher *prefetcher, uint64_t position)
{
    segment *each = TAILQ_FIRST(&prefetcher->window);

    while (each && (position < each->range.start || position >= end_of(each))) {
        segment *next = TAILQ_NEXT(each, link);

        TAILQ_REMOVE(&prefetcher->window, each, link);
        if (each->ended)
            free_segment(each);
        else
            each->abandoned = true;
        each = next;
    }
}

static ckpt_status
store_bytes(void *range, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    return ckpt_spool_write(&((segment *)range)->spool, position, data, size, error);
}

static ckpt_status
add_segment(ckpt_prefetcher *prefetcher, uint64_t start, uint64_t length,
            const ckpt_deadline *deadline, ckpt_error **error)
{
    segment *each = calloc(1, sizeof *each);

    if (!each)
        return ckpt_no_memory(error);
    each->range = (ckpt_range){
        .op.cancelled = &each->abandoned,
        .source = &prefetcher->source,
        .start = start,
        .length = length,
        .consume = store_bytes,
    };
    each->spool.pool = prefetcher->batch.store->pool;

    ckpt_status status = ckpt_spool_extend(&each->spool, length, deadline, error);
    if (status != CKPT_OK) {
        free_segment(each);
        return status;
    }
    each->range.op.consume_blocks = each->spool.has_spilled;
    TAILQ_INSERT_TAIL(&prefetcher->window, each, link);
    ckpt_range_submit(&each->range, &prefetcher->batch, prefetcher->etag);
    return CKPT_OK;
}

/* Extends the read-ahead window, which grows with the sequential run as memory allows. */
static ckpt_status
fill_window(ckpt_prefetcher *prefetcher, uint64_t position, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    uint64_t run = prefetcher->run_end - prefetcher->run_start;
    uint64_t reach = ckpt_min(run < CKPT_BLOCK_BYTES / 4 ? 1 : 8 * run, LARGEST_WINDOW);
    uint64_t goal = ckpt_min(position + reach, prefetcher->source.length);
    uint64_t most = reach < LARGEST_WINDOW ? CKPT_BLOCK_BYTES : LARGEST_SEGMENT;
    const segment *last = TAILQ_LAST(&prefetcher->window, ckpt_segments);
    uint64_t start = last ? end_of(last) : position - position % CKPT_BLOCK_BYTES;
    ckpt_status status = CKPT_OK;

    for (uint64_t length; status == CKPT_OK && start < goal; start += length) {
        length = ckpt_min(most, prefetcher->source.length - start);
        if (!ckpt_pool_can_spare(prefetcher->batch.store->pool, length)) {
            if (!TAILQ_EMPTY(&prefetcher->window))
                break;
            length = ckpt_min(length, CKPT_BLOCK_BYTES);
        }
        status = add_segment(prefetcher, start, length, deadline, error);
    }
    return status;
}

static ckpt_status
reap(ckpt_prefetcher *prefetcher, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = ckpt_batch_next(&prefetcher->batch, deadline, &op, error);

    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "reading %s", prefetcher->source.url);

    segment *each = (segment *)op;
    bool resubmitted;
    if (each->abandoned) {
        free_segment(each);
    } else {
        ckpt_range_classify(&each->range, &prefetcher->batch, prefetcher->etag, &resubmitted,
                            &each->error);
        each->ended = !resubmitted;

        /*
         * A short read means that the object was replaced: MinIO rejects a range past the end
         * before it checks If-Match.
         */
        if (prefetcher->is_measured && !resubmitted && !op->error &&
            op->received < each->range.length)
            ckpt_error_set(&each->error, CKPT_CONFLICT, "%s was replaced while it was being read",
                           prefetcher->source.url);
    }
    return CKPT_OK;
}

static ckpt_status
read_some(ckpt_prefetcher *prefetcher, uint64_t position, void *data, size_t *size,
          const ckpt_deadline *deadline, ckpt_error **error)
{
    trim_window(prefetcher, position);

    ckpt_status status = fill_window(prefetcher, position, deadline, error);
    segment *first = TAILQ_FIRST(&prefetcher->window);
    while (status == CKPT_OK && !first->ended)
        status = reap(prefetcher, deadline, error);
    if (status != CKPT_OK)
        return status;

    if (first->error) {
        status = ckpt_error_copy(first->error, error);
        trim_window(prefetcher, UINT64_MAX);
        return status;
    }
    *size = ckpt_min(*size, end_of(first) - position);
    return ckpt_spool_read(&first->spool, position - first->range.start, data, *size, error);
}

ckpt_status
ckpt_prefetcher_measure(ckpt_prefetcher *prefetcher, const ckpt_deadline *deadline,
                        ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = add_segment(prefetcher, 0, CKPT_BLOCK_BYTES, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_batch_next(&prefetcher->batch, deadline, &op, error);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "opening %s", prefetcher->source.url);

    segment *first = (segment *)op;
    first->ended = true;
    first->range.length = op->received;
    prefetcher->source.length = op->object.size;
    prefetcher->is_measured = true;
    memcpy(prefetcher->etag, op->object.etag, sizeof prefetcher->etag);
    ckpt_spool_truncate(&first->spool, op->received);
    return ckpt_error_copy(op->error, error);
}

void
ckpt_prefetcher_read_ahead(ckpt_prefetcher *prefetcher)
{
    static const ckpt_deadline no_waiting = {.at_ms = 1};

    /* Ignore a failure: the first read will request the block again. */
    if (ckpt_pool_can_spare(prefetcher->batch.store->pool,
                            ckpt_min(prefetcher->source.length, CKPT_BLOCK_BYTES)))
        fill_window(prefetcher, 0, &no_waiting, NULL);
}

ckpt_status
ckpt_prefetcher_read(ckpt_prefetcher *prefetcher, uint64_t position, void *data, size_t size,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (!prefetcher->source.url) {
        memcpy(data, (const char *)prefetcher->source.bytes + position, size);
        return CKPT_OK;
    }
    if (position != prefetcher->run_end)
        prefetcher->run_start = position;
    prefetcher->run_end = position + size;

    for (size_t done = 0, step; status == CKPT_OK && done < size; done += step) {
        step = size - done;
        status =
            read_some(prefetcher, position + done, (char *)data + done, &step, deadline, error);
    }
    return status;
}

void
ckpt_prefetcher_destroy(ckpt_prefetcher *prefetcher)
{
    trim_window(prefetcher, UINT64_MAX);
    while (prefetcher->batch.outstanding > 0)
        reap(prefetcher, NULL, NULL);
    ckpt_batch_destroy(&prefetcher->batch);
}
