#include "store/store.h"

#include "base/clock.h"
#include "base/process.h"
#include "store/file/file.h"
#include "store/memory/memory.h"
#include "store/s3/s3.h"
#include "store/s3/session_keys.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A transfer runs one disk job at a time, so this is enough for the default connections. */
enum { MAX_DISK_WORKERS = 64 };

/* Twice the default number of connections. plugin.h promises this to a ckpt_sink. */
enum { MAX_OPEN_FILES = 128 };

static const ckpt_backend *const backends[] = {&ckpt_s3_backend, &ckpt_file_backend,
                                               &ckpt_memory_backend};

_Static_assert(CKPT_COUNT(backends) == CKPT_BACKEND_COUNT, "each needs a place for its state");

const ckpt_backend *
ckpt_backend_find(const char *scheme, size_t length, const char **spelling)
{
    for (size_t i = 0; i < CKPT_COUNT(backends); i++) {
        for (const char *const *name = backends[i]->schemes; *name; name++) {
            if (strlen(*name) == length && strncasecmp(scheme, *name, length) == 0) {
                *spelling = *name;
                return backends[i];
            }
        }
    }
    return NULL;
}

const ckpt_backend *
ckpt_backend_of(const char *url)
{
    return ckpt_backend_find(url, strcspn(url, ":"), &(const char *){NULL});
}

/* While the page cache keeps up, more writers than this only contend for file locks. */
static size_t
usual_disk_workers(const ckpt_options *options)
{
    return ckpt_min(options->io_threads, MAX_DISK_WORKERS);
}

ckpt_status
ckpt_store_new(const ckpt_options *options, ckpt_observer *observer, ckpt_store **store,
               ckpt_error **error)
{
    ckpt_store *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->options = options;
    made->observer = observer;
    made->max_open_files = ckpt_descriptor_share(4, MAX_OPEN_FILES);
    pthread_mutex_init(&made->mutex, NULL);

    ckpt_status status = ckpt_workers_new(1, 1, &made->timers, error);
    if (status == CKPT_OK)
        status = ckpt_workers_new(usual_disk_workers(options), MAX_DISK_WORKERS,
                                  &made->disk_workers, error);
    if (status == CKPT_OK &&
        !(made->pool = ckpt_pool_new(options->memory_budget_bytes, options->part_bytes,
                                     options->spill_dir, made->disk_workers, observer)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        *store = made;
    else
        ckpt_store_free(made);
    return status;
}

static size_t
index_of(const ckpt_backend *backend)
{
    size_t i = 0;

    while (i + 1 < CKPT_COUNT(backends) && backends[i] != backend)
        i++;
    return i;
}

int64_t
ckpt_store_now_us(ckpt_store *store, const char *url)
{
    const ckpt_backend *backend = ckpt_backend_of(url);

    pthread_mutex_lock(&store->mutex);
    void *state = store->states[index_of(backend)];
    pthread_mutex_unlock(&store->mutex);

    int64_t skew_us = state && backend->clock_skew_us ? backend->clock_skew_us(state, url) : 0;
    return ckpt_unix_time_us() + skew_us;
}

uint64_t
ckpt_store_give_up_ms(const ckpt_store *store, uint64_t deadline_ms)
{
    return deadline_ms ? deadline_ms : ckpt_clock_ms() + store->options->timeout_ms;
}

static ckpt_status
open_backend(ckpt_store *store, const ckpt_backend *backend, void **state, ckpt_error **error)
{
    ckpt_backend_services services = {store->options, store->observer, store->disk_workers,
                                      store->pool};
    ckpt_status status = CKPT_OK;
    size_t i = index_of(backend);

    pthread_mutex_lock(&store->mutex);
    if (!store->states[i])
        status = backend->open(&services, &store->states[i], error);
    *state = store->states[i];
    pthread_mutex_unlock(&store->mutex);
    return status;
}

ckpt_status
ckpt_store_prepare(ckpt_store *store, const char *url, ckpt_error **error)
{
    return open_backend(store, ckpt_backend_of(url), &(void *){NULL}, error);
}

ckpt_traits
ckpt_store_traits(const char *url)
{
    return ckpt_backend_of(url)->traits(url);
}

static ckpt_capabilities *
capabilities_of(ckpt_store *store, const ckpt_backend *backend, const char *url)
{
    void *state;

    return open_backend(store, backend, &state, NULL) == CKPT_OK ? backend->capabilities(state, url)
                                                                 : NULL;
}

ckpt_answer
ckpt_store_answer(ckpt_store *store, const char *url, ckpt_capability capability)
{
    const ckpt_backend *backend = ckpt_backend_of(url);

    if (!backend->capabilities)
        return CKPT_PRESENT;

    ckpt_capabilities *known = capabilities_of(store, backend, url);
    return known ? known->answers[capability] : CKPT_UNKNOWN;
}

void
ckpt_store_learn(ckpt_store *store, const char *url, ckpt_capability capability, bool has)
{
    const ckpt_backend *backend = ckpt_backend_of(url);
    ckpt_capabilities *known = backend->capabilities ? capabilities_of(store, backend, url) : NULL;

    if (known)
        ckpt_capability_learn(known, capability, has);
}

bool
ckpt_store_can_copy(ckpt_store *store, const char *source, const char *target)
{
    ckpt_capability needed =
        ckpt_url_same_root(source, target) ? CKPT_HAS_COPY : CKPT_HAS_COPY_BETWEEN_BUCKETS;

    return ckpt_backend_of(source) == ckpt_backend_of(target) &&
           ckpt_store_traits(target).server_side_copy &&
           ckpt_store_answer(store, target, needed) != CKPT_ABSENT;
}

bool
ckpt_store_can_batch(const char *prefix, const char *name)
{
    const ckpt_backend *backend = ckpt_backend_of(prefix);

    return backend->traits(prefix).batch_delete &&
           (!backend->can_batch || backend->can_batch(prefix, name));
}

ckpt_status
ckpt_store_describe(ckpt_store *store, const char *url, ckpt_setting_fn visit, void *context,
                    ckpt_error **error)
{
    const ckpt_backend *backend = ckpt_backend_of(url);
    void *state;

    if (!backend->describe)
        return CKPT_OK;
    ckpt_status status = open_backend(store, backend, &state, error);
    return status == CKPT_OK ? backend->describe(state, url, visit, context, error) : status;
}

ckpt_status
ckpt_store_session_keys(ckpt_store *store, ckpt_session_keys_fn take, void *context,
                        const ckpt_deadline *deadline, ckpt_error **error)
{
    return ckpt_s3_session_keys(store->options, store->observer, take, context, deadline, error);
}

void
ckpt_store_submit(ckpt_store *store, ckpt_op *op)
{
    const ckpt_backend *backend = ckpt_backend_of(op->url);
    void *state;

    if (open_backend(store, backend, &state, &op->error) == CKPT_OK)
        backend->submit(state, op);
    else
        ckpt_op_complete(op);
}

void
ckpt_store_free(ckpt_store *store)
{
    if (!store)
        return;
    ckpt_workers_free(store->timers);
    ckpt_workers_free(store->disk_workers);
    for (size_t i = 0; i < CKPT_COUNT(backends); i++) {
        if (store->states[i] && backends[i]->close)
            backends[i]->close(store->states[i]);
    }
    ckpt_pool_free(store->pool);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}
