/*
 * A host that does as it is told, so that a test can act between its calls, or kill it.
 *
 *     puppet CHECKPOINT_URL [OPTION VALUE]...
 *
 * Each line of input is a deadline in milliseconds, a verb and up to two arguments, with tabs
 * between. Each line of output is a status's name, a tab, and the result or the error's message.
 * Its `_metadata` is a list of handles, each after its size, then a size of 0 and a file's bytes.
 *
 * A line that starts with '&' runs on a second thread. Its answer is kept for the verb `join`.
 *
 * With PUPPET_TRACE, it appends the plugin's trace to that file. With PUPPET_KEYS, it gives the
 * plugin the credentials in that file: an id, a secret, a token and a time of expiry, one a line.
 */
#include "../support/isolation.h"

#include <ckpt/host.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_HANDLES = 128, TEXT_SIZE = 4096 };

typedef struct {
    char *data;
    size_t size;
} blob;

static const ckpt_plugin *ckpt;
static ckpt_storage *storage;
static ckpt_location *location;
static ckpt_metadata *metadata;
static ckpt_tasks *tasks;
static ckpt_snapshot *snapshot;
static ckpt_handle *handles[MAX_HANDLES];
static size_t handle_count;

/* The state of the input line that is being run. */
static _Thread_local ckpt_call call = {.size = sizeof call};
static _Thread_local ckpt_error *error;
static _Thread_local const char *first, *second;
static _Thread_local char result[TEXT_SIZE];

/* The line that runs on the second thread. */
static struct {
    pthread_t thread;
    ckpt_cancel *cancel;
    sem_t outputs; /* Counts the state files that it has opened. */
    char line[TEXT_SIZE];
    ckpt_error *error;
} background;

/* Calls `function` unless an earlier step of the line has failed. */
#define STEP(function, ...) (!error && ckpt->function(__VA_ARGS__, &error) == CKPT_OK)
#define SET_RESULT(...) (void)snprintf(result, sizeof result, __VA_ARGS__)

static void
require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

static blob
load(const char *path)
{
    struct stat about;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    require(fd >= 0 && fstat(fd, &about) == 0, path);
    blob content = {malloc((size_t)about.st_size + 1), (size_t)about.st_size};
    require(content.data && read(fd, content.data, content.size) == about.st_size, path);
    close(fd);
    return content;
}

/* Outputs are numbered files in the folder that is the second argument. */
static int
open_output(void *context, size_t index, int *fd, uint64_t *offset)
{
    char path[TEXT_SIZE];

    if (context)
        sem_post(context);
    (void)snprintf(path, sizeof path, "%s/%zu", second, index);
    *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    *offset = 0;
    return *fd < 0 ? errno : 0;
}

static int
close_output(void *context, size_t index, int fd, ckpt_status status)
{
    (void)context, (void)index, (void)status;
    return close(fd) == 0 ? 0 : errno;
}

static void
output(size_t index, const void *data, size_t size)
{
    int fd;

    require(open_output(NULL, index, &fd, &(uint64_t){0}) == 0, second);
    require(write(fd, data, size) == (ssize_t)size && close(fd) == 0, second);
}

static void
close_metadata(void)
{
    ckpt->metadata->close(metadata);
    metadata = NULL;
}

static void
forget_checkpoint(void)
{
    close_metadata();
    while (handle_count > 0)
        ckpt->handle->free(handles[--handle_count]);
    ckpt->location->free(location);
    location = NULL;
}

/* Argument: an id, "next" or "savepoint". */
static void
claim(void)
{
    forget_checkpoint();
    if (!STEP(storage->initialize, storage, &call))
        return;
    if (strcmp(first, "next") == 0)
        ckpt->storage->next_location(storage, &call, &location, &error);
    else if (strcmp(first, "savepoint") == 0)
        ckpt->storage->savepoint_location(storage, 1, NULL, &call, &location, &error);
    else
        ckpt->storage->checkpoint_location(storage, strtoll(first, NULL, 10), &call, &location,
                                           &error);
    if (location)
        SET_RESULT("%s", ckpt->location->pointer(location));
}

/* Arguments: a file, and "stream", "packed", "shared" or "range". The upload goes on in the
 * background. */
