/* The back ends of one storage. Each operation goes to the one that its URL names. */
#ifndef CKPT_STORE_STORE_H
#define CKPT_STORE_STORE_H

#include "store/backend.h"

enum { CKPT_BACKEND_COUNT = 3 };

typedef struct {
    const ckpt_options *options;
    ckpt_observer *observer;
    ckpt_workers *timers; /* For work that is due later and never blocks. */
    ckpt_workers *disk_workers;
    ckpt_pool *pool;
    size_t max_open_files; /* The limit on open host files: for all uploads, and per download. */
    /* Counts the deletes with an unanswered attempt, which may yet land on a later object of the
     * same name. Compare it before and after deleting. */
    _Atomic uint64_t doubtful_deletes;
    atomic_bool has_warned_of_uploads; /* That they could not be listed. */

    /* Each back end is opened on first use, so that AWS's settings matter only to users of S3. */
    pthread_mutex_t mutex;
    void *states[CKPT_BACKEND_COUNT];
} ckpt_store;

/* The back end whose scheme is the `length` bytes at `scheme`, in any case, or NULL. *spelling gets
 * the scheme in lower case. */
const ckpt_backend *ckpt_backend_find(const char *scheme, size_t length, const char **spelling);

/* The back end of a parsed URL. */
const ckpt_backend *ckpt_backend_of(const char *url);

/* `options` and `observer` must outlive the store. */
ckpt_status ckpt_store_new(const ckpt_options *options, ckpt_observer *observer, ckpt_store **store,
                           ckpt_error **error);

/* Opens the back end of `url` now, so that bad settings are reported early. */
ckpt_status ckpt_store_prepare(ckpt_store *store, const char *url, ckpt_error **error);

ckpt_traits ckpt_store_traits(const char *url);

/* What the store has shown of the bucket of `url` so far. Sends no request. */
ckpt_answer ckpt_store_answer(ckpt_store *store, const char *url, ckpt_capability capability);

/* Records the result of a probe. */
void ckpt_store_learn(ckpt_store *store, const char *url, ckpt_capability capability, bool has);

/* Whether to try copying `source` to `target` without the bytes passing through us. A copy that
 * fails with CKPT_UNSUPPORTED can change this answer. */
bool ckpt_store_can_copy(ckpt_store *store, const char *source, const char *target);

/* Whether the object `name` at `prefix` can be deleted together with others. */
bool ckpt_store_can_batch(const char *prefix, const char *name);

ckpt_status ckpt_store_describe(ckpt_store *store, const char *url, ckpt_setting_fn visit,
                                void *context, ckpt_error **error);

/* Temporary keys for the identity with which S3 is reached. */
ckpt_status ckpt_store_session_keys(ckpt_store *store, ckpt_session_keys_fn take, void *context,
                                    const ckpt_deadline *deadline, ckpt_error **error);

/* The present Unix time on the clock of the store at `url`, as far as its replies have shown it. */
int64_t ckpt_store_now_us(ckpt_store *store, const char *url);

/* When to stop repeating operations: at `deadline_ms`, or with 0, after the option `timeout`. */
uint64_t ckpt_store_give_up_ms(const ckpt_store *store, uint64_t deadline_ms);

/* The operation's `done` may run before this returns, so hold no lock that `done` takes. */
void ckpt_store_submit(ckpt_store *store, ckpt_op *op);

/* Every operation must have ended. */
void ckpt_store_free(ckpt_store *store);

#endif
