/*
 * Takes checkpoints and resumes from them. A checkpoint's metadata is a RECORD_WORKERS, a
 * RECORD_INPUT_SIZE, a RECORD_POSITION, and then a RECORD_HANDLE for each worker.
 */
#include "checkpoint.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record.h"
#include "storage.h"

enum { SETTLE_ATTEMPTS = 2 };

/* ---- Taking a checkpoint --------------------------------------------------------------------- */

/* The barrier follows the words down each pipe, so every worker saves at the same position. */
static void
send_barriers(const struct pool *pool, const ckpt_location *location)
{
    size_t size;
    const void *reference = ckpt->location->reference(location, &size);

    for (size_t i = 0; i < pool->count; i++) {
        FILE *orders = pool->workers[i].orders;

        record_write(orders, RECORD_BARRIER, ckpt->location->id(location), reference, size);
        fflush(orders);
    }
}

/* Declaring its handles lets tools that do not know this engine verify and copy a checkpoint. */
static bool
declare_state(ckpt_metadata *metadata, const struct record *state)
{
    ckpt_handle *handle = NULL;
    ckpt_error *error = NULL;
    ckpt_status status = CKPT_OK;

    if (state->size > 0)
        status = ckpt->handle->from_bytes(state->bytes, state->size, &handle, &error);
    if (status == CKPT_OK)
        status = ckpt->metadata->declare(metadata, NULL, &handle, 1, &error);
    ckpt->handle->free(handle);
    return succeeded(status, &error);
}

/* Waits for every worker even after one has failed: none may be writing during the clean-up. */
static bool
gather_metadata(const struct job *job, ckpt_metadata *metadata)
{
    FILE *file = metadata_as_file(metadata);
    struct record state = {0};
    bool whole = true;

    record_write(file, RECORD_WORKERS, (int64_t)job->pool.count, NULL, 0);
    record_write(file, RECORD_INPUT_SIZE, job->input_size, NULL, 0);
    record_write(file, RECORD_POSITION, job->position, NULL, 0);
    for (size_t i = 0; i < job->pool.count; i++) {
        if (record_expect(job->pool.workers[i].answers, RECORD_HANDLE, &state) &&
            declare_state(metadata, &state)) {
            record_write(file, RECORD_HANDLE, 0, state.bytes, state.size);
        } else {
            warnx("worker %zu did not save its state", i);
            whole = false;
        }
    }
    record_clear(&state);
    return fclose(file) == 0 && whole;
}

/* NULL on failure. If the store's answer is lost, the plugin repeats the commit to find out. */
static ckpt_completed *
commit(ckpt_metadata *metadata)
{
    const ckpt_call call = {.size = sizeof call, .settle_attempts = SETTLE_ATTEMPTS};
    ckpt_completed *completed;
    ckpt_error *error = NULL;

    succeeded(ckpt->metadata->finalize(metadata, &call, &completed, &error), &error);
    return completed;
}

/* NULL on failure. */
static ckpt_completed *
write_checkpoint(const struct job *job, ckpt_location *location)
{
    int64_t id = ckpt->location->id(location);
    ckpt_completed *completed = NULL;
    ckpt_metadata *metadata;
    ckpt_error *error = NULL;

    if (!succeeded(ckpt->location->metadata_stream(location, &metadata, &error), &error))
        return NULL;
    send_barriers(&job->pool, location);
    if (gather_metadata(job, metadata)) {
        if (id == job->settings->pause_at_id) {
            warnx("paused with the state of checkpoint %" PRId64 " written, not committed", id);
            for (;;)
                pause();
        }
        completed = commit(metadata);
    }
    ckpt->metadata->close(metadata);
    return completed;
}

void
checkpoint_take(struct job *job)
{
    const ckpt_checkpoint_info *info;
    ckpt_location *location;
    ckpt_completed *completed;
    ckpt_error *error = NULL;

    require(ckpt->storage->next_location(job->storage, NULL, &location, &error), &error);
    completed = write_checkpoint(job, location);
    if (completed == NULL) {
        /* Safe even if the outcome is still unknown: the plugin then removes nothing. */
        require(ckpt->location->dispose_on_failure(location, NULL, &error), &error);
        errx(EXIT_FAILURE, "gave up on %s; run again to resume", ckpt->location->pointer(location));
    }
    ckpt->location->free(location);
    info = ckpt->completed->info(completed);
    warnx("committed %s (%" PRIu64 " bytes) at offset %" PRId64, info->pointer, info->bytes,
          job->position);

    /* The previous checkpoint is no longer needed. If removing it fails, the next run tries
     * again. */
    if (job->latest != NULL)
        succeeded(ckpt->completed->dispose(job->latest, NULL, &error), &error);
    ckpt->completed->free(job->latest);
    job->latest = completed;
}

