/*
 * step STEP URL COUNT
 *
 * One step of ci/scale or ci/bench, as a host of the plugin at $CKPT_PLUGIN with the default
 * options. It is a process of its own so that its time and memory can be measured from outside. The
 * last line that it prints is the number of requests that it made.
 */
#include "../support/isolation.h"

#include <ckpt/host.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PIECE = 32 << 10, PIECES_PER_MIB = 32, FILLERS = 8, STACK_BYTES = 256 << 10 };

static const ckpt_plugin *ckpt;
static ckpt_storage *storage;
static const char *url;
static size_t count;
static char piece[PIECE];
static _Thread_local ckpt_error *error;

#define MUST(function, ...) require((function)(__VA_ARGS__, &error) == CKPT_OK, #function)

static void
require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "step: %s: %s\n", what, error ? ckpt->error->message(error) : "not so");
    _Exit(1);
}

static void *
allocate(size_t items, size_t size)
{
    void *memory = calloc(items, size);

    require(memory != NULL, "there is memory");
    return memory;
}

static void
run_threads(size_t threads, void *(*work)(void *), void *argument)
{
    pthread_t *all = allocate(threads, sizeof *all);
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (size_t i = 0; i < threads; i++)
        require(pthread_create(&all[i], &attributes, work, argument) == 0, "a thread starts");
    for (size_t i = 0; i < threads; i++)
        pthread_join(all[i], NULL);
    pthread_attr_destroy(&attributes);
    free(all);
}

static ckpt_location *
claim_next(void)
{
    ckpt_location *location;

    MUST(ckpt->storage->initialize, storage, NULL);
    MUST(ckpt->storage->next_location, storage, NULL, &location);
    return location;
}

static ckpt_stream *
open_stream(ckpt_location *location)
{
    ckpt_stream *stream;

    MUST(ckpt->location->state_stream, location, CKPT_STATE_EXCLUSIVE, &stream);
    return stream;
}

static ckpt_handle *
finish(ckpt_stream *stream, uint32_t flags)
{
    ckpt_handle *handle;

    MUST(ckpt->stream->finish, stream, flags, NULL, &handle);
    ckpt->stream->close(stream);
    return handle;
}

static ckpt_handle *
write_state(ckpt_location *location, size_t pieces)
{
    ckpt_stream *stream = open_stream(location);

    while (pieces-- > 0)
        MUST(ckpt->stream->write, stream, piece, PIECE, NULL);
    return finish(stream, 0);
}

/* Frees the location and the handles. */
static ckpt_completed *
commit(ckpt_location *location, ckpt_handle **handles, size_t handle_count)
{
    ckpt_metadata *metadata;
    ckpt_completed *completed;

    MUST(ckpt->location->metadata_stream, location, &metadata);
    MUST(ckpt->metadata->write, metadata, piece, 100, NULL);
    MUST(ckpt->metadata->declare, metadata, NULL, handles, handle_count);
    MUST(ckpt->metadata->finalize, metadata, NULL, &completed);
    ckpt->metadata->close(metadata);
    ckpt->location->free(location);
    for (size_t i = 0; i < handle_count; i++)
        ckpt->handle->free(handles[i]);
    return completed;
}

static ckpt_completed *
find_latest(void)
{
    ckpt_completed *completed;

    MUST(ckpt->storage->latest, storage, NULL, NULL, &completed);
    return completed;
}

/* ---- Many checkpoints ------------------------------------------------------------------------ */

static void *
fill_some(void *last_id)
{
    for (size_t id; (id = ++*(atomic_size_t *)last_id) <= count;) {
        ckpt_location *location;

        MUST(ckpt->storage->checkpoint_location, storage, (int64_t)id, NULL, &location);
        ckpt->completed->free(commit(location, NULL, 0));
    }
    return NULL;
}

static void
fill(void)
{
    atomic_size_t last_id = 0;

    MUST(ckpt->storage->initialize, storage, NULL);
    run_threads(FILLERS, fill_some, &last_id);
}

static void
latest(void)
{
    ckpt_completed *completed = find_latest();

    require(ckpt->completed->info(completed)->id == (int64_t)count, "the last one is the latest");
    ckpt->completed->free(completed);
}

static int
count_checkpoint(void *seen, const ckpt_checkpoint_info *info)
{
    *(size_t *)seen += (info->flags & CKPT_CHECKPOINT_COMPLETE) != 0;
    return 0;
}

static void
list(void)
{
    size_t seen = 0;

    MUST(ckpt->storage->list, storage, NULL, count_checkpoint, &seen, NULL);
    require(seen == count, "all are listed");
}

static void
collect(void)
{
    const ckpt_collection collection = {.size = sizeof collection,
                                        .flags = CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE};

    MUST(ckpt->storage->collect, storage, url, &collection, NULL);
}