static void
write_state(void)
{
    ckpt_stream *stream = NULL;
    blob content = load(first);
    int fd = open(first, O_RDONLY | O_CLOEXEC);

    uint32_t scope = strcmp(second, "packed") == 0   ? CKPT_STATE_PACKED
                     : strcmp(second, "shared") == 0 ? CKPT_STATE_SHARED
                                                     : 0;

    require(fd >= 0 && handle_count < MAX_HANDLES, first);
    if (STEP(location->state_stream, location, scope, &stream) &&
        (strcmp(second, "range") == 0
             ? STEP(stream->write_file, stream, fd, 0, content.size, &call)
             : STEP(stream->write, stream, content.data, content.size, &call)) &&
        STEP(stream->finish, stream, CKPT_NO_WAIT, &call, &handles[handle_count]))
        handle_count++;
    ckpt->stream->close(stream);
    close(fd);
    free(content.data);
}

static void
write_metadata(void)
{
    blob content = load(first);
    const void *bytes;
    size_t size;

    ckpt->location->metadata_stream(location, &metadata, &error);
    for (size_t i = 0; i < handle_count; i++) {
        if (STEP(handle->to_bytes, handles[i], CKPT_BYTES_EARLY, &call, &bytes, &size) &&
            STEP(metadata->write, metadata, &size, sizeof size, &call))
            ckpt->metadata->write(metadata, bytes, size, &call, &error);
    }
    if (STEP(metadata->write, metadata, &(size_t){0}, sizeof size, &call) &&
        STEP(metadata->write, metadata, content.data, content.size, &call))
        ckpt->metadata->declare(metadata, NULL, handles, handle_count, &error);
    free(content.data);
}

static void
finalize(void)
{
    ckpt->metadata->finalize(metadata, &call, NULL, &error);
}

static void
dispose_on_failure(void)
{
    ckpt->location->dispose_on_failure(location, &call, &error);
}

static void
dispose(void)
{
    ckpt->storage->dispose(storage, first, &call, NULL, &error);
}

static void
acquire(void)
{
    ckpt->storage->acquire(storage, &call, &(uint64_t){0}, &error);
}

static void
retain(void)
{
    ckpt_retention plan = {.size = sizeof plan, .count = strtoull(first, NULL, 10)};

    ckpt->storage->retain(storage, &plan, &call, &error);
}

static void
collect(void)
{
    ckpt_collection plan = {.size = sizeof plan,
                            .flags = CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE};

    ckpt->storage->collect(storage, NULL, &plan, &call, &error);
}

/* Reads a page at a time from the end to the start, by read_at() and by seek() in turn. */
static void
read_backwards(ckpt_reader *reader, size_t page, blob *content)
{
    size_t length = ckpt->reader->length(reader);

    for (size_t end = length, count; !error && end > 0; end -= count) {
        size_t start = (end - 1) / page * page;
        char *into = (char *)content->data + start;

        count = 0;
        if (start / page % 2)
            ckpt->reader->read_at(reader, start, into, end - start, &call, &count, &error);
        else if (STEP(reader->seek, reader, start))
            ckpt->reader->read(reader, into, end - start, &call, &count, &error);
    }
    content->size = error ? 0 : length;
}

static blob
read_whole(ckpt_handle *handle, const ckpt_origin *origin, size_t page)
{
    ckpt_reader *reader = NULL;
    blob content = {0};

    if (STEP(handle->open, handle, origin, &call, &reader)) {
        size_t length = ckpt->reader->length(reader);

        require((content.data = malloc(length + 1)) != NULL, "malloc");
        if (page > 0)
            read_backwards(reader, page, &content);
        else
            ckpt->reader->read(reader, content.data, length, &call, &content.size, &error);
    }
    ckpt->reader->close(reader);
    return content;
}

/* Restores the latest checkpoint under a URL. The outputs are its states, and then the file in its
 * metadata. */
