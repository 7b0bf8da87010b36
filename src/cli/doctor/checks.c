/*
 * Runs each check of `ckpt doctor`. Interrupts take effect only between checks, since a cancelled
 * write could land after the clean-up.
 */
#include "cli/doctor/checks.h"

#include "cli/base/abilities.h"
#include "cli/base/clock.h"
#include "cli/doctor/diagnosis.h"
#include "cli/doctor/samples.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALL = 1024,
    LARGE = (5 << 20) + SMALL, /* Two parts. */
    COPIED_IN_PARTS = (40 << 20) + SMALL,
    RACE_TIMEOUT_MS = 120 * 1000,
    RACERS = 8,
    RACE_ROUNDS = 5,
    BATCH = 3,
    LATENCY_SAMPLES = 5
};

static const content first_content = {1, SMALL};
static const content second_content = {2, SMALL};
static const content large_content = {3, LARGE};

/* Check the status of a write that the store should have refused. */
static ckpt_status
expect_conflict(ckpt_status status, const char *write, cli_failure *failure)
{
    if (status == CKPT_OK)
        return fail(failure, CKPT_UNSUPPORTED, "the store accepted %s", write);
    return status == CKPT_CONFLICT ? failure_dismiss(failure) : status;
}

static int
count_object(void *context, const ckpt_object_info *info)
{
    (void)info;
    ++*(size_t *)context;
    return 0;
}

static ckpt_status
expect_listed(doctor_run *run, const char *folder, size_t expected, cli_failure *failure)
{
    size_t count = 0;
    ckpt_status status = ckpt->objects->list(run->storage, folder, CKPT_OBJECT_RECURSIVE,
                                             count_object, &count, NULL, &failure->cause);

    if (status == CKPT_OK && count != expected)
        return fail(failure, CKPT_UNSUPPORTED, "objects listed under '%s': %zu instead of %zu",
                    folder, count, expected);
    return status;
}

/* Remove the run's subfolder `name`, and see that it is empty. */
static ckpt_status
remove_subfolder(doctor_run *run, const char *name, cli_failure *failure)
{
    char *url;
    ckpt_status status;

    if (asprintf(&url, "%s/%s", run->folder, name) < 0)
        return fail_no_memory(failure);
    status = ckpt->objects->remove_prefix(run->storage, url, NULL, NULL, &failure->cause);
    if (status == CKPT_OK)
        status = expect_listed(run, url, 0, failure);
    free(url);
    return status;
}

static ckpt_status
check_connect(doctor_run *run, cli_failure *failure)
{
    ckpt_status status =
        ckpt->storage->initialize(run->storage, run->interruptible, &failure->cause);

    /* A refusal by policy still proves the connection. Later checks name the missing
     * permissions. */
    return doctor_is_forbidden(status, failure) ? CKPT_OK : status;
}

static ckpt_status
check_write(doctor_run *run, cli_failure *failure)
{
    doctor_object *object;

    return sample_put_file(run, "object", 1, first_content, &object, failure);
}

static ckpt_status
check_read(doctor_run *run, cli_failure *failure)
{
    return sample_expect(run, &run->objects[0], first_content, failure);
}

static ckpt_status
check_list(doctor_run *run, cli_failure *failure)
{
    return expect_listed(run, run->folder, run->verdicts[CHECK_WRITE] == VERDICT_OK, failure);
}

static ckpt_status
check_delete(doctor_run *run, cli_failure *failure)
{
    doctor_object *object = &run->objects[0];
    ckpt_status status = ckpt->objects->remove(run->storage, object->url, NULL, &failure->cause);

    if (status == CKPT_OK && run->verdicts[CHECK_LIST] == VERDICT_OK)
        status = expect_listed(run, run->folder, 0, failure);
    object->may_exist = status != CKPT_OK;
    return status;
}

/* Create an object, and try to create it again with `rival`. */
static ckpt_status
create_twice(doctor_run *run, const char *name, content rival, cli_failure *failure)
{
    doctor_object *object;
    ckpt_status status = sample_name(run, name, 1, &object, failure);

    if (status == CKPT_OK)
        status = sample_put(run, object, CKPT_OBJECT_EXCLUSIVE, first_content, failure);

    /* The plugin's own probe found that conditions are not enforced. Drop its message, which would
     * repeat the diagnosis. */
    if (status == CKPT_UNSUPPORTED) {
        failure_clear(failure);
        return fail(failure, status, "the store ignores or refuses If-None-Match");
    }
    if (status == CKPT_OK)
        status = expect_conflict(sample_put(run, object, CKPT_OBJECT_EXCLUSIVE, rival, failure),
                                 "a create-only write of an object that exists", failure);
    return status == CKPT_OK ? sample_expect(run, object, first_content, failure) : status;
}

