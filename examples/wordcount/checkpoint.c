/*
 * Takes checkpoints and savepoints, and resumes from them. The metadata of both is a header, and
 * then a handle for each worker.
 */
#include "checkpoint.h"

#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record.h"
#include "storage.h"

enum { SETTLE_ATTEMPTS = 2 };

#define MAGIC "wordcnt1"

/* The numbers are little-endian. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint64_t workers;
    uint64_t input_size;
    uint64_t position;
};

/* ---- Taking a checkpoint or a savepoint ------------------------------------------------------ */

/* The barrier follows the words down each pipe, so every worker saves at the same position. */
static void
send_barrier(const struct worker *worker, const ckpt_location *location)
{
    size_t size;
    const void *reference = ckpt->location->reference(location, &size);

    record_write(worker->orders, RECORD_BARRIER, ckpt->location->id(location), reference, size);
    fflush(worker->orders);
}

static bool
receive_state(struct worker *worker)
{
    struct record answer = {0};
    ckpt_error *error = NULL;
    bool is_saved = record_expect(worker->answers, RECORD_HANDLE, &answer);

    if (is_saved && answer.size > 0)
        is_saved = succeeded(
            ckpt->handle->from_bytes(answer.bytes, answer.size, &worker->state, &error), &error);
    record_clear(&answer);
    return is_saved;
}

/* The store copies the state by itself, so no byte of it passes through this machine. */
static bool
duplicate_state(struct worker *worker, const ckpt_origin *origin, ckpt_location *location)
{
    ckpt_handle *original = worker->state;
    ckpt_error *error = NULL;
    ckpt_status status = ckpt->location->duplicate(location, original, origin, CKPT_STATE_EXCLUSIVE,
                                                   NULL, &worker->state, &error);

    ckpt->handle->free(original);
    return succeeded(status, &error);
}

/* Bring each worker's `state` into `location`. It waits for every worker even after one has failed:
 * none may be writing during the clean-up. */
static bool
gather_state(struct job *job, ckpt_location *location)
{
    const ckpt_origin origin = {.size = sizeof origin, .completed = job->latest};
    bool whole = true;

    for (size_t i = 0; i < job->pool.count; i++) {
        struct worker *worker = &job->pool.workers[i];

        if (worker->state == NULL ||
            !ckpt->location->can_duplicate(location, worker->state, &origin)) {
            worker_forget_state(worker);
            send_barrier(worker, location);
        }
    }
    for (size_t i = 0; i < job->pool.count; i++) {
        struct worker *worker = &job->pool.workers[i];

        if (!(worker->state != NULL ? duplicate_state(worker, &origin, location)
                                    : receive_state(worker))) {
            warnx("worker %zu did not save its state", i);
            whole = false;
        }
    }
    return whole;
}

/* write_handle() also declares each handle, so that tools that do not know this engine can verify
 * and copy the checkpoint. */