static void
restore_with(int readers, size_t page)
{
    ckpt_sink sink = {.size = sizeof sink,
                      .context = call.cancel ? &background.outputs : NULL,
                      .open = open_output,
                      .close = close_output};
    ckpt_completed *completed = NULL;
    ckpt_handle *itself = NULL;
    ckpt_handle *states[MAX_HANDLES];
    size_t count = 0, at = 0;

    if (STEP(storage->latest, storage, first, &call, &completed) &&
        STEP(completed->metadata, completed, &itself))
        SET_RESULT("%s", ckpt->completed->info(completed)->pointer);

    ckpt_origin origin = {.size = sizeof origin, .completed = completed};
    blob content = read_whole(itself, &origin, 0);
    for (size_t size = 1; !error && size > 0; at += size) {
        require(content.data && at + sizeof size <= content.size, "the metadata's end");
        memcpy(&size, content.data + at, sizeof size);
        at += sizeof size;
        require(size <= content.size - at && count < MAX_HANDLES, "a handle's size");
        if (size > 0 && STEP(handle->from_bytes, content.data + at, size, &states[count]))
            count++;
    }
    if (!error)
        output(count, content.data + at, content.size - at);
    if (!error && !readers)
        ckpt->handle->read_into(states, count, &origin, &sink, &call, &error);
    for (size_t i = 0; i < count; i++) {
        blob state = readers ? read_whole(states[i], &origin, page) : (blob){0};

        if (state.data)
            output(i, state.data, state.size);
        free(state.data);
        ckpt->handle->free(states[i]);
    }
    free(content.data);
    ckpt->handle->free(itself);
    ckpt->completed->free(completed);
}

static void
restore(void)
{
    restore_with(0, 0);
}

static void
restore_by_readers(void)
{
    restore_with(1, 0);
}

static void
restore_by_pages(void)
{
    restore_with(1, 16 << 10);
}

static int
describe_checkpoint(void *context, const ckpt_checkpoint_info *info)
{
    size_t used = strlen(result);

    (void)context;
    (void)snprintf(result + used, sizeof result - used, "%s%" PRId64 ":%s", used ? " " : "",
                   info->id, info->flags & CKPT_CHECKPOINT_COMPLETE ? "complete" : "incomplete");
    return 0;
}

static void
list(void)
{
    ckpt->storage->list(storage, NULL, describe_checkpoint, NULL, &call, &error);
}

/* Arguments: a task's name, and its checkpoint as text. */
static void
write_task(void)
{
    const ckpt_task_checkpoint *checkpoint =
        &(ckpt_task_checkpoint){sizeof *checkpoint, first, 1, second, strlen(second), 0};

    if (STEP(tasks->register_task, tasks, first))
        ckpt->tasks->write(tasks, &checkpoint, 1, &call, &error);
}

static void
describe_task(void *context, size_t index, const ckpt_task_checkpoint *checkpoint)
{
    (void)context, (void)index;
    if (checkpoint)
        SET_RESULT("%.*s", (int)checkpoint->length, (const char *)checkpoint->data);
}

static void
read_task(void)
{
    if (STEP(tasks->register_task, tasks, first))
        ckpt->tasks->read_last(tasks, &first, 1, 1, describe_task, NULL, &call, &error);
}

static int
restore_snapshot(void *context, const void *data, size_t length)
{
    (void)context;
    SET_RESULT("%.*s", (int)length, (const char *)data);
    return 0;
}

static int
take_snapshot(void *context, const void **data, size_t *length)
{
    *data = context;
    *length = strlen(context);
    return restore_snapshot(NULL, *data, *length);
}

/* Offers a text as the cluster's snapshot. The result is the one restored or taken. */
static void
offer_snapshot(void)
{
    ckpt_snapshot_plan plan = {.size = sizeof plan,
                               .cluster_id = "cluster",
                               .context = (void *)first,
                               .restore = restore_snapshot,
                               .take = take_snapshot};

    ckpt->snapshot->free(snapshot);
    ckpt->snapshot->restore_or_take(storage, &plan, &call, &snapshot, &error);
}

static void
await_snapshot(void)
{
    ckpt->snapshot->wait(snapshot, &call, &error);
}

/* Arguments: a URL, and optionally "folders". */
static void
stat_object(void)
{
    ckpt_object_info info = {.size = sizeof info};

    if (STEP(objects->stat, storage, first, second ? CKPT_OBJECT_FOLDERS : 0, &call, &info))
        SET_RESULT("%" PRIu64, info.length);
}

static void
copy_object(void)
{
    ckpt->objects->copy(storage, first, second, &call, &error);
}

static void
remove_object(void)
{
    ckpt->objects->remove(storage, first, &call, &error);
}

static ckpt_counters
read_counters(void)
{
    ckpt_counters counters = {.size = sizeof counters};

    ckpt->storage->counters(storage, &counters);
    return counters;
}

static void
throttles(void)
{
    SET_RESULT("%" PRIu64, read_counters().throttles);
}

