#include "transfer/prefetch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_SEGMENT (4 * CKPT_BLOCK_BYTES)
#define LARGEST_WINDOW (32 * CKPT_BLOCK_BYTES)
#define SHORTEST_RUN (CKPT_BLOCK_BYTES / 4) /* Reading ahead starts after this many bytes. */
#define FRUGAL_SEGMENT (64 * CKPT_KIB)

/* Before a label is known, ranges are aligned to the blocks of an object of 8 MiB, or of 64 MiB. */
#define RANDOM_GUESS (32 * CKPT_KIB)
#define SEQUENTIAL_GUESS (256 * CKPT_KIB)

enum { GROWTH = 8 };            /* It fetches ahead this many times what a run has read. */
enum { MAX_NEW_VERSIONS = 16 }; /* In one read. */

typedef struct ckpt_segment {
    ckpt_range range; /* First member, so an ended operation can be cast to this. */
    ckpt_spool spool;
    bool ended;
    bool is_misplanned;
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
add_segment(ckpt_prefetcher *prefetcher, ckpt_fetch_plan plan, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    segment *each = calloc(1, sizeof *each);

    if (!each)
        return ckpt_no_memory(error);
    each->range = (ckpt_range){
        .op.cancelled = &each->abandoned,
        .op.wants_sums = !prefetcher->source.crcs && !prefetcher->checker.is_known,
        .op.part_number = plan.part_number,
        .source = &prefetcher->source,
        .start = plan.start,
        .length = plan.length,
        .consume = store_bytes,
    };
    each->spool.pool = prefetcher->batch.store->pool;

    ckpt_status status = ckpt_spool_extend(&each->spool, plan.length, deadline, error);
    if (status != CKPT_OK) {
        free_segment(each);
        return status;
    }
    each->range.op.consume_blocks = each->spool.has_spilled;
    prefetcher->fetches++;
    TAILQ_INSERT_TAIL(&prefetcher->window, each, link);
    ckpt_range_submit(&each->range, &prefetcher->batch, prefetcher->etag);
    return CKPT_OK;
}

bool
ckpt_prefetcher_is_streaming(const ckpt_prefetcher *prefetcher)
{
    return prefetcher->run_end - prefetcher->run_start >= SHORTEST_RUN;
}

/* With small blocks, a reader that has not simply read from the start may want only a few. */
static bool
starts_runs_small(const ckpt_prefetcher *prefetcher)
{
    return prefetcher->source.halvings > 0 && (prefetcher->has_jumped || prefetcher->is_frugal);
}

/* As plan_segment(), for a source with CRCs. */
static ckpt_fetch_plan
plan_blocks(const ckpt_prefetcher *prefetcher, uint64_t start, uint64_t most)
{
    uint64_t block = ckpt_block_bytes(prefetcher->source.halvings);
    uint64_t first = start - start % block;
    uint64_t end = first + most;

    if (prefetcher->random_end > 0)
        end = ckpt_min(end, prefetcher->random_end);
    else if (starts_runs_small(prefetcher) && !ckpt_prefetcher_is_streaming(prefetcher))
        end = ckpt_min(
            end, ckpt_max(prefetcher->run_end, start + GROWTH * (start - prefetcher->run_start)));
    end = ckpt_min(ckpt_pieces(end, block) * block, prefetcher->source.length);
    return (ckpt_fetch_plan){first, end - first, 0};
}

/* The next range to fetch, which holds the byte at `start`, and about `most` bytes at most. */
static ckpt_fetch_plan
plan_segment(const ckpt_prefetcher *prefetcher, uint64_t start, uint64_t most)
{
    const ckpt_source *source = &prefetcher->source;
    bool is_random = prefetcher->random_end > 0;
    uint64_t unit = CKPT_BLOCK_BYTES;

    if (source->crcs)
        return plan_blocks(prefetcher, start, most);
    if (prefetcher->is_frugal && !ckpt_prefetcher_is_streaming(prefetcher))
        unit = most = FRUGAL_SEGMENT;

    uint64_t end = ckpt_min(start - start % unit + most, source->length);
    if (!prefetcher->checker.is_known)
        return (ckpt_fetch_plan){start - start % unit, end - (start - start % unit), 0};
    if (is_random)
        end = ckpt_min(prefetcher->random_end, start + LARGEST_SEGMENT);
    return ckpt_checker_plan(&prefetcher->checker, start, end - start, is_random);
}

/* Extends the read-ahead window, which grows with the sequential run as memory allows. */
static ckpt_status
fill_window(ckpt_prefetcher *prefetcher, uint64_t position, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    ckpt_pool *pool = prefetcher->batch.store->pool;
    uint64_t run = prefetcher->run_end - prefetcher->run_start;
    bool reads_ahead = ckpt_prefetcher_is_streaming(prefetcher) && prefetcher->random_end == 0 &&
                       (prefetcher->source.crcs || prefetcher->checker.is_known);
    uint64_t reach = reads_ahead ? ckpt_min(GROWTH * run, LARGEST_WINDOW) : 1;
    uint64_t goal = ckpt_min(position + reach, prefetcher->source.length);
    /* A run that started small makes up for those requests with larger ones. */
    uint64_t early = (reads_ahead && starts_runs_small(prefetcher) ? 2 : 1) * CKPT_BLOCK_BYTES;
    uint64_t most = reach < LARGEST_WINDOW ? early : LARGEST_SEGMENT;
    const segment *last = TAILQ_LAST(&prefetcher->window, ckpt_segments);
    ckpt_status status = CKPT_OK;

    for (uint64_t start = last ? end_of(last) : position; status == CKPT_OK && start < goal;) {
        ckpt_fetch_plan plan = plan_segment(prefetcher, start, most);

        if (!ckpt_pool_can_spare(pool, plan.length)) {
            if (!TAILQ_EMPTY(&prefetcher->window))
                break;
            plan = plan_segment(prefetcher, start, CKPT_BLOCK_BYTES);
        }
        status = add_segment(prefetcher, plan, deadline, error);
        start = plan.start + plan.length;
    }
    return status;
}

/* Checks a plain object's bytes on the reader's thread, since the first come with their label. */
static void
check_plain(ckpt_prefetcher *prefetcher, segment *each)
{
    ckpt_observer *observer = prefetcher->batch.store->observer;
    ckpt_range *range = &each->range;
    ckpt_range_verdict verdict;

    if (range->op.wants_sums)
        ckpt_checker_learn(&prefetcher->checker, &range->op);
    if (ckpt_checker_judge(&prefetcher->checker, &range->op, &each->spool,
                           prefetcher->random_end > 0, &verdict, &each->error) != CKPT_OK)
        return;

    each->is_misplanned = verdict == CKPT_RANGE_MISPLANNED;
    if (verdict == CKPT_RANGE_UNCHECKED)
        observer->unchecked_bytes += range->length;
    if (verdict != CKPT_RANGE_MISMATCH) {
        range->length = each->spool.length;
    } else if (++range->mismatches == CKPT_MAX_MISMATCHES) {
        ckpt_error_set_at(&each->error, CKPT_DAMAGED, prefetcher->source.url,
                          "is damaged: the bytes from %" PRIu64 " to %" PRIu64
                          " fail their checksum",
                          range->start, end_of(each));
    } else {
        observer->retries++;
        each->ended = false;
        range->op.wants_sums = true; /* The damage may be in the label. */

        ckpt_range_submit(range, &prefetcher->batch, prefetcher->etag);
    }
}

static void
end_segment(ckpt_prefetcher *prefetcher, segment *each)
{
    const ckpt_op *op = &each->range.op;
    bool resubmitted = false;

    each->is_misplanned = ckpt_checker_gives_up_parts(&prefetcher->checker, op);
    if (!each->is_misplanned)
        ckpt_range_classify(&each->range, &prefetcher->batch, prefetcher->etag, &resubmitted,
                            &each->error);
    each->ended = !resubmitted;
    if (resubmitted || each->is_misplanned)
        return;

    /*
     * A short read means that the object was replaced: MinIO rejects a range past the end
     * before it checks If-Match.
     */
    if (prefetcher->is_measured && !op->error && op->received < each->range.length)
        ckpt_error_set(&each->error, CKPT_CONFLICT, "%s was replaced while it was being read",
                       prefetcher->source.url);
    if (!each->error && !prefetcher->source.crcs)
        check_plain(prefetcher, each);
}

static ckpt_status
reap(ckpt_prefetcher *prefetcher, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = ckpt_batch_next(&prefetcher->batch, deadline, &op, error);

    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "reading %s", prefetcher->source.url);

    segment *each = (segment *)op;
    if (each->abandoned)
        free_segment(each);
    else
        end_segment(prefetcher, each);
    return CKPT_OK;
}