static ckpt_status
check_create_only(doctor_run *run, cli_failure *failure)
{
    return create_twice(run, "create-only", second_content, failure);
}

static ckpt_status
check_create_multipart(doctor_run *run, cli_failure *failure)
{
    ckpt_status status = create_twice(run, "create-multipart", large_content, failure);

    run->may_have_untracked |= status != CKPT_OK;
    return status;
}

typedef struct racer {
    pthread_t thread;
    pthread_rwlock_t *gate;
    ckpt_output *output;
    ckpt_status status;
    cli_failure failure;
} racer;

static content
content_of_racer(int index)
{
    return (content){(unsigned)index, SMALL};
}

static void *
race(void *context)
{
    /* On SeaweedFS the losers queue for a lock, which can take longer than doctor's `timeout`. */
    static const ckpt_call patient = {.size = sizeof patient, .timeout_ms = RACE_TIMEOUT_MS};
    racer *self = context;

    pthread_rwlock_rdlock(self->gate);
    pthread_rwlock_unlock(self->gate);
    self->status = ckpt->objects->finish(self->output, &patient, &self->failure.cause);
    return NULL;
}

static ckpt_status
check_winner(doctor_run *run, doctor_object *object, racer racers[RACERS], cli_failure *failure)
{
    int winners = 0;
    int winner = 0;

    for (int i = 0; i < RACERS; i++) {
        if (racers[i].status == CKPT_OK) {
            winners++;
            winner = i;
        } else if (racers[i].status != CKPT_CONFLICT) {
            *failure = racers[i].failure;
            racers[i].failure = (cli_failure){0};
            return racers[i].status;
        }
    }
    if (winners != 1)
        return fail(failure, CKPT_UNSUPPORTED,
                    "%d of %d racing create-only writes succeeded, where exactly one must", winners,
                    RACERS);
    return sample_expect(run, object, content_of_racer(winner), failure);
}

static ckpt_status
race_once(doctor_run *run, doctor_object *object, cli_failure *failure)
{
    pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
    racer racers[RACERS] = {0};
    ckpt_status status = CKPT_OK;
    int started = 0;

    object->may_exist = true;
    pthread_rwlock_wrlock(&gate);
    while (status == CKPT_OK && started < RACERS) {
        racer *next = &racers[started];

        next->gate = &gate;
        status = sample_prepare(run, object, CKPT_OBJECT_EXCLUSIVE, content_of_racer(started),
                                &next->output, failure);
        if (status == CKPT_OK && pthread_create(&next->thread, NULL, race, next) != 0)
            status = fail(failure, CKPT_NO_MEMORY, "cannot start a thread");
        started += status == CKPT_OK;
    }
    pthread_rwlock_unlock(&gate);
    for (int i = 0; i < started; i++)
        pthread_join(racers[i].thread, NULL);
    pthread_rwlock_destroy(&gate);

    if (status == CKPT_OK)
        status = check_winner(run, object, racers, failure);
    for (int i = 0; i < RACERS; i++) {
        ckpt->objects->close(racers[i].output);
        failure_clear(&racers[i].failure);
    }
    return status;
}

static ckpt_status
check_create_race(doctor_run *run, cli_failure *failure)
{
    ckpt_status status = CKPT_OK;
    doctor_object *object;

    for (int round = 1; status == CKPT_OK && round <= RACE_ROUNDS; round++) {
        status = sample_name(run, "race", round, &object, failure);
        if (status == CKPT_OK)
            status = race_once(run, object, failure);
    }
    return status;
}

/* sync() sends If-Match with the version that the previous sync() made. The first write after a
 * sync reads that version back, so replace the object after that write: then only If-Match can
 * detect it. */
static ckpt_status
check_if_match(doctor_run *run, cli_failure *failure)
{
    ckpt_output *output = NULL;
    doctor_object *object;
    ckpt_status status = sample_put_new(run, "if-match", 1, second_content, &object, failure);

    if (status == CKPT_OK)
        status = sample_prepare(run, object, 0, first_content, &output, failure);
    if (status == CKPT_OK)
        status = ckpt->objects->sync(output, NULL, &failure->cause);
    if (status == CKPT_CONFLICT || status == CKPT_UNSUPPORTED)
        status = fail(failure, CKPT_UNSUPPORTED, "the store refused an If-Match that was true");
    if (status == CKPT_OK)
        status = sample_append(output, first_content, failure);
    if (status == CKPT_OK)
        status = sample_put(run, object, 0, second_content, failure);
    if (status == CKPT_OK)
        status = expect_conflict(ckpt->objects->sync(output, NULL, &failure->cause),
                                 "a write whose If-Match named a replaced version", failure);
    ckpt->objects->close(output);
    return status == CKPT_OK ? sample_expect(run, object, second_content, failure) : status;
}

