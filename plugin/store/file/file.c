/* Runs the operations of the file back end on worker threads, with a pool for each lane. */
#include "store/file/file.h"

#include "base/clock.h"
#include "base/process.h"
#include "store/file/task.h"
#include "store/url.h"

#include <stdlib.h>

enum {
    LANE_THREADS = 8, /* Enough to overlap the fsyncs. */
    /* Each thread has two or three files open, and there are several lanes. */
    DESCRIPTOR_DIVISOR = 12,
    SWEEP_MS = 50,
};

typedef struct file_store file_store;

typedef struct queued_op {
    file_store *store;
    ckpt_op *op;
    ckpt_workers *lane;
    ckpt_work work;
    LIST_ENTRY(queued_op) link;
} queued_op;

struct file_store {
    ckpt_observer *observer;
    ckpt_file_clocks clocks;
    ckpt_file_shared shared;
    ckpt_workers *lanes[CKPT_LANE_COUNT];
    ckpt_workers *sweeper; /* Apart from the lanes, since a slow disk can block any of them. */

    pthread_mutex_t mutex;
    LIST_HEAD(queued_ops, queued_op) queued;
    ckpt_work sweep;
    bool is_sweep_posted;
};

/* Frees `each`, which is in no list. */
static void
carry_out(queued_op *each)
{
    ckpt_op *op = each->op;
    ckpt_file_task task = {each->store->observer, &each->store->clocks, &each->store->shared, op,
                           .path = ckpt_url_place(op->url)};

    free(each);
    task.observer->requests++;
    ckpt_log(task.observer, CKPT_LOG_TRACE, "%s %s", ckpt_op_activity(op), op->url);
    if (ckpt_file_check(&task) == CKPT_OK)
        ckpt_file_apply(&task);
    ckpt_op_complete(op);
}

static void
run(void *context)
{
    queued_op *each = context;

    pthread_mutex_lock(&each->store->mutex);
    LIST_REMOVE(each, link);
    pthread_mutex_unlock(&each->store->mutex);
    carry_out(each);
}

static void
post_sweep(file_store *store)
{
    store->is_sweep_posted = !LIST_EMPTY(&store->queued);
    if (store->is_sweep_posted)
        ckpt_workers_post(store->sweeper, &store->sweep, SWEEP_MS);
}

/*
 * Fails queued operations that are cancelled or past their deadline, so that their callers need not
 * wait for a slow disk to work through the queue.
 */
static void
sweep(void *context)
{
    file_store *store = context;
    struct queued_ops ended = LIST_HEAD_INITIALIZER(ended);
    uint64_t now_ms = ckpt_clock_ms();

    pthread_mutex_lock(&store->mutex);
    for (queued_op *each = LIST_FIRST(&store->queued), *next; each; each = next) {
        const ckpt_op *op = each->op;
        bool is_over =
            (op->cancelled && *op->cancelled) || (op->deadline_ms && now_ms >= op->deadline_ms);

        next = LIST_NEXT(each, link);
        if (is_over && ckpt_workers_withdraw(each->lane, &each->work)) {
            LIST_REMOVE(each, link);
            LIST_INSERT_HEAD(&ended, each, link);
        }
    }
    post_sweep(store);
    pthread_mutex_unlock(&store->mutex);

    for (queued_op *each = LIST_FIRST(&ended), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        carry_out(each);
    }
}

static void
submit(void *state, ckpt_op *op)
{
    file_store *store = state;
    queued_op *each = malloc(sizeof *each);

    if (!each) {
        (void)ckpt_no_memory(&op->error);
        ckpt_op_complete(op);
        return;
    }
    *each = (queued_op){store, op, store->lanes[ckpt_op_lane(op)],
                        .work = {.run = run, .context = each}};

    pthread_mutex_lock(&store->mutex);
    LIST_INSERT_HEAD(&store->queued, each, link);
    ckpt_workers_post(each->lane, &each->work, op->delay_ms);
    if (!store->is_sweep_posted)
        post_sweep(store);
    pthread_mutex_unlock(&store->mutex);
}

/* The sweeper ends first, because it uses the lanes. */
static void
close_files(void *state)
{
    file_store *store = state;

    ckpt_workers_free(store->sweeper);
    for (int lane = 0; lane < CKPT_LANE_COUNT; lane++)
        ckpt_workers_free(store->lanes[lane]);
    ckpt_file_clocks_destroy(&store->clocks);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

static ckpt_status
open_files(const ckpt_backend_services *services, void **state, ckpt_error **error)
{
    file_store *made = calloc(1, sizeof *made);
    size_t threads = ckpt_descriptor_share(DESCRIPTOR_DIVISOR, LANE_THREADS);
    ckpt_status status = CKPT_OK;

    if (!made)
        return ckpt_no_memory(error);
    made->observer = services->observer;
    made->sweep = (ckpt_work){.run = sweep, .context = made};
    ckpt_file_clocks_init(&made->clocks);
    made->shared.is_single_writer = services->options->single_writer;
    pthread_mutex_init(&made->mutex, NULL);
    for (int lane = 0; status == CKPT_OK && lane < CKPT_LANE_COUNT; lane++)
        status = ckpt_workers_new(threads, threads, &made->lanes[lane], error);
    if (status == CKPT_OK)
        status = ckpt_workers_new(1, 1, &made->sweeper, error);
    if (status == CKPT_OK)
        *state = made;
    else
        close_files(made);
    return status;
}

/* `keeps_labels` is not promised: labels are extended attributes, which some file systems lack. */
static ckpt_traits
traits(const char *url)
{
    (void)url;
    return (ckpt_traits){
        .has_links = true, .hides_clock = true, .batch_delete = true, .server_side_copy = true};
}

static int64_t
clock_skew_us(void *state, const char *url)
{
    return ckpt_file_clocks_skew_us(&((file_store *)state)->clocks, ckpt_url_place(url));
}

const ckpt_backend ckpt_file_backend = {
    .schemes = (const char *const[]){"file", NULL},
    .open = open_files,
    .submit = submit,
    .traits = traits,
    .clock_skew_us = clock_skew_us,
    .close = close_files,
};
