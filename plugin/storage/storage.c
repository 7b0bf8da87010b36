#include "storage/storage.h"

#include "base/cpus.h"
#include "base/process.h"
#include "config/inherit.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ckpt_status
take_urls(ckpt_storage *storage, const ckpt_config *config, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (config->job_id && !ckpt_is_segment(config->job_id))
        return ckpt_fail(error, CKPT_INVALID,
                         "the job id '%s' is not one path segment of printable UTF-8",
                         config->job_id);
    if (config->savepoint_url)
        status = ckpt_url_parse(config->savepoint_url, &storage->savepoint_url, error);
    if (status == CKPT_OK && config->job_id && !(storage->job_id = strdup(config->job_id)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK && config->checkpoint_url)
        status = ckpt_url_parse(config->checkpoint_url, &storage->checkpoint_url, error);
    storage->options.inline_only |= !config->checkpoint_url;
    if (status != CKPT_OK || !config->checkpoint_url)
        return status;

    storage->job_url = config->job_id ? ckpt_url_child(storage->checkpoint_url, config->job_id)
                                      : strdup(storage->checkpoint_url);
    return storage->job_url ? CKPT_OK : ckpt_no_memory(error);
}

/* An event loop needs several connections to keep a CPU busy, and to judge which one is slow. */
static uint64_t
usual_io_threads(const ckpt_options *options)
{
    enum { CONNECTIONS_PER_LOOP = 8, MOST_LOOPS = 64 };

    return ckpt_min(ckpt_min(ckpt_usable_cpus(), MOST_LOOPS),
                    ckpt_max(options->max_connections / CONNECTIONS_PER_LOOP, 1));
}

static ckpt_status
take_options(const ckpt_storage *source, const ckpt_config *config, ckpt_options *options,
             ckpt_error **error)
{
    ckpt_status status =
        ckpt_options_gather(config->default_options, config->options, options, error);

    options->host_keys = config->keys;
    options->host_keys_context = config->keys_context;
    if (status == CKPT_OK && source)
        status = ckpt_options_inherit(&source->options,
                                      !source->job_url || ckpt_store_traits(source->job_url).remote,
                                      options, error);
    return status == CKPT_OK ? ckpt_options_check(options, error) : status;
}

/* `source` is NULL except for a target. */
static ckpt_status
open_storage(const ckpt_storage *source, const ckpt_config *config, ckpt_storage **storage,
             ckpt_error **error)
{
    ckpt_storage *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->references = 1;
    made->process = getpid();
    ckpt_identity_of_self(made->identity);
    made->observer.log = config->log;
    made->observer.log_context = config->log_context;
    made->observer.log_level = config->log_level ? config->log_level : CKPT_LOG_WARNING;
    pthread_mutex_init(&made->observer.fault_mutex, NULL);
    pthread_mutex_init(&made->mutex, NULL);
    pthread_mutex_init(&made->idle_readers.mutex, NULL);
    ckpt_uploader_init(&made->uploader, NULL);

    ckpt_status status = ckpt_process_init(error);
    if (status == CKPT_OK)
        status = take_options(source, config, &made->options, error);
    if (made->options.io_threads == 0)
        made->options.io_threads = usual_io_threads(&made->options);
    made->epoch = made->options.epoch;
    made->is_target = source != NULL;
    if (status == CKPT_OK)
        status = take_urls(made, config, error);
    if (status == CKPT_OK)
        status = ckpt_store_new(&made->options, &made->observer, &made->store, error);
    made->uploader.store = made->store;
    if (status == CKPT_OK && made->job_url)
        status = ckpt_store_prepare(made->store, made->job_url, error);

    if (status == CKPT_OK)
        *storage = made;
    else
        ckpt_storage_release(made);
    return status;
}

ckpt_status
ckpt_storage_open(const ckpt_config *config, ckpt_storage **storage, ckpt_error **error)
{
    return open_storage(NULL, config, storage, error);
}

ckpt_status
ckpt_storage_open_target(ckpt_storage *source, const ckpt_config *config, ckpt_storage **storage,
                         ckpt_error **error)
{
    ckpt_status status = open_storage(source, config, storage, error);

    if (status == CKPT_OK) {
        ckpt_pool_stop_spilling(source->store->pool);
        ckpt_pool_stop_spilling((*storage)->store->pool);
    }
    return status;
}

uint64_t
ckpt_storage_inline_limit(const ckpt_storage *storage)
{
    const ckpt_options *options = &storage->options;

    return options->inline_only ? options->max_state_bytes : options->inline_threshold_bytes;
}

ckpt_status
ckpt_storage_check_persistent(const ckpt_storage *storage, const char *what, ckpt_error **error)
{
    return storage->job_url
               ? CKPT_OK
               : ckpt_fail(error, CKPT_INVALID, "%s needs a storage with a checkpoint URL", what);
}

ckpt_storage *
ckpt_storage_retain(ckpt_storage *storage)
{
    storage->references++;
    return storage;
}

void
ckpt_storage_release(ckpt_storage *storage)
{
    if (!storage || --storage->references > 0)
        return;
    ckpt_uploader_abort(&storage->uploader, 0, NULL, NULL);
    ckpt_store_free(storage->store);
    ckpt_uploader_destroy(&storage->uploader);
    pthread_mutex_destroy(&storage->observer.fault_mutex);
    pthread_mutex_destroy(&storage->mutex);
    pthread_mutex_destroy(&storage->idle_readers.mutex);
    ckpt_index_clear(&storage->doubtful_discards, false);
    if (storage->history)
        storage->free_history(storage->history);
    ckpt_options_clear(&storage->options);
    free(storage->checkpoint_url);
    free(storage->job_url);
    free(storage->job_id);
    free(storage->savepoint_url);
    free(storage);
}