static ckpt_status
check_multipart(doctor_run *run, cli_failure *failure)
{
    doctor_object *object;
    ckpt_status status = sample_put_file(run, "multipart", 1, large_content, &object, failure);

    run->may_have_untracked |= status != CKPT_OK;
    return status == CKPT_OK ? sample_expect(run, object, large_content, failure) : status;
}

/* remove_prefix() lists a folder's uploads even if the folder is empty. If that is forbidden, it
 * succeeds with a warning. */
static ckpt_status
check_list_uploads(doctor_run *run, cli_failure *failure)
{
    ckpt_status status = remove_subfolder(run, "empty", failure);

    if (status == CKPT_OK && run->cannot_list_uploads)
        return fail(failure, CKPT_DENIED,
                    "the store forbids it, so the parts of a crashed writer would stay");
    return status;
}

/* Abort an open upload the way that a crashed writer's is aborted: by removing its folder. */
static ckpt_status
check_abort_upload(doctor_run *run, cli_failure *failure)
{
    unsigned char piece[PIECE];
    ckpt_stream *stream = NULL;
    ckpt_handle *handle = NULL;
    ckpt_status status = ckpt->storage->task_owned_stream(run->storage, &stream, &failure->cause);

    for (size_t offset = 0; status == CKPT_OK && offset < LARGE; offset += PIECE)
        status = ckpt->stream->write(stream, piece, sample_piece(large_content, offset, piece),
                                     NULL, &failure->cause);
    if (status == CKPT_OK)
        status = ckpt->stream->sync(stream, NULL, &failure->cause);
    if (status == CKPT_OK)
        status = remove_subfolder(run, "taskowned", failure);
    if (status == CKPT_OK)
        status = expect_conflict(ckpt->stream->finish(stream, 0, NULL, &handle, &failure->cause),
                                 "the rest of an upload that it should have listed and aborted",
                                 failure);
    ckpt->handle->free(handle);
    ckpt->stream->close(stream);
    run->may_have_untracked |= status != CKPT_OK;
    return status;
}

/* The cheapest way to copy a part, as `cp` does with a large object: write after a sync. */
static ckpt_status
append_to_large(doctor_run *run, cli_failure *failure)
{
    const content more = {large_content.seed, LARGE + PIECE};
    unsigned char piece[PIECE];
    ckpt_output *output = NULL;
    doctor_object *object;
    ckpt_status status = sample_name(run, "append", 1, &object, failure);

    if (status == CKPT_OK)
        status = sample_prepare(run, object, 0, large_content, &output, failure);
    if (status == CKPT_OK)
        status = sample_note_write(object, ckpt->objects->sync(output, NULL, &failure->cause));
    if (status == CKPT_OK)
        status = ckpt->objects->write(output, piece, sample_piece(more, LARGE, piece), NULL,
                                      &failure->cause);
    if (status == CKPT_OK)
        status = ckpt->objects->finish(output, NULL, &failure->cause);
    ckpt->objects->close(output);
    return status == CKPT_OK ? sample_expect(run, object, more, failure) : status;
}

static ckpt_status
copy_sample(doctor_run *run, const char *name, content bytes, cli_failure *failure)
{
    doctor_object *source;
    doctor_object *target;
    ckpt_status status = sample_put_new(run, name, 1, bytes, &source, failure);

    if (status == CKPT_OK)
        status = sample_name(run, name, 2, &target, failure);
    if (status == CKPT_OK)
        status = sample_note_write(target, ckpt->objects->copy(run->storage, source->url,
                                                               target->url, NULL, &failure->cause));
    return status == CKPT_OK ? sample_expect(run, target, bytes, failure) : status;
}

static bool
is_sound(const doctor_run *run, check_id id)
{
    return run->verdicts[id] == VERDICT_OK || run->verdicts[id] == VERDICT_WAIVED;
}

static ckpt_status
check_copy(doctor_run *run, cli_failure *failure)
{
    ckpt_status status = copy_sample(run, "copy", first_content, failure);

    if (status != CKPT_OK || !is_sound(run, CHECK_ABORT_UPLOAD) || !is_sound(run, CHECK_IF_MATCH) ||
        !is_sound(run, CHECK_CREATE_ONLY))
        return status;
    status = append_to_large(run, failure);

    /* On such a store, appending has copied no part. */
    if (status == CKPT_OK && ability_is_lacking(run->storage, run->folder, "complete_if_match"))
        status = copy_sample(run, "copy-in-parts", (content){4, COPIED_IN_PARTS}, failure);
    run->may_have_untracked |= status != CKPT_OK;
    return status;
}