/* ---- Resuming -------------------------------------------------------------------------------- */

static int64_t
read_field(FILE *file, enum record_type type, struct record *record)
{
    if (!record_expect(file, type, record))
        errx(EXIT_FAILURE, "the latest checkpoint was not written by this program");
    return record->number;
}

static void
restore(struct job *job)
{
    const char *pointer = ckpt->completed->info(job->latest)->pointer;
    struct record record = {0};
    ckpt_handle *metadata;
    ckpt_error *error = NULL;
    FILE *file;

    require(ckpt->completed->metadata(job->latest, &metadata, &error), &error);
    file = handle_as_file(metadata, job->latest);
    if (read_field(file, RECORD_WORKERS, &record) != (int64_t)job->pool.count)
        errx(EXIT_FAILURE, "%s needs --workers %" PRId64, pointer, record.number);
    if (read_field(file, RECORD_INPUT_SIZE, &record) != job->input_size)
        errx(EXIT_FAILURE, "%s is for another input, of %" PRId64 " bytes", pointer, record.number);
    job->position = read_field(file, RECORD_POSITION, &record);

    for (size_t i = 0; i < job->pool.count; i++) {
        FILE *orders = job->pool.workers[i].orders;

        read_field(file, RECORD_HANDLE, &record);
        record_write(orders, RECORD_RESTORE, 0, pointer, strlen(pointer));
        record_write(orders, RECORD_HANDLE, 0, record.bytes, record.size);
        fflush(orders);
    }
    /* Nothing may be disposed or printed until this checkpoint has proved readable. */
    for (size_t i = 0; i < job->pool.count; i++) {
        if (!record_expect(job->pool.workers[i].answers, RECORD_END, &record))
            errx(EXIT_FAILURE, "worker %zu could not restore its state from %s", i, pointer);
    }
    warnx("resuming from %s at offset %" PRId64, pointer, job->position);

    fclose(file);
    ckpt->handle->free(metadata);
    record_clear(&record);
}

/* This run owns the job, so no other checkpoint can be in progress. */
static int
dispose_unless_latest(void *context, const ckpt_checkpoint_info *info)
{
    const struct job *job = context;
    ckpt_error *error = NULL;

    if (job->latest != NULL && info->id == ckpt->completed->info(job->latest)->id)
        return 0;
    if (succeeded(ckpt->storage->dispose(job->storage, info->pointer, NULL, NULL, &error), &error))
        warnx("disposed %s %s", info->flags & CKPT_CHECKPOINT_COMPLETE ? "old" : "abandoned",
              info->pointer);
    return 0;
}

/* The run that this one replaces may still be alive. From here on it can change nothing, so the
 * latest checkpoint that is read afterwards stays the latest. */
static void
acquire(const struct job *job)
{
    ckpt_error *error = NULL;
    uint64_t epoch;

    require(ckpt->storage->acquire(job->storage, NULL, &epoch, &error), &error);
    warnx("acquired the job, with epoch %" PRIu64, epoch);
    for (size_t i = 0; i < job->pool.count; i++) {
        FILE *orders = job->pool.workers[i].orders;

        record_write(orders, RECORD_EPOCH, (int64_t)epoch, NULL, 0);
        fflush(orders);
    }
}

void
checkpoint_resume(struct job *job)
{
    ckpt_error *error = NULL;
    ckpt_status status;

    acquire(job);
    status = ckpt->storage->latest(job->storage, NULL, NULL, &job->latest, &error);

    /* Only CKPT_NOT_FOUND proves that there is no checkpoint. Starting afresh after any other
     * failure could discard progress. */
    if (status == CKPT_NOT_FOUND) {
        ckpt->error->free(error);
        warnx("no checkpoint yet; starting from the beginning");
    } else {
        require(status, &error);
        restore(job);
    }
    require(ckpt->storage->list(job->storage, NULL, dispose_unless_latest, job, NULL, &error),
            &error);
}
