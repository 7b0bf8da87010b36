/*
 * What a back end provides: one table, as for a VFS in SQLite. store.c lists the tables. Code
 * outside store/ asks for a URL's traits and never for its kind of store, so a new back end changes
 * no rule.
 */
#ifndef CKPT_STORE_BACKEND_H
#define CKPT_STORE_BACKEND_H

#include "base/workers.h"
#include "config/options.h"
#include "store/capabilities.h"
#include "store/op.h"

/* The differences between stores that higher layers need to know about. */
typedef struct {
    bool remote; /* It is reached through the `endpoint` option, and reading it back is costly. */

    bool keeps_labels;     /* If not, an object may lack the labels that it was written with. */
    bool has_links;        /* A folder may be a symbolic link, and a stat takes `finds_link`. */
    bool hides_clock;      /* Its listings tell its time only after a write, or `reads_clock`. */
    bool lists_etags;      /* Its listings show whether an object was rewritten. */
    bool batch_delete;     /* One CKPT_OP_DELETE can take many names. */
    bool server_side_copy; /* It has CKPT_OP_COPY and CKPT_OP_UPLOAD_COPY. */
} ckpt_traits;

/* What a storage provides to its back ends. All of it outlives them. */
typedef struct {
    const ckpt_options *options;
    ckpt_observer *observer;
    ckpt_workers *disk_workers; /* For short waits on a local disk. */
    ckpt_pool *pool;
} ckpt_backend_services;

typedef struct {
    const char *const *schemes; /* In lower case, without "://"; NULL ends the list. */
    bool has_buckets; /* Its URLs are scheme://bucket/key. If not, they hold a local path. */

    /* Checks a bucket's name that has a colon. NULL: no name may have one. */
    ckpt_status (*check_qualified_name)(const char *name, ckpt_error **error);

    /* Called on a storage's first use of the back end. Sends no request. */
    ckpt_status (*open)(const ckpt_backend_services *services, void **state, ckpt_error **error);
    /* Starts the operation, and ends it with ckpt_op_complete() on any thread. */
    void (*submit)(void *state, ckpt_op *op);
    ckpt_traits (*traits)(const char *url);
    /* What is known of the bucket of `url`; NULL when out of memory. If the function is NULL, the
     * back end has every capability that its traits allow. */
    ckpt_capabilities *(*capabilities)(void *state, const char *url);
    /* Whether a batch delete can name this object. NULL: it can name any. */
    bool (*can_batch)(const char *prefix, const char *name);
    /* Visits the settings by which `url` is reached. NULL: it has none. */
    ckpt_status (*describe)(void *state, const char *url, ckpt_setting_fn visit, void *context,
                            ckpt_error **error);
    /* What to add to our clock, as far as is known without a request. NULL: nothing. */
    int64_t (*clock_skew_us)(void *state, const char *url);
    /* Called once every operation has ended. May be NULL. */
    void (*close)(void *state);
} ckpt_backend;

#endif