/* An output that syncs again only adds bytes. Goes on with the new version, if it is such a one. */
static bool
follow_new_version(ckpt_prefetcher *prefetcher, const ckpt_deadline *deadline)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = prefetcher->source.url, .wants_sums = true};
    const char *id = prefetcher->checker.label.id;
    ckpt_checker newer = {0};

    if (*id && ckpt_store_run(prefetcher->batch.store, &op, deadline, NULL) == CKPT_OK)
        ckpt_checker_learn(&newer, &op);

    bool has_grown =
        *id && strcmp(id, newer.label.id) == 0 && newer.size >= prefetcher->source.length;
    if (has_grown) {
        ckpt_prefetcher_release(prefetcher); /* Its requests use the old ETag. */
        prefetcher->checker = newer;
        memcpy(prefetcher->etag, op.object.etag, sizeof prefetcher->etag);
    }
    ckpt_op_clear(&op);
    return has_grown;
}

/* Sets *size to the number of bytes read, which is 0 if the caller must try again. */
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

    if (first->error || first->is_misplanned || position >= end_of(first)) {
        status = ckpt_error_copy(first->error, error);
        trim_window(prefetcher, UINT64_MAX);
        *size = 0;
        return status;
    }
    *size = ckpt_min(*size, end_of(first) - position);
    return ckpt_spool_read(&first->spool, position - first->range.start, data, *size, error);
}