static void
save_and_keep(size_t kept)
{
    ckpt_completed *completed = commit(claim_next(), NULL, 0);
    uint64_t disposed;

    MUST(ckpt->completed->retain, completed, kept, NULL, &disposed);
    require(disposed == count + 1 - kept, "the rest are disposed");
    ckpt->completed->free(completed);
}

static void
save_dropping_one(void)
{
    save_and_keep(count);
}

static void
save_dropping_all(void)
{
    save_and_keep(1);
}

static void
next_location(void)
{
    ckpt->location->free(claim_next());
}

/* ---- Many streams, and a long one ------------------------------------------------------------ */

static void
interleave(void)
{
    ckpt_location *location = claim_next();
    ckpt_stream **streams = allocate(count, sizeof(void *));
    ckpt_handle **handles = allocate(count, sizeof(void *));

    for (size_t i = 0; i < count; i++)
        streams[i] = open_stream(location);
    for (size_t i = 0; i < count * PIECES_PER_MIB; i++)
        MUST(ckpt->stream->write, streams[i % count], piece, PIECE, NULL);
    for (size_t i = 0; i < count; i++)
        handles[i] = finish(streams[i], CKPT_NO_WAIT);
    ckpt->completed->free(commit(location, handles, count));
    free(streams);
    free(handles);
}

static pthread_barrier_t all_ready;

static void *
write_one(void *location)
{
    pthread_barrier_wait(&all_ready);
    ckpt->handle->free(write_state(location, 2));
    return NULL;
}

static void
write_on_threads(void)
{
    ckpt_location *location = claim_next();

    pthread_barrier_init(&all_ready, NULL, (unsigned)count);
    run_threads(count, write_one, location);
    ckpt->location->free(location);
}

static void
abandon_copies(void)
{
    ckpt_location *location = claim_next();
    ckpt_handle *original = write_state(location, 2);
    const ckpt_origin origin = {.size = sizeof origin, .location = location};

    for (size_t i = 0; i < count; i++) {
        ckpt_handle *copy;

        MUST(ckpt->location->duplicate, location, original, &origin, CKPT_NO_WAIT, NULL, &copy);
        ckpt->handle->free(copy);
    }
    MUST(ckpt->location->dispose_on_failure, location, NULL);
    ckpt->handle->free(original);
    ckpt->location->free(location);
}

static ckpt_counters
read_counters(void)
{
    ckpt_counters counters = {.size = sizeof counters};

    ckpt->storage->counters(storage, &counters);
    return counters;
}

/* Each piece starts with its number. Prints the peak of the buffers, in bytes. */
static void
write_long(void)
{
    ckpt_location *location = claim_next();
    ckpt_stream *stream = open_stream(location);

    for (size_t i = 0; i < count * PIECES_PER_MIB; i++)
        MUST(ckpt->stream->write, stream, memcpy(piece, &i, sizeof i), PIECE, NULL);

    ckpt_handle *handle = finish(stream, 0);
    ckpt->completed->free(commit(location, &handle, 1));
    printf("%" PRIu64 "\n", read_counters().peak_buffer_bytes);
}

static void
read_long(void)
{
    ckpt_completed *completed = find_latest();
    const ckpt_origin origin = {.size = sizeof origin, .completed = completed};
    ckpt_handle *handle;
    ckpt_reader *reader;

    MUST(ckpt->completed->handle_at, completed, 0, &handle);
    MUST(ckpt->handle->open, handle, &origin, NULL, &reader);
    for (size_t i = 0, got; i < count * PIECES_PER_MIB; i++) {
        static char found[PIECE];

        MUST(ckpt->reader->read, reader, found, PIECE, NULL, &got);
        require(got == PIECE && memcmp(found, memcpy(piece, &i, sizeof i), PIECE) == 0,
                "it reads what was written");
    }
    ckpt->reader->close(reader);
    ckpt->handle->free(handle);
    ckpt->completed->free(completed);
}

/* ---- Committing and disposing ------------------------------------------------------------------
 */

/* Prints the microseconds that the commit takes. */
static void
finalize(void)
{
    ckpt_location *location = claim_next();
    ckpt_handle *handle = write_state(location, count * PIECES_PER_MIB);

    ckpt->completed->free(commit(location, &handle, 1));
    printf("%" PRIu64 "\n", read_counters().commit_time_us);
}

static void
write_objects(void)
{
    ckpt_location *location = claim_next();
    ckpt_handle **handles = allocate(count, sizeof(void *));

    for (size_t i = 0; i < count; i++) {
        ckpt_stream *stream = open_stream(location);

        MUST(ckpt->stream->write, stream, piece, PIECE, NULL);
        handles[i] = finish(stream, CKPT_NO_WAIT);
    }
    ckpt->completed->free(commit(location, handles, count));
    free(handles);
}

static void
dispose(void)
{
    uint64_t removed;

    MUST(ckpt->storage->dispose_id, storage, 1, NULL, &removed);
    require(removed >= count, "all are removed");
}