static bool
write_metadata(const struct job *job, ckpt_metadata *metadata)
{
    struct header header = {
        .workers = htole64(job->pool.count),
        .input_size = htole64((uint64_t)job->input_size),
        .position = htole64((uint64_t)job->position),
    };
    ckpt_error *error = NULL;
    ckpt_status status;

    memcpy(header.magic, MAGIC, sizeof header.magic);
    status = ckpt->metadata->write(metadata, &header, sizeof header, NULL, &error);
    for (size_t i = 0; status == CKPT_OK && i < job->pool.count; i++)
        status =
            ckpt->metadata->write_handle(metadata, NULL, job->pool.workers[i].state, NULL, &error);
    return succeeded(status, &error);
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
write_checkpoint(struct job *job, ckpt_location *location)
{
    int64_t id = ckpt->location->id(location);
    ckpt_completed *completed = NULL;
    ckpt_metadata *metadata;
    ckpt_error *error = NULL;

    if (!succeeded(ckpt->location->metadata_stream(location, &metadata, &error), &error))
        return NULL;
    if (gather_state(job, location) && write_metadata(job, metadata)) {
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

/* Frees `location`. Exits on failure. */
static ckpt_completed *
complete(struct job *job, ckpt_location *location)
{
    const ckpt_checkpoint_info *info;
    ckpt_completed *completed;
    ckpt_error *error = NULL;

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
    return completed;
}

void
checkpoint_take(struct job *job)
{
    ckpt_location *location;
    ckpt_completed *completed;
    ckpt_error *error = NULL;

    require(ckpt->storage->next_location(job->storage, NULL, &location, &error), &error);
    completed = complete(job, location);

    /* The previous checkpoint is no longer needed. If removing it fails, the next run tries
     * again. */
    if (job->latest != NULL)
        succeeded(ckpt->completed->dispose(job->latest, NULL, &error), &error);
    ckpt->completed->free(job->latest);
    job->latest = completed;
}

void
checkpoint_stop_with_savepoint(struct job *job)
{
    ckpt_location *location;
    ckpt_completed *savepoint;
    ckpt_error *error = NULL;

    /* The checkpoint comes first, so that the job can go on from here too. No word arrives after
     * it, so the savepoint can duplicate all of its state. */
    checkpoint_take(job);
    require(ckpt->storage->savepoint_location(job->storage, ckpt->completed->info(job->latest)->id,
                                              job->settings->savepoint_folder, NULL, &location,
                                              &error),
            &error);
    savepoint = complete(job, location);
    puts(ckpt->completed->info(savepoint)->pointer);
    ckpt->completed->free(savepoint);
}

/* ---- Resuming -------------------------------------------------------------------------------- */

static void
read_header(struct job *job, ckpt_reader *reader, const char *pointer)
{
    struct header header;
    ckpt_error *error = NULL;
    size_t size;

    require(ckpt->reader->read(reader, &header, sizeof header, NULL, &size, &error), &error);
    if (size != sizeof header || memcmp(header.magic, MAGIC, sizeof header.magic) != 0)
        errx(EXIT_FAILURE, "%s was not written by this program", pointer);
    if (le64toh(header.workers) != job->pool.count)
        errx(EXIT_FAILURE, "%s needs --workers %" PRIu64, pointer, le64toh(header.workers));
    if (le64toh(header.input_size) != (uint64_t)job->input_size)
        errx(EXIT_FAILURE, "%s is for another input, of %" PRIu64 " bytes", pointer,
             le64toh(header.input_size));
    job->position = (int64_t)le64toh(header.position);
}

static void
restore(struct job *job, const ckpt_completed *checkpoint)
{
    const char *pointer = ckpt->completed->info(checkpoint)->pointer;
    struct record record = {0};
    ckpt_handle *handle;
    ckpt_reader *reader;
    ckpt_error *error = NULL;

    require(ckpt->completed->metadata(checkpoint, &handle, &error), &error);
    reader = handle_open(handle, checkpoint);
    ckpt->handle->free(handle);
    read_header(job, reader, pointer);

    for (size_t i = 0; i < job->pool.count; i++) {
        FILE *orders = job->pool.workers[i].orders;

        require(ckpt->reader->read_handle(reader, NULL, &handle, &error), &error);
        record_write(orders, RECORD_RESTORE, 0, pointer, strlen(pointer));
        handle_send(handle, orders);
        fflush(orders);
        ckpt->handle->free(handle);
    }
    /* Nothing may be disposed or printed until this checkpoint has proved readable. */
    for (size_t i = 0; i < job->pool.count; i++) {
        if (!record_expect(job->pool.workers[i].answers, RECORD_END, &record))
            errx(EXIT_FAILURE, "worker %zu could not restore its state from %s", i, pointer);
    }
    warnx("resuming from %s at offset %" PRId64, pointer, job->position);

    ckpt->reader->close(reader);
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

/* The savepoint is its owner's to remove, so it does not become `latest`. */
static void
start(struct job *job)
{
    const char *pointer = job->settings->savepoint_pointer;
    ckpt_completed *savepoint;
    ckpt_error *error = NULL;

    if (pointer == NULL) {
        warnx("no checkpoint yet; starting from the beginning");
        return;
    }
    require(ckpt->storage->resolve(job->storage, pointer, NULL, &savepoint, &error), &error);
    restore(job, savepoint);
    ckpt->completed->free(savepoint);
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
        start(job);
    } else {
        require(status, &error);
        restore(job, job->latest);
    }
    require(ckpt->storage->list(job->storage, NULL, dispose_unless_latest, job, NULL, &error),
            &error);
}