/* Arguments: a URL and a file. Publishes the file's first two fifths, and then all of it. */
static void
write_in_two_steps(void)
{
    blob content = load(second);
    size_t head = content.size / 5 * 2;
    ckpt_output *object = NULL;

    (void)(STEP(objects->create, storage, first, 0, &object) &&
           STEP(objects->write, object, content.data, head, &call) &&
           STEP(objects->sync, object, &call) &&
           STEP(objects->write, object, content.data + head, content.size - head, &call) &&
           STEP(objects->finish, object, &call));
    ckpt->objects->close(object);
    free(content.data);
}

/* Arguments: a URL and a file. */
static void
write_object(void)
{
    blob content = load(second);
    ckpt_output *object = NULL;

    (void)(STEP(objects->create, storage, first, 0, &object) &&
           STEP(objects->write, object, content.data, content.size, &call) &&
           STEP(objects->finish, object, &call));
    ckpt->objects->close(object);
    free(content.data);
}

/* Arguments: a URL, and a folder for the file "0". Reads from the position in the folder's name. */
static void
read_object(void)
{
    uint64_t start = strtoull(strrchr(second, '/') + 1, NULL, 10);
    ckpt_reader *reader = NULL;
    char piece[TEXT_SIZE];
    int fd = -1;

    require(open_output(NULL, 0, &fd, &(uint64_t){0}) == 0, second);
    if (STEP(objects->open_at, storage, first, start, 0, &call, &reader)) {
        for (size_t count;
             STEP(reader->read, reader, piece, sizeof piece, &call, &count) && count > 0;)
            require(write(fd, piece, count) == (ssize_t)count, second);
    }
    ckpt->reader->close(reader);
    close(fd);
}

/* The same, by read_into() and from the start. */
static void
download_object(void)
{
    ckpt_object_info info = {.size = sizeof info};
    const ckpt_sink sink = {sizeof sink, NULL, open_output, close_output};

    (void)(STEP(objects->stat, storage, first, 0, &call, &info) &&
           STEP(objects->read_into, storage, &first, &info.length, 1, &sink, &call));
}

static void
unchecked_bytes(void)
{
    SET_RESULT("%" PRIu64, read_counters().unchecked_bytes);
}

static void
remove_unclaimed(void)
{
    ckpt->unclaimed->remove(storage, first, NULL, &call, &error);
}

/* Arguments: a folder, and the URL of its one file. */
static void
commit_unclaimed(void)
{
    (void)(STEP(unclaimed->commit, storage, first, "x", 1, &call) &&
           STEP(unclaimed->confirm, storage, first, &second, 1, &call));
}

static void
hedges(void)
{
    SET_RESULT("%" PRIu64, read_counters().hedges);
}

static void
counter(void)
{
    ckpt_counters counters = read_counters();

    SET_RESULT("%" PRIu64, strcmp(first, "bytes_received") == 0 ? counters.bytes_received
                                                                : counters.peak_buffer_bytes);
}

static void
await_output(void)
{
    require(sem_wait(&background.outputs) == 0, "sem_wait");
}

static void
cancel(void)
{
    ckpt->cancel->trigger(background.cancel);
}

static void
join(void)
{
    pthread_join(background.thread, NULL);
    ckpt->cancel->free(background.cancel);
    error = background.error;
}

static void
describe_setting(void *context, const char *name, const char *value, const char *source)
{
    (void)context;
    if (strcmp(name, second) == 0)
        SET_RESULT("%s\t%s", value, source);
}

/* Arguments: a URL and a setting's name. The result is its value, a tab and its source. */
static void
setting(void)
{
    ckpt->storage->describe(storage, first, describe_setting, NULL, &error);
}

static void
show_keys(void *context, const ckpt_keys *keys)
{
    (void)context;
    SET_RESULT("%s\t%s\t%s\t%" PRId64, keys->access_key_id, keys->secret_access_key,
               keys->session_token + strlen(keys->session_token) - 40, keys->expires_ms);
}

/* The result is the id, the secret, the last 40 bytes of the token and the expiry, with tabs. */
static void
session_keys(void)
{
    (void)STEP(storage->session_keys, storage, show_keys, NULL, &call);
}