/* ---- Frequent checkpoints -------------------------------------------------------------------- */

static void
open_job(const char *name)
{
    const ckpt_config config = {.size = sizeof config, .checkpoint_url = url, .job_id = name};

    ckpt->storage->close(storage);
    MUST(ckpt->storage->open, &config, &storage);
    MUST(ckpt->storage->initialize, storage, NULL);
}

/* Commits 100 KiB, and also declares `reused` unless that is NULL. Gives the new state. */
static ckpt_handle *
commit_small(uint32_t scope, ckpt_handle *reused)
{
    ckpt_location *location;
    ckpt_stream *stream;
    ckpt_metadata *metadata;

    MUST(ckpt->storage->next_location, storage, NULL, &location);
    MUST(ckpt->location->state_stream, location, scope, &stream);
    for (int i = 0; i < 4; i++)
        MUST(ckpt->stream->write, stream, piece, 25 << 10, NULL);

    ckpt_handle *handles[] = {finish(stream, CKPT_NO_WAIT), reused};
    MUST(ckpt->location->metadata_stream, location, &metadata);
    MUST(ckpt->metadata->write, metadata, piece, 100, NULL);
    MUST(ckpt->metadata->declare, metadata, NULL, handles, 2);
    MUST(ckpt->metadata->finalize, metadata, NULL, NULL);
    ckpt->metadata->close(metadata);
    ckpt->location->free(location);
    return handles[0];
}

static void
add_neighbours(void)
{
    for (size_t i = 0; i < count; i++) {
        char name[32];

        snprintf(name, sizeof name, "neighbour-%zu", i);
        open_job(name);
        ckpt->handle->free(commit_small(CKPT_STATE_SHARED, NULL));
    }
}

/* Prints the requests of `count` checkpoints, after a warm-up. Shared ones each reuse the last. */
static void
cycle(const char *job, uint32_t scope)
{
    enum { KEEP = 3, WARM_UP = KEEP + 1 };
    const ckpt_retention retention = {.size = sizeof retention, .count = KEEP};
    ckpt_handle *last = NULL;
    uint64_t before = 0;

    open_job(job);
    for (size_t i = 0; i < WARM_UP + count; i++) {
        ckpt_handle *fresh;

        before = i == WARM_UP ? read_counters().requests : before;
        fresh = commit_small(scope, scope == CKPT_STATE_SHARED ? last : NULL);
        ckpt->handle->free(last);
        last = fresh;
        MUST(ckpt->storage->retain, storage, &retention, NULL);
    }
    ckpt->handle->free(last);
    printf("%" PRIu64 "\n", read_counters().requests - before);
}

static void
cycle_exclusive(void)
{
    cycle("exclusive", CKPT_STATE_EXCLUSIVE);
}

static void
cycle_shared(void)
{
    cycle("shared", CKPT_STATE_SHARED);
}

/* Prints the microseconds from next_location() to durable, for an owner's first checkpoint. */
static void
commit_as_owner(void)
{
    struct timespec start, end;

    MUST(ckpt->storage->acquire, storage, NULL, &(uint64_t){0});
    clock_gettime(CLOCK_MONOTONIC, &start);
    ckpt->handle->free(commit_small(CKPT_STATE_EXCLUSIVE, NULL));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000 + (end.tv_nsec - start.tv_nsec) / 1000);
}

int
main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
#define STEP(function) {#function, function}
        STEP(add_neighbours), STEP(cycle_exclusive),
        STEP(cycle_shared),   STEP(commit_as_owner),
        STEP(fill),           STEP(latest),
        STEP(list),           STEP(collect),
        STEP(next_location),  STEP(save_dropping_one),
        STEP(interleave),     STEP(save_dropping_all),
        STEP(write_long),     STEP(write_on_threads),
        STEP(read_long),      STEP(abandon_copies),
        STEP(finalize),       STEP(write_objects),
        STEP(dispose),        {NULL, NULL},
    };
    char reason[CKPT_HOST_REASON_SIZE];
    size_t chosen = 0;

    require(argc == 4, "the arguments are STEP URL COUNT");
    while (steps[chosen].name && strcmp(steps[chosen].name, argv[1]) != 0)
        chosen++;
    require(steps[chosen].name != NULL, "there is such a step");
    url = argv[2];
    count = strtoul(argv[3], NULL, 10);
    require(count > 0, "the count is positive");

    isolate_from_aws(1);
    require(ckpt_host_load(NULL, &ckpt, reason, sizeof reason) == CKPT_OK, reason);
    const ckpt_config config = {.size = sizeof config, .checkpoint_url = url};
    MUST(ckpt->storage->open, &config, &storage);
    steps[chosen].run();
    printf("%" PRIu64 "\n", read_counters().requests);
    ckpt->storage->close(storage);
    return 0;
}
