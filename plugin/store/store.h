/* All back ends behind one door: an operation goes to the one that its URL names. */
#ifndef CKPT_STORE_STORE_H
#define CKPT_STORE_STORE_H

#include "base/workers.h"
#include "config/options.h"
#include "store/op.h"

typedef struct {
    const ckpt_options *options;
    ckpt_observer *observer;
    ckpt_workers *workers;
    ckpt_pool *pool;

    pthread_mutex_t mutex;
    struct ckpt_s3 *s3; /* Made on first use, so that AWS's settings matter to S3 alone. */
} ckpt_store;

/* `options` and `observer` must outlive the store. */
ckpt_status ckpt_store_new(const ckpt_options *options, ckpt_observer *observer, ckpt_store **store,
                           ckpt_error **error);

/* Starts the back end of `url`, to learn early of a fault in its settings. */
ckpt_status ckpt_store_prepare(ckpt_store *store, const char *url, ckpt_error **error);

ckpt_status ckpt_store_describe(ckpt_store *store, const char *url, ckpt_setting_fn visit,
                                void *context, ckpt_error **error);

/* When to stop repeating operations: at `deadline_ms`, or with 0, after the option `timeout`. */
uint64_t ckpt_store_give_up_ms(const ckpt_store *store, uint64_t deadline_ms);

/* Whether the object `name` at `prefix` can be deleted together with others. */
bool ckpt_store_can_batch(const char *prefix, const char *name);

/* No lock may be held that the operation's `done` takes. */
void ckpt_store_submit(ckpt_store *store, ckpt_op *op);

/* No operation may be unfinished. */
void ckpt_store_free(ckpt_store *store);

#endif