static void
trace(void *context, int32_t level, const char *message)
{
    int fd = open(context, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    require(fd >= 0 && dprintf(fd, "%d %s\n", level, message) > 0 && close(fd) == 0, context);
}

static int
give_keys(void *context, ckpt_keys *keys)
{
    static blob content;

    if (access(context, R_OK) != 0)
        return errno;
    free(content.data);
    content = load(context);
    content.data[content.size] = '\0';

    char *rest = content.data;
    keys->access_key_id = strsep(&rest, "\n");
    keys->secret_access_key = strsep(&rest, "\n");
    keys->session_token = strsep(&rest, "\n");
    keys->expires_ms = rest ? strtoll(rest, NULL, 10) : 0;
    return 0;
}

#define VERB(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
static const struct {
    const char *name;
    void (*run)(void);
} verbs[] = {
    VERB(claim),
    VERB(write_state),
    VERB(write_metadata),
    VERB(close_metadata),
    VERB(finalize),
    VERB(dispose_on_failure),
    VERB(dispose),
    VERB(collect),
    VERB(restore),
    VERB(restore_by_readers),
    VERB(restore_by_pages),
    VERB(list),
    VERB(write_task),
    VERB(read_task),
    VERB(offer_snapshot),
    VERB(await_snapshot),
    VERB(stat_object),
    VERB(copy_object),
    VERB(remove_object),
    VERB(throttles),
    VERB(setting),
    VERB(hedges),
    VERB(counter),
    VERB(await_output),
    VERB(cancel),
    VERB(join),
    VERB(acquire),
    VERB(retain),
    VERB(write_in_two_steps),
    VERB(write_object),
    VERB(read_object),
    VERB(download_object),
    VERB(unchecked_bytes),
    VERB(remove_unclaimed),
    VERB(commit_unclaimed),
    VERB(session_keys),
};

static void
run_line(char *line)
{
    size_t i = 0;

    line[strcspn(line, "\n")] = '\0';
    call.timeout_ms = strtoull(strsep(&line, "\t"), NULL, 10);
    const char *verb = strsep(&line, "\t");
    first = strsep(&line, "\t");
    second = strsep(&line, "\t");
    while (strcmp(verbs[i].name, verb) != 0)
        require(++i < sizeof verbs / sizeof *verbs, verb);

    result[0] = '\0';
    verbs[i].run();
}

static void *
run_in_background(void *unused)
{
    call.cancel = background.cancel;
    run_line(background.line);
    background.error = error;
    return unused;
}

static void
obey(char *line)
{
    if (*line == '&') {
        (void)snprintf(background.line, sizeof background.line, "%s", line + 1);
        require(sem_init(&background.outputs, 0, 0) == 0 &&
                    STEP(cancel->create, &background.cancel) &&
                    pthread_create(&background.thread, NULL, run_in_background, NULL) == 0,
                "starting a thread");
        return;
    }
    run_line(line);
    printf("%s\t%s\n", ckpt->error->status_name(error ? ckpt->error->status(error) : CKPT_OK),
           error ? ckpt->error->message(error) : result);
    require(fflush(stdout) == 0, "stdout");
    ckpt->error->free(error);
    error = NULL;
}

int
main(int count, char **arguments)
{
    char line[TEXT_SIZE], savepoint_url[TEXT_SIZE];

    require(count >= 2, "usage");
    isolate_from_aws(0);
    require(ckpt_host_load(NULL, &ckpt, result, sizeof result) == CKPT_OK, result);
    (void)snprintf(savepoint_url, sizeof savepoint_url, "%s/savepoints", arguments[1]);

    ckpt_config config = {.size = sizeof config,
                          .checkpoint_url = arguments[1],
                          .job_id = "job",
                          .savepoint_url = savepoint_url,
                          .options = (const char *const *)arguments + 2,
                          .log = getenv("PUPPET_TRACE") ? trace : NULL,
                          .log_context = getenv("PUPPET_TRACE"),
                          .log_level = getenv("PUPPET_TRACE") ? CKPT_LOG_TRACE : 0,
                          .keys = getenv("PUPPET_KEYS") ? give_keys : NULL,
                          .keys_context = getenv("PUPPET_KEYS")};
    if (!(STEP(storage->open, &config, &storage) && STEP(tasks->open, storage, &tasks) &&
          STEP(tasks->start, tasks)))
        require(0, ckpt->error->message(error));
    while (fgets(line, sizeof line, stdin))
        obey(line);

    forget_checkpoint();
    ckpt->snapshot->free(snapshot);
    ckpt->tasks->free(tasks);
    ckpt->storage->close(storage);
    return EXIT_SUCCESS;
}
