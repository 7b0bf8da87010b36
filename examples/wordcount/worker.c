/* Counts words, and saves and restores the counts when the coordinator asks. */
#include "worker.h"

#include <err.h>
#include <stdlib.h>

#include "counts.h"
#include "record.h"
#include "storage.h"

/* Write the counts into the coordinator's checkpoint, and answer with their handle. */
static void
save_state(ckpt_storage *storage, const struct counts *counts, const struct record *barrier)
{
    ckpt_location *location;
    ckpt_stream *stream;
    ckpt_handle *handle;
    ckpt_error *error = NULL;
    FILE *file;

    require(ckpt->storage->location_from_reference(storage, barrier->number, barrier->bytes,
                                                   barrier->size, &location, &error),
            &error);
    require(ckpt->location->state_stream(location, CKPT_STATE_EXCLUSIVE, &stream, &error), &error);

    /* Parts upload in the background while later ones are still being written. */
    file = stream_as_file(stream);
    counts_write(counts, file);
    if (fclose(file) != 0)
        exit(EXIT_FAILURE);
    require(ckpt->stream->finish(stream, 0, NULL, &handle, &error), &error);
    handle_send(handle, stdout);

    ckpt->handle->free(handle);
    ckpt->stream->close(stream);
    ckpt->location->free(location);
}

/* A handle names no bucket or job, so it is read against the checkpoint at `pointer`. */
static void
restore_state(ckpt_storage *storage, struct counts *counts, const char *pointer)
{
    struct record record = {0};
    ckpt_completed *checkpoint;
    ckpt_handle *handle;
    ckpt_error *error = NULL;
    FILE *file;

    if (!record_expect(stdin, RECORD_HANDLE, &record))
        errx(EXIT_FAILURE, "the coordinator sent no handle to restore");
    if (record.size == 0)
        goto out;
    require(ckpt->handle->from_bytes(record.bytes, record.size, &handle, &error), &error);
    require(ckpt->storage->resolve(storage, pointer, NULL, &checkpoint, &error), &error);

    file = handle_as_file(handle, checkpoint);
    while (record_read(file, &record))
        counts_add(counts, record.bytes, record.number);

    fclose(file);
    ckpt->completed->free(checkpoint);
    ckpt->handle->free(handle);
out:
    record_write(stdout, RECORD_END, 0, NULL, 0);
    record_clear(&record);
}

void
worker_run(const struct settings *settings)
{
    ckpt_storage *storage;
    struct counts counts = {0};
    struct record order = {0};

    /* A coordinator that could not acquire the job has said why. */
    if (!record_expect(stdin, RECORD_EPOCH, &order))
        exit(EXIT_FAILURE);
    storage = storage_open(settings, order.number);

    while (record_read(stdin, &order)) {
        switch (order.type) {
        case RECORD_WORD:
            counts_add(&counts, order.bytes, 1);
            break;
        case RECORD_BARRIER:
            save_state(storage, &counts, &order);
            break;
        case RECORD_RESTORE:
            restore_state(storage, &counts, order.bytes);
            break;
        case RECORD_REPORT:
            counts_write(&counts, stdout);
            record_write(stdout, RECORD_END, 0, NULL, 0);
            break;
        default:
            errx(EXIT_FAILURE, "the coordinator sent a record of type %u", order.type);
        }
        if (fflush(stdout) != 0)
            err(EXIT_FAILURE, "answering the coordinator");
    }
    record_clear(&order);
    counts_clear(&counts);
    ckpt->storage->close(storage);
}
