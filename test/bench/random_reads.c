/*
 * random_reads URL
 *
 * Saves 128 MiB with checksum_block=16KiB. A storage with no option then makes 1,000 reads of 4 KiB
 * at random offsets, once by seek and read, and once by read_at. Prints the bytes that each
 * fetched.
 */
#include "../support/isolation.h"

#include <ckpt/host.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { STATE_BYTES = 128 << 20, PAGE = 4 << 10, READS = 1000 };

static const ckpt_plugin *ckpt;
static ckpt_error *error;

#define MUST(function, ...) require((function)(__VA_ARGS__, &error) == CKPT_OK, #function)

static void
require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "random_reads: %s: %s\n", what, error ? ckpt->error->message(error) : "not so");
    _Exit(1);
}

static uint64_t
mix(uint64_t number)
{
    number *= UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ number >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
}

static ckpt_storage *
open_storage(const char *url, const char *const *options)
{
    const ckpt_config config = {.size = sizeof config, .checkpoint_url = url, .options = options};
    ckpt_storage *storage;

    MUST(ckpt->storage->open, &config, &storage);
    return storage;
}

/* The checkpoint's metadata is the state's handle. */
static void
save(ckpt_storage *storage)
{
    ckpt_location *location;
    ckpt_stream *stream;
    ckpt_handle *handle;
    ckpt_metadata *metadata;
    ckpt_completed *completed;
    uint8_t page[PAGE];
    const void *bytes;
    size_t size;

    MUST(ckpt->storage->initialize, storage, NULL);
    MUST(ckpt->storage->next_location, storage, NULL, &location);
    MUST(ckpt->location->state_stream, location, CKPT_STATE_EXCLUSIVE, &stream);
    for (uint64_t at = 0; at < STATE_BYTES; at += PAGE) {
        for (size_t i = 0; i < PAGE; i++)
            page[i] = (uint8_t)mix(at + i);
        MUST(ckpt->stream->write, stream, page, PAGE, NULL);
    }
    MUST(ckpt->stream->finish, stream, 0, NULL, &handle);
    MUST(ckpt->handle->to_bytes, handle, 0, NULL, &bytes, &size);
    MUST(ckpt->location->metadata_stream, location, &metadata);
    MUST(ckpt->metadata->write, metadata, bytes, size, NULL);
    MUST(ckpt->metadata->declare, metadata, NULL, &handle, 1);
    MUST(ckpt->metadata->finalize, metadata, NULL, &completed);
    ckpt->completed->free(completed);
    ckpt->metadata->close(metadata);
    ckpt->handle->free(handle);
    ckpt->stream->close(stream);
    ckpt->location->free(location);
    ckpt->storage->close(storage);
}

static ckpt_reader *
open_state(const ckpt_completed *completed)
{
    static char bytes[64 << 10];
    const ckpt_origin origin = {.size = sizeof origin, .completed = completed};
    ckpt_handle *handle;
    ckpt_reader *reader;
    size_t size;

    MUST(ckpt->completed->metadata, completed, &handle);
    MUST(ckpt->handle->open, handle, &origin, NULL, &reader);
    MUST(ckpt->reader->read, reader, bytes, sizeof bytes, NULL, &size);
    ckpt->reader->close(reader);
    ckpt->handle->free(handle);

    MUST(ckpt->handle->from_bytes, bytes, size, &handle);
    MUST(ckpt->handle->open, handle, &origin, NULL, &reader);
    ckpt->handle->free(handle);
    return reader;
}

static void
read_randomly(ckpt_storage *storage, bool seeks)
{
    ckpt_counters counters = {.size = sizeof counters};
    ckpt_completed *completed;

    MUST(ckpt->storage->latest, storage, NULL, NULL, &completed);

    ckpt_reader *reader = open_state(completed);
    for (uint64_t number = 1; number <= READS; number++) {
        uint64_t at = mix(number) % (STATE_BYTES - PAGE);
        uint8_t page[PAGE];
        size_t count;

        if (seeks) {
            MUST(ckpt->reader->seek, reader, at);
            MUST(ckpt->reader->read, reader, page, PAGE, NULL, &count);
        } else {
            MUST(ckpt->reader->read_at, reader, at, page, PAGE, NULL, &count);
        }
        for (size_t i = 0; i < PAGE; i++)
            require(count == PAGE && page[i] == (uint8_t)mix(at + i), "it reads what was written");
    }
    ckpt->reader->close(reader);
    ckpt->completed->free(completed);
    ckpt->storage->counters(storage, &counters);
    printf("%" PRIu64 "\n", counters.bytes_received);
    ckpt->storage->close(storage);
}

int
main(int argc, char **argv)
{
    static const char *const options[] = {"checksum_block", "16KiB", NULL};
    char reason[CKPT_HOST_REASON_SIZE];

    require(argc == 2, "the argument is URL");
    isolate_from_aws(1);
    require(ckpt_host_load(NULL, &ckpt, reason, sizeof reason) == CKPT_OK, reason);
    save(open_storage(argv[1], options));
    read_randomly(open_storage(argv[1], NULL), true);
    read_randomly(open_storage(argv[1], NULL), false);
    return 0;
}
