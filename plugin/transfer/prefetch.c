#include "transfer/prefetch.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_SEGMENT (4 * CKPT_BLOCK_BYTES)
#define LARGEST_WINDOW (32 * CKPT_BLOCK_BYTES)

typedef struct ckpt_segment {
    ckpt_range range; /* First, so that an ended operation is also its segment. */
    ckpt_spool spool;
    bool ended;
    atomic_bool abandoned; /* It has left the window, and is freed when it ends. */
    ckpt_error *error;
    TAILQ_ENTRY(ckpt_segment) link;
} segment;

void
ckpt_fetcher_init(ckpt_fetcher *fetcher, ckpt_store *store, const ckpt_source *source)
{
    *fetcher = (ckpt_fetcher){.source = *source};
    ckpt_batch_init(&fetcher->batch, store);
    TAILQ_INIT(&fetcher->window);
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
trim_window(ckpt_fetcher *fetcher, uint64_t position)
{
    segment *each = TAILQ_FIRST(&fetcher->window);

    while (each && (position < each->range.start || position >= end_of(each))) {
        segment *next = TAILQ_NEXT(each, link);

        TAILQ_REMOVE(&fetcher->window, each, link);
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
add_segment(ckpt_fetcher *fetcher, uint64_t start, uint64_t length, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    segment *each = calloc(1, sizeof *each);

    if (!each)
        return ckpt_no_memory(error);
    each->range = (ckpt_range){
        .op.cancelled = &each->abandoned,
        .source = &fetcher->source,
        .start = start,
        .length = length,
        .consume = store_bytes,
    };
    each->spool.pool = fetcher->batch.store->pool;

    ckpt_status status = ckpt_spool_extend(&each->spool, length, deadline, error);
    if (status != CKPT_OK) {
        free_segment(each);
        return status;
    }
    TAILQ_INSERT_TAIL(&fetcher->window, each, link);
    ckpt_range_submit(&each->range, &fetcher->batch, fetcher->etag);
    return CKPT_OK;
}

/* The window reaches further the longer reading has been in order, as memory allows. */
static ckpt_status
fill_window(ckpt_fetcher *fetcher, uint64_t position, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    uint64_t run = fetcher->run_end - fetcher->run_start;
    uint64_t reach = ckpt_min(run < CKPT_BLOCK_BYTES / 4 ? 1 : 8 * run, LARGEST_WINDOW);
    uint64_t goal = ckpt_min(position + reach, fetcher->source.length);
    uint64_t most = reach < LARGEST_WINDOW ? CKPT_BLOCK_BYTES : LARGEST_SEGMENT;
    const segment *last = TAILQ_LAST(&fetcher->window, ckpt_segments);
    uint64_t start = last ? end_of(last) : position - position % CKPT_BLOCK_BYTES;
    ckpt_status status = CKPT_OK;

    for (uint64_t length; status == CKPT_OK && start < goal; start += length) {
        length = ckpt_min(most, fetcher->source.length - start);
        if (!ckpt_pool_can_spare(fetcher->batch.store->pool, length)) {
            if (!TAILQ_EMPTY(&fetcher->window))
                break;
            length = ckpt_min(length, CKPT_BLOCK_BYTES);
        }
        status = add_segment(fetcher, start, length, deadline, error);
    }
    return status;
}

static ckpt_status
reap(ckpt_fetcher *fetcher, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = ckpt_batch_next(&fetcher->batch, deadline, &op, error);

    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "reading %s", fetcher->source.url);

    segment *each = (segment *)op;
    bool resubmitted;
    if (each->abandoned) {
        free_segment(each);
    } else {
        ckpt_range_judge(&each->range, &fetcher->batch, fetcher->etag, &resubmitted, &each->error);
        each->ended = !resubmitted;

        /* MinIO refuses a range past the end before it looks at the condition. */
        if (fetcher->is_measured && !resubmitted && !op->error && op->received < each->range.length)
            ckpt_error_set(&each->error, CKPT_CONFLICT, "%s was replaced while it was being read",
                           fetcher->source.url);
    }
    return CKPT_OK;
}

static ckpt_status
read_some(ckpt_fetcher *fetcher, uint64_t position, void *data, size_t *size,
          const ckpt_deadline *deadline, ckpt_error **error)
{
    trim_window(fetcher, position);

    ckpt_status status = fill_window(fetcher, position, deadline, error);
    segment *first = TAILQ_FIRST(&fetcher->window);
    while (status == CKPT_OK && !first->ended)
        status = reap(fetcher, deadline, error);
    if (status != CKPT_OK)
        return status;

    if (first->error) {
        status = ckpt_error_copy(first->error, error);
        trim_window(fetcher, UINT64_MAX);
        return status;
    }
    *size = ckpt_min(*size, end_of(first) - position);
    return ckpt_spool_read(&first->spool, position - first->range.start, data, *size, error);
}

ckpt_status
ckpt_fetcher_measure(ckpt_fetcher *fetcher, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = add_segment(fetcher, 0, CKPT_BLOCK_BYTES, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_batch_next(&fetcher->batch, deadline, &op, error);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "opening %s", fetcher->source.url);

    segment *first = (segment *)op;
    first->ended = true;
    first->range.length = op->received;
    fetcher->source.length = op->object.size;
    fetcher->is_measured = true;
    memcpy(fetcher->etag, op->object.etag, sizeof fetcher->etag);
    ckpt_spool_truncate(&first->spool, op->received);
    return ckpt_error_copy(op->error, error);
}

void
ckpt_fetcher_read_ahead(ckpt_fetcher *fetcher)
{
    static const ckpt_deadline no_waiting = {.at_ms = 1};

    /* After a failure, the first read asks again. */
    if (ckpt_pool_can_spare(fetcher->batch.store->pool,
                            ckpt_min(fetcher->source.length, CKPT_BLOCK_BYTES)))
        fill_window(fetcher, 0, &no_waiting, NULL);
}

ckpt_status
ckpt_fetcher_read(ckpt_fetcher *fetcher, uint64_t position, void *data, size_t size,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (!fetcher->source.url) {
        memcpy(data, (const char *)fetcher->source.bytes + position, size);
        return CKPT_OK;
    }
    if (position != fetcher->run_end)
        fetcher->run_start = position;
    fetcher->run_end = position + size;

    for (size_t done = 0, step; status == CKPT_OK && done < size; done += step) {
        step = size - done;
        status = read_some(fetcher, position + done, (char *)data + done, &step, deadline, error);
    }
    return status;
}

void
ckpt_fetcher_destroy(ckpt_fetcher *fetcher)
{
    trim_window(fetcher, UINT64_MAX);
    while (fetcher->batch.outstanding > 0)
        reap(fetcher, NULL, NULL);
    ckpt_batch_destroy(&fetcher->batch);
}