static ckpt_status
check_batch_delete(doctor_run *run, cli_failure *failure)
{
    doctor_object *objects[BATCH];
    ckpt_status status = CKPT_OK;

    for (int i = 0; status == CKPT_OK && i < BATCH; i++)
        status = sample_put_new(run, "batch/object", i + 1, first_content, &objects[i], failure);
    if (status == CKPT_OK)
        status = remove_subfolder(run, "batch", failure);
    for (int i = 0; status == CKPT_OK && i < BATCH; i++)
        objects[i]->may_exist = false;
    return status;
}

static int
compare_times(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;

    return (a > b) - (a < b);
}

static uint64_t
median(uint64_t times[LATENCY_SAMPLES])
{
    qsort(times, LATENCY_SAMPLES, sizeof *times, compare_times);
    return times[LATENCY_SAMPLES / 2];
}

static ckpt_status
check_latency(doctor_run *run, cli_failure *failure)
{
    uint64_t writes_us[LATENCY_SAMPLES] = {0};
    uint64_t reads_us[LATENCY_SAMPLES] = {0};
    ckpt_status status = CKPT_OK;
    doctor_object *object;

    for (int i = 0; status == CKPT_OK && i < LATENCY_SAMPLES; i++) {
        uint64_t start_us = clock_us();

        status = sample_put_new(run, "latency", i + 1, first_content, &object, failure);
        writes_us[i] = clock_us() - start_us;
        if (status == CKPT_OK)
            status = sample_expect(run, object, first_content, failure);
        reads_us[i] = clock_us() - start_us - writes_us[i];
    }
    run->write_us = median(writes_us);
    run->read_us = median(reads_us);
    return status;
}

/* Every check that writes more objects needs CHECK_DELETE, so a store that forbids deletes is left
 * with at most one object. */
#define NEEDS(name) (1U << CHECK_##name)
#define ONE_WINNER "one winner: two writers could both commit a checkpoint, one over the other"
#define NO_DEBRIS "removal leaves nothing: "

const doctor_check doctor_checks[CHECK_COUNT] = {
    [CHECK_CONNECT] = {"connect", "reach the store", check_connect, 0, false, NULL},
    [CHECK_WRITE] = {"write", "write an object", check_write, 0, false, NULL},
    [CHECK_READ] = {"read", "read it back", check_read, NEEDS(WRITE), false,
                    "true answers: a committed checkpoint may not be readable"},
    [CHECK_LIST] = {"list", "list its folder", check_list, 0, false,
                    "true answers: the latest checkpoint could be overlooked"},
    [CHECK_DELETE] = {"delete", "delete it", check_delete, NEEDS(WRITE), false,
                      NO_DEBRIS "removed checkpoints stay"},
    [CHECK_CREATE_ONLY] = {"create_only", "If-None-Match stops a second writer", check_create_only,
                           NEEDS(READ) | NEEDS(DELETE), true, ONE_WINNER},
    [CHECK_CREATE_RACE] = {"create_race", "one of 8 racing writers wins, 5 times",
                           check_create_race, NEEDS(CREATE_ONLY), true, ONE_WINNER},
    [CHECK_IF_MATCH] = {"if_match", "If-Match stops a stale writer", check_if_match,
                        NEEDS(READ) | NEEDS(DELETE), true,
                        "order of writes: a delayed task checkpoint or sync could replace a newer "
                        "one"},
    [CHECK_MULTIPART] = {"multipart", "upload 5 MiB in parts", check_multipart, NEEDS(DELETE),
                         false, "state of any size: nothing larger than one part can be stored"},
    [CHECK_LIST_UPLOADS] = {"list_uploads", "list unfinished uploads", check_list_uploads,
                            NEEDS(LIST), false, NO_DEBRIS "the parts of a crashed writer stay"},
    [CHECK_ABORT_UPLOAD] = {"abort_upload", "find and abort an unfinished upload",
                            check_abort_upload, NEEDS(MULTIPART) | NEEDS(LIST_UPLOADS), false,
                            NO_DEBRIS "the parts of a crashed writer stay"},
    [CHECK_CREATE_MULTIPART] = {"create_multipart", "If-None-Match stops an upload in parts",
                                check_create_multipart, NEEDS(CREATE_ONLY) | NEEDS(ABORT_UPLOAD),
                                true, ONE_WINNER},
    [CHECK_COPY] = {"copy", "copy within the store", check_copy, NEEDS(READ) | NEEDS(DELETE), false,
                    "server-side copy: state cannot be duplicated"},
    [CHECK_BATCH_DELETE] = {"batch_delete", "delete several objects at once", check_batch_delete,
                            NEEDS(DELETE) | NEEDS(LIST), false,
                            NO_DEBRIS "removed checkpoints stay"},
    [CHECK_LATENCY] = {"latency", "1 KiB, median of 5", check_latency, NEEDS(READ) | NEEDS(DELETE),
                       false, NULL},
};