static ckpt_status
read_all(ckpt_prefetcher *prefetcher, uint64_t position, void *data, size_t size,
         const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    unsigned versions = 0;

    if (!prefetcher->source.url) {
        memcpy(data, (const char *)prefetcher->source.bytes + position, size);
        return CKPT_OK;
    }
    for (size_t done = 0, step; status == CKPT_OK && done < size; done += step) {
        step = size - done;
        status =
            read_some(prefetcher, position + done, (char *)data + done, &step, deadline, error);
        if (status == CKPT_CONFLICT && versions++ < MAX_NEW_VERSIONS &&
            follow_new_version(prefetcher, deadline)) {
            ckpt_error_clear(error);
            status = CKPT_OK;
        }
    }
    return status;
}

static ckpt_fetch_plan
guess_segment(uint64_t position, size_t size)
{
    uint64_t unit = size > 0                      ? RANDOM_GUESS
                    : position < SEQUENTIAL_GUESS ? CKPT_BLOCK_BYTES
                                                  : SEQUENTIAL_GUESS;
    uint64_t start = position - position % unit;
    uint64_t end =
        ckpt_pieces(position + ckpt_min(ckpt_max(size, 1), LARGEST_SEGMENT), unit) * unit;

    return (ckpt_fetch_plan){start, end - start, 0};
}

static ckpt_status
try_to_measure(ckpt_prefetcher *prefetcher, uint64_t position, size_t size,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *op;
    ckpt_status status = add_segment(prefetcher, guess_segment(position, size), deadline, error);

    if (status == CKPT_OK)
        status = ckpt_batch_next(&prefetcher->batch, deadline, &op, error);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "opening %s", prefetcher->source.url);

    segment *first = (segment *)op;
    first->ended = true;
    if (op->error)
        return ckpt_error_copy(op->error, error);

    /* The reply to a range past the end does not describe the object. */
    if (!op->object.etag[0] && op->offset > 0) {
        trim_window(prefetcher, UINT64_MAX);
        return CKPT_OK;
    }
    first->range.length = op->received;
    ckpt_spool_truncate(&first->spool, op->received);
    prefetcher->source.length = op->object.size;
    prefetcher->is_measured = true;
    prefetcher->random_end = size > 0 ? position + size : 0;
    prefetcher->run_start = prefetcher->run_end = position;
    memcpy(prefetcher->etag, op->object.etag, sizeof prefetcher->etag);
    check_plain(prefetcher, first);
    return CKPT_OK;
}

ckpt_status
ckpt_prefetcher_measure(ckpt_prefetcher *prefetcher, uint64_t position, size_t size,
                        const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = try_to_measure(prefetcher, position, size, deadline, error);

    return status == CKPT_OK && !prefetcher->is_measured
               ? try_to_measure(prefetcher, 0, 1, deadline, error)
               : status;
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

/* A scan that skips a little would otherwise send a request for each small block. */
static bool
continues_run(const ckpt_prefetcher *prefetcher, uint64_t position)
{
    unsigned halvings = prefetcher->source.halvings;
    uint64_t widest_skip = halvings > 0 && prefetcher->run_end > prefetcher->run_start
                               ? ckpt_block_bytes(halvings)
                               : 0;

    return position >= prefetcher->run_end && position - prefetcher->run_end <= widest_skip;
}

ckpt_status
ckpt_prefetcher_read(ckpt_prefetcher *prefetcher, uint64_t position, void *data, size_t size,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    /* What was fetched for a random read may be unchecked, where a whole part could be checked. */
    if (prefetcher->random_end > 0)
        trim_window(prefetcher, UINT64_MAX);
    prefetcher->random_end = 0;
    if (!continues_run(prefetcher, position)) {
        prefetcher->run_start = position;
        prefetcher->has_jumped = true;
    }
    prefetcher->run_end = position + size;
    return read_all(prefetcher, position, data, size, deadline, error);
}

ckpt_status
ckpt_prefetcher_read_at(ckpt_prefetcher *prefetcher, uint64_t position, void *data, size_t size,
                        const ckpt_deadline *deadline, ckpt_error **error)
{
    prefetcher->random_end = position + size;

    ckpt_status status = read_all(prefetcher, position, data, size, deadline, error);
    ckpt_prefetcher_release(prefetcher);
    return status;
}

uint64_t
ckpt_prefetcher_held_bytes(const ckpt_prefetcher *prefetcher)
{
    const segment *first = TAILQ_FIRST(&prefetcher->window);

    return first ? end_of(TAILQ_LAST(&prefetcher->window, ckpt_segments)) - first->range.start : 0;
}

void
ckpt_prefetcher_release(ckpt_prefetcher *prefetcher)
{
    trim_window(prefetcher, UINT64_MAX);
    while (prefetcher->batch.outstanding > 0)
        reap(prefetcher, NULL, NULL);
    prefetcher->run_start = prefetcher->run_end;
    prefetcher->is_frugal = true;
}

void
ckpt_prefetcher_destroy(ckpt_prefetcher *prefetcher)
{
    ckpt_prefetcher_release(prefetcher);
    ckpt_batch_destroy(&prefetcher->batch);
}
